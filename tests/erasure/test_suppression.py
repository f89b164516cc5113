"""Rows of an erased person are kept out of later loads, and rows of other people are not."""

import zlib

import numpy as np
import pyarrow as pa
import pytest

from erdesk.errors import DecisionError
from erdesk.recipe.column_mapping import ArrowColumnReader
from erdesk.recipe.model import SourceRules
from erdesk.sources.suppression.fingerprints import read_identities
from erdesk.sources.suppression.suppression_list import SuppressionList
from tests.support.planted import (
    HOUSEHOLD,
    OLD_SUBJECT,
    PARTNER,
    PLANTED_VALUES,
    SUBJECT,
    find_values,
    generate_other_rows,
)
from tests.support.town import write_rows

BLANK_ROW = dict.fromkeys(SUBJECT, "")
NAME = {"first_name": "ZEPHYRINE", "last_name": "quuxley"}
SUBJECT_ROWS = [
    SUBJECT,
    OLD_SUBJECT | {"id": "new key"},
    {"id": "K-XQ918", **NAME},
    {"id": "email only", "email": " ZQ.Planted@qvortex.example"},
    {"id": "overridden email", "email": "frobnitz@mail.example"},
    {"id": "married", "first_name": "Zephyrine", "last_name": "Ames", "phone": "+1 415 555 0142"},
    {"id": "address", **NAME, "street": "77 Larkspur Ln."},
    {"id": "birth date", **NAME, "dob": "23 July 1961"},
    {"id": "swapped", "first_name": "Quuxley", "last_name": "Zephyrine", "phone": "4155550142"},
    SUBJECT | {"id": "misspelt", "last_name": "Quaxley", "email": "", "phone": ""},
    {"id": "initial", **HOUSEHOLD, "first_name": "Z.", "last_name": "Quuxley"},
]
OTHER_ROWS = [
    PARTNER | {"id": "renumbered partner"},
    {"id": "household phone only", "phone": HOUSEHOLD["phone"]},
    {"id": "child", **HOUSEHOLD, "first_name": "Tobias", "last_name": "Quuxley"},
    {"id": "swapped child", **HOUSEHOLD, "first_name": "Quuxley", "last_name": "Tobias"},
    {"id": "daughter with her name", **HOUSEHOLD, **NAME, "dob": "1990-05-17"},
    {"id": "namesake", **NAME, "street": "4 Elm Road", "email": "zeph@post.example"},
]


def list_keys(workspace, source):
    loads = [load for load in workspace.sources.list_loads() if load.source == source]
    return loads[-1].read_stored_column("key").to_pylist()


def test_only_rows_of_the_erased_person_are_kept_out(erased, erased_workspace, tmp_path):
    rows = [BLANK_ROW | row for row in [*SUBJECT_ROWS, *OTHER_ROWS]]
    report = erased_workspace.load(write_rows(tmp_path / "next.csv", rows), source="people")
    assert list_keys(erased_workspace, "people") == [row["id"] for row in OTHER_ROWS]
    assert (
        "next.csv has 11 rows of someone who was erased (lines 2, 3, 4, 5, 6 and 6 more; erasure "
        f"{erased.report.erasure_ids[0]}): kept out. To load them, lift the erasure."
    ) in report.notes


def test_an_erased_email_in_free_text_is_redacted(erased_workspace, tmp_path):
    address = "ZQ.Planted@qvortex.example"
    blank_row = BLANK_ROW | {"remarks": ""}
    rows = [
        {"id": "hers", **NAME, "remarks": f"write to {address}"},
        {"id": "friend", "first_name": "Hal", "remarks": f"Via <{address}>, cc:{address.lower()}."},
        {"id": "same first name", **NAME, "last_name": "Ott", "remarks": f"联系{address}谢谢"},
        {"id": "other address", "first_name": "Ida", "remarks": f"see x{address} @ noon"},
    ]
    path = write_rows(tmp_path / "notes.csv", [blank_row | row for row in rows])
    report = erased_workspace.load(path)
    assert any("2 rows with the email address of someone who" in note for note in report.notes)
    erased_workspace.load(path, source="notes", append=True)
    [load] = (load for load in erased_workspace.sources.list_loads() if load.source == "notes")
    assert load.read_column("remarks").to_pylist() == [
        "Via <[erased]>, cc:[erased].",
        "联系[erased]谢谢",
        f"see x{address} @ noon",
    ]


def test_reloading_leaves_no_trace_until_the_erasure_is_lifted(erased, erased_workspace, tmp_path):
    stranger = BLANK_ROW | {"id": "S-1", "first_name": "Hal", "last_name": "Moss"}
    path = write_rows(tmp_path / "people.csv", [*generate_other_rows(), SUBJECT, stranger])
    erased_workspace.load(path, source="people")
    erased_workspace.load(write_rows(tmp_path / "signups.csv", [SUBJECT]))
    erased_workspace.resolve()
    erased_workspace.export(tmp_path / "out", only="all")
    assert erased_workspace.sources.list()[-1].rows == 0
    [erasure_id] = erased.report.erasure_ids
    erased_workspace.close()
    assert find_values(erased_workspace.directory, PLANTED_VALUES) == set()
    with type(erased_workspace)(erased_workspace.directory) as workspace:
        workspace.erasures.lift_erasure(erasure_id.lower())
        with pytest.raises(DecisionError, match="already been lifted"):
            workspace.erasures.lift_erasure(erasure_id)
        workspace.load(path)
        assert "K-XQ917" in list_keys(workspace, "people")
        assert workspace.ledger.entries()[0].kind == "erasure_lifted"


def test_stored_hashes_still_recognise_each_rule():
    """The catalogs of existing workspaces hold such hashes, so fingerprints must not change."""
    cells = pa.Table.from_pylist([SUBJECT | {"ssn": "123-45-6789"}])
    columns = {name: [name] for name in ("first_name", "last_name", "email", "phone")}
    rules = SourceRules(
        columns=columns | {"address": ["street"], "birth_date": ["dob"], "national_id": ["ssn"]}
    )
    identities = read_identities(ArrowColumnReader(cells), "people", pa.array(["1"]), rules, {})
    fingerprints = np.concatenate([hashes for _, _, hashes in identities.iter_fingerprints()])
    stored = SuppressionList(b"key").add_erasures({"D1": fingerprints}).to_dict()
    assert zlib.crc32(stored["erasures"]["D1"].encode()) == 171186247
    assert SuppressionList.from_dict(stored).find_rows(identities) == {0: "D1"}


def test_first_name_of_one_record_combines_with_the_phone_of_another():
    rules = SourceRules(columns={"first_name": ["name"], "phone": ["phone"]})

    def read_row(name):
        cells = ArrowColumnReader(pa.table({"name": [name], "phone": ["415 555 0142"]}))
        return read_identities(cells, "people", pa.array([name]), rules, {})

    batches = read_row("Zephyrine").iter_suppressed_fingerprints([{"zephyrine", "zeph"}])
    fingerprints = np.concatenate([hashes for _, _, hashes in batches])
    suppression_list = SuppressionList(b"key").add_erasures({"D1": fingerprints})
    assert suppression_list.find_rows(read_row("Zeph")) == {0: "D1"}
    assert suppression_list.find_rows(read_row("Zoe")) == {}
