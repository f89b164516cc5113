"""Decisions and entity ids persist when a source is reloaded with changes."""

import json
import random
from datetime import date

import pytest

from erdesk import ErdeskError
from erdesk.common.labels import format_record_label
from tests.support.town import (
    assert_consistent,
    generate_people_rows,
    generate_town_rows,
    get_cases,
    get_members,
    write_rows,
)

pytest_plugins = ["tests.support.town_fixtures"]

ANN = {"first_name": "Annika", "last_name": "Quillfeather", "dob": "1971-04-23"}
HOME_CONTACT = {"street": "17 Juniper Road", "zip": "94901", "phone": "(707) 555-8841"}
WORK_CONTACT = {"email": "a.quillfeather@works.example"}
BLANK_ROW = dict.fromkeys(generate_town_rows(1, 1)[0], "")


@pytest.fixture
def reload_source(workspace, tmp_path):
    """Return a function that reloads the shuffled town plus `added_rows` by key, and resolves.

    It returns the entity id of each added row.
    """
    generator = random.Random(0)

    def reload_source(options=None, **added_rows):
        extra_columns = dict.fromkeys((options or {}).values(), "")
        rows = [*generate_town_rows(1, 8), *(row | {"id": key} for key, row in added_rows.items())]
        rows = [BLANK_ROW | extra_columns | row for row in generator.sample(rows, len(rows))]
        path = write_rows(tmp_path / "crm.csv", rows)
        workspace.load(path, preset="people", key="id", **options or {})
        workspace.resolve()
        assert_consistent(workspace)
        return get_entity_ids(workspace, *added_rows)

    return reload_source


def find_refs(workspace, *keys):
    return [workspace.review.find_ref(f"crm:{key}") for key in keys]


def get_entity_ids(workspace, *keys):
    return list(map(get_members(workspace).get, find_refs(workspace, *keys)))


def find_cases(workspace, *keys):
    """Return the open cases that contain all records with `keys`."""
    expected_refs = set(find_refs(workspace, *keys))
    refs_by_case = {
        case_id: {ref for part in parts for ref in part}
        for case_id, parts in get_cases(workspace).items()
    }
    return [
        workspace.review.case(case_id)
        for case_id in refs_by_case
        if expected_refs <= refs_by_case[case_id]
    ]


def test_split_survives_edits_removal_and_bridging_records(workspace, reload_source):
    ann = ANN | HOME_CONTACT | WORK_CONTACT
    assert len(set(reload_source(a=ann, b=ann))) == 1
    workspace.decisions.decide("split", [[ref] for ref in find_refs(workspace, "a", "b")])
    split_ids = get_entity_ids(workspace, "a", "b")
    assert reload_source(a=ann, b=ann | {"zip": "94902"}) == split_ids
    reload_source(a=ann)
    assert workspace.history.get_last_run().figures["decisions_waiting"] == 1
    assert reload_source(a=ann, b=ann, c=ann)[:2] == split_ids
    assert not find_cases(workspace, "a", "b") or find_cases(workspace, "c")


def test_existing_entities_merge_only_by_verdict_and_older_id_survives(workspace, reload_source):
    [older_id] = reload_source(a=ANN | WORK_CONTACT)
    before = reload_source(
        a=ANN | WORK_CONTACT, b=HOME_CONTACT | {"first_name": "Annika", "last_name": "Vance"}
    )
    assert before[0] == older_id != before[1]
    ann = ANN | HOME_CONTACT | WORK_CONTACT
    assert reload_source(a=ann, b=ann) == before
    [case] = find_cases(workspace, "a", "b")
    batch = workspace.decisions.decide_cases([case.case_id], "keep")
    assert reload_source(a=ann, b=ann) == [older_id, older_id]
    [retired] = workspace.history.successors().to_pylist()
    assert (retired["entity_id"], retired["successor_id"]) == (before[1], older_id)
    workspace.decisions.undo(batch)
    assert get_entity_ids(workspace, "a", "b") == before


def test_selected_surviving_id_is_restored_by_redo(workspace, reload_source):
    reload_source(a=ANN)
    before = reload_source(a=ANN, b=HOME_CONTACT | {"first_name": "Otto", "last_name": "Vance"})
    parts = [find_refs(workspace, "a", "b")]
    with pytest.raises(ErdeskError, match="None of these records has the id"):
        workspace.decisions.decide("keep", parts, surviving_id="E0")
    batch = workspace.decisions.decide("keep", parts, surviving_id=before[1])
    assert get_entity_ids(workspace, "a", "b") == [before[1]] * 2
    workspace.decisions.undo(batch)
    assert get_entity_ids(workspace, "a", "b") == before
    workspace.decisions.redo(batch)
    assert get_entity_ids(workspace, "a", "b") == [before[1]] * 2


def test_master_ids_seed_entities_and_their_duplicates_become_case(workspace, reload_source):
    ann = ANN | HOME_CONTACT | WORK_CONTACT
    rows = {"a": ann | {"master": "007"}, "b": ann | {"master": "008"}}
    assert reload_source({"ids": "master"}, **rows) == ["007", "008"]
    [case] = find_cases(workspace, "a", "b")
    workspace.decisions.decide_cases([case.case_id], "keep")
    assert reload_source({"ids": "master"}, **rows, c=ann) == ["007"] * 3
    assert workspace.history.successors()["entity_id"].to_pylist() == ["008"]


