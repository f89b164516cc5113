"""Values that are chosen with a verdict."""

import pytest

from erdesk.errors import ErdeskError
from erdesk.review.cases.verdict_draft import VerdictDraft
from erdesk.review.pack.backend import PackBackend
from erdesk.review.views import ValueChoice

SOURCE = """
    id,first name,last name,email,phone,mobile,street,city,modified,email opt in,notes,owner
    1,Bob,Varga,old@varga.example,9195550134,9195550177,1 Elm St,Cary,2020-01-01,no,regular,Kim
    2,Robert,Varga,new@varga.example,9195550134,,2 Oak Rd,Apex,2024-01-01,yes,met at a fair,Lee
    3,Ines,Okafor,ines@okafor.example,,9195550166,3 Ash Ln,Apex,2024-01-01,yes,,Lee
"""


@pytest.fixture
def refs(workspace, write_source):
    workspace.load(write_source("crm.csv", SOURCE), key="id")
    workspace.resolve()
    return [workspace.review.find_ref(f"crm:{key}") for key in "123"]


def read_golden_values(workspace, *names):
    """Return the golden values of the entity of the record crm:2."""
    entity_id = workspace.review.search("new@varga.example")[0].entity_id
    values = {
        value.column: value.value for value in workspace.outputs.entities.entity(entity_id).values
    }
    return [values[name] for name in names]


def test_choices_survive_and_are_undone_and_redone_with_the_verdict(workspace, refs):
    names = "first_name", "address", "city", "phone", "owner"
    choices = [ValueChoice(column, refs[0]) for column in ("name", "city", "owner")]
    choices.append(ValueChoice("phone", refs[0], index=1))
    workspace.decisions.decide("keep", [refs[:2]], choices=choices)
    expected = ["Bob", "1 Elm St", "Cary", "9195550177", "Kim"]
    assert read_golden_values(workspace, *names) == expected
    verdict = workspace.ledger.entries()[-1]
    for name in verdict.batch, verdict.id:
        workspace.decisions.undo(name)
        assert workspace.ledger.list_live_entries("override") == []
        assert read_golden_values(workspace, "first_name", "city") == ["Robert", "Apex"]
        workspace.decisions.redo(name)
        assert read_golden_values(workspace, *names) == expected


def test_choices_lapse_when_their_verdict_is_superseded(workspace, refs):
    decisions = workspace.decisions
    decisions.decide("keep", [refs[:2]], choices=[ValueChoice("owner", refs[0])])
    split_batch = decisions.decide("split", [refs[:1], refs[1:2]], supersede=True)
    assert workspace.ledger.list_live_entries("override") == []
    decisions.undo(split_batch)
    assert read_golden_values(workspace, "owner") == ["Kim"]
    decisions.redo(split_batch)
    decisions.decide("keep", [refs[:2]], supersede=True)
    assert read_golden_values(workspace, "owner") == ["Lee"]


def test_a_choice_cannot_drop_a_refusal_and_bad_choices_record_nothing(workspace, refs):
    for verdict, column, ref, message in (
        ("keep", "email", refs[0], "refused contact by email"),
        ("keep", "email opt in", refs[1], "consent or an opt-out"),
        ("keep", "notes", refs[1], "consent or an opt-out"),
        ("keep", "emial", refs[1], "Did you mean “email”"),
        ("keep", "mobile", refs[1], "has no value"),
        ("keep", "email", refs[2], "not in the verdict"),
        ("insufficient", "email", refs[0], "only with keep"),
    ):
        with pytest.raises(ErdeskError, match=message):
            parts = [refs[:1], refs[1:2]]
            workspace.decisions.decide(verdict, parts, choices=[ValueChoice(column, ref)])
    assert workspace.ledger.entries() == []


def test_an_audience_uses_the_address_that_opted_in(workspace, write_source, tmp_path, read_export):
    workspace.load(
        write_source("crm.csv", "id,name,email\n1,Ines Varga,work@firm.example\n"),
        write_source(
            "list.csv", "id,name,email,email opt in\n2,Ines Varga,new@varga.example,yes\n"
        ),
        key="id",
    )
    workspace.resolve()
    refs = [workspace.review.find_ref(name) for name in ("crm:1", "list:2")]
    workspace.decisions.decide("keep", [refs], choices=[ValueChoice("email", refs[0])])
    workspace.outputs.export(tmp_path / "out", only=["audience", "cleaned"])
    for name, expected in ("audience", "new@varga.example"), ("cleaned", "work@firm.example"):
        assert [row["email"] for row in read_export(tmp_path / "out" / f"{name}.csv")] == [expected]


def test_the_command_line_chooses_values_and_pins_columns(workspace, refs, run_cli):
    directory = workspace.directory
    workspace.close()
    run_cli("verdict", "keep", "crm:1,crm:2", "--choose", "name", "crm:1", "-w", directory)
    assert "value: Bob" in run_cli("ledger", "-w", directory).out
    assert "“owner” and “city”" in run_cli("pin", "OWNER", "city", "-w", directory).out
    assert "Did you mean “owner”" in run_cli("pin", "onwer", "-w", directory, ok=False).err
    assert run_cli("pin", "--remove", "city", "-w", directory).out == "Pinned: “owner”.\n"


def test_choices_in_a_pack_are_imported(customers_workspace, tmp_path):
    workspace, path = customers_workspace, tmp_path / "cases.erpack"
    case_ids = workspace.review.list_case_ids().to_pylist()[:10]
    workspace.decisions.export_pack(path, case_ids)
    pack = PackBackend(path)
    draft, value = next(
        (draft, value)
        for draft in (VerdictDraft(pack.case(case_id)) for case_id in case_ids)
        for value in draft.list_candidate_values("name", draft.case.records)
        if value.text != draft.case.golden_record["name"]
    )
    draft.choose_value("name", value)
    assert draft.to_verdict("insufficient").choices == ()
    pack.record_verdict(draft.to_verdict("keep"))
    for _ in range(2):
        workspace.decisions.import_verdicts(path)
    overrides = workspace.ledger.list_live_entries("override")
    assert {override.refs[0] for override in overrides} == {value.choice.ref}
    assert len(overrides) == len({override.payload["column"] for override in overrides})
    assert (
        workspace.review.build_records_view([value.choice.ref]).golden_record["name"] == value.text
    )
