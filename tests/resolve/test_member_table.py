import pyarrow as pa

from erdesk.resolve.persistence.member_table import MemberTable


def build_rows(rows):
    names = "rid", "entity", "entity_id", "group_size"
    table = pa.table(dict(zip(names, zip(*rows, strict=True), strict=True)))
    return table.append_column("evidence", table["entity_id"].dictionary_encode())


RUN_ROWS = [(0, 0, "EA", 3), (1, 1, "EB", 2), (2, 0, "EA", 3), (3, 1, "EB", 2), (4, 0, "EA", 3)]


def test_the_latest_replacement_of_a_row_wins():
    original = MemberTable(build_rows(RUN_ROWS))
    table = original.replace_rows(build_rows([(1, 1, "EB", 1), (3, 3, "EC", 1)]))
    table = table.replace_rows(build_rows([(3, 3, "ED", 1)]))
    expected_ids = ["EA", "EB", "EA", "ED", "EA"]
    assert table.read_columns(["entity_id", "evidence"]).to_pydict() == {
        "entity_id": expected_ids,
        "evidence": expected_ids,
    }
    assert table.get_entities([3, 0, 1]) == {3: ("ED", 1), 0: ("EA", 3), 1: ("EB", 1)}
    assert table.find_record_indices("eb", limit=5) == [1]
    assert original.find_record_indices("EB", limit=5) == [1, 3]


def test_entity_members_start_with_the_given_records_and_then_alternate():
    entity_ids, omitted_count = MemberTable(build_rows(RUN_ROWS)).get_entity_members([4, 3], 4)
    assert list(entity_ids.items()) == [(3, "EB"), (4, "EA"), (0, "EA"), (1, "EB")]
    assert omitted_count == 1