def test_insufficient_case_reopens_only_when_evidence_changes(workspace, reload_source):
    ann = ANN | HOME_CONTACT
    reload_source(a=ann, b=ann)
    workspace.decisions.decide("insufficient", [[ref] for ref in find_refs(workspace, "a", "b")])
    assert len(set(reload_source(a=ann, b=ann | {"first_name": "ANNIKA"}))) == 2
    workspace.resolve(refit=True)
    assert not find_cases(workspace, "a", "b")
    assert len(set(reload_source(a=ann | WORK_CONTACT, b=ann | WORK_CONTACT))) == 2
    assert find_cases(workspace, "a", "b")


def test_imported_clusters_become_entities_and_their_errors_become_cases(workspace, reload_source):
    ann, otto = (
        ANN | HOME_CONTACT | WORK_CONTACT,
        {"first_name": "Otto", "last_name": "Vance", "dob": "1950-01-09"},
    )
    false_match_rows = {"a": ann | {"cluster": "1"}, "b": otto | {"cluster": "1"}}
    duplicate_row = {
        "first_name": "Wren",
        "last_name": "Tolliver",
        "email": "wren@t.example",
        "dob": "1980-02-02",
    }
    entity_a, entity_b, entity_c, entity_d = reload_source(
        {"groups": "cluster"},
        **false_match_rows,
        c=duplicate_row | {"cluster": "2"},
        d=duplicate_row | {"cluster": "3"},
    )
    assert entity_a == entity_b and entity_c != entity_d
    assert find_cases(workspace, "a", "b") and find_cases(workspace, "c", "d")


def test_timeline_lists_membership_changes_and_decisions(workspace, reload_source):
    [first] = reload_source(a=ANN)
    _, second = reload_source(a=ANN, b=HOME_CONTACT | {"first_name": "Otto", "last_name": "Vance"})
    options = {"note": "renamed", "effective": date(2019, 3, 1), "reviewer": "Ann"}
    workspace.decisions.decide("keep", [find_refs(workspace, "a", "b")], **options)
    reload_source(a=ANN)
    events = [
        (event.what, event.cause, event.effective) for event in workspace.decisions.timeline(first)
    ]
    assert events == [
        ("Formed from 1 record", "run 1", None),
        (
            "Keep Annika Quillfeather · Otto Vance (crm a + crm b) “renamed”",
            "Ann",
            date(2019, 3, 1),
        ),
        (f"Took over {second}, with 1 record", "review", None),
        ("Lost 1 record, gone from the sources", "run 3", None),
    ]
    assert workspace.decisions.timeline(second)[-1].what == f"Retired: merged into {first}"


def test_decision_commands_round_trip(town_directory, tmp_path, run_cli, read_export):
    def run_command(command, *arguments, **options):
        return run_cli(command, "-w", town_directory, *arguments, **options)

    record_a, record_b, record_c = "people:00001", "people:00100", "people:00200"
    run_command(
        "verdict",
        "split",
        f"{record_a},{record_b}",
        record_c,
        "--note",
        "=twins",
        "--reviewer",
        "Ann",
    )
    assert "contradicts" in run_command("verdict", "keep", record_a, record_c, ok=False).err
    run_command("pairs", tmp_path / "pairs.csv")
    assert [
        (pair["key_a"], pair["key_b"], pair["verdict"])
        for pair in read_export(tmp_path / "pairs.csv")
    ] == [
        ("00001", "00100", "same"),
        ("00001", "00200", "different"),
        ("00100", "00200", "different"),
    ]
    [merged] = [
        change
        for change in json.loads(run_command("changes", "--since", 1, "--json").out)
        if change["change"] == "merged"
    ]
    assert "Took over" in run_command("timeline", merged["entity_id"]).out
    assert "at the time of the decision" in run_command("ledger", "twins").out
    run_command("undo", "last")
    [entry] = json.loads(run_command("ledger", "--state", "undone", "--json").out)
    run_command("redo", entry["id"])
    run_command("ledger", "--kind", "split", "--out", tmp_path / "ledger.csv")
    rows = read_export(tmp_path / "ledger.csv")
    assert [row["record_ref"] for row in rows] == [
        format_record_label(record["ref"]) for record in entry["records"]
    ]
    assert {(row["state"], row["note"], row["reviewer"]) for row in rows} == {
        ("live", "'=twins", "Ann")
    }
    assert json.loads(run_command("history", "--json").out)[0]["records"] == len(
        generate_people_rows()
    )
    assert "(3 cases)" in run_command("pack", tmp_path / "some", "--limit", 3).out
    assert "3 left open" in run_command("decide", tmp_path / "some.erpack").out
    assert "source" in run_command("pairs", tmp_path / "people.csv", ok=False).err
    assert (
        "part of the workspace"
        in run_command("pairs", town_directory / "ledger.sqlite", ok=False).err
    )
