"""Which records an erasure takes, and what it leaves in place."""

import json
import shutil

import pytest

from erdesk import Workspace
from erdesk.errors import DecisionError, WorkspaceError
from erdesk.recipe import edits
from tests.support.planted import ANN, BEN, CLEO, HEADER, find_entity, find_values
from tests.support.stored_formats import STORED_DIRECTORY
from tests.support.town import assert_consistent, get_members


def list_keys(plan):
    return [record.key for subject in plan.subjects for record in subject.records]


def test_removed_person_is_erased_with_rows_that_no_run_has_used(
    workspace, load_people, write_source, tmp_path
):
    load_people(ANN)
    load_people(BEN, CLEO)
    signups = "id,name,phone\n8,Dora Vale,415 555 0111\n9,Annika Vorlander,(415) 555-0111\n"
    workspace.load(write_source("signups.csv", signups), key="id")
    assert list_keys(workspace.erase("people:1").plan) == ["9", "1"]
    workspace.export(tmp_path / "out", as_of=1)
    assert (tmp_path / "out/lookup.csv").read_text("utf-8-sig").count("\n") == 1
    assert workspace.resolve().figures["records"] == 3
    workspace.close()
    assert find_values(workspace.directory, ["annika", "vorlander"]) == set()


def test_erasure_before_any_run_keeps_out_a_nickname_and_adds_no_load(workspace, load_people):
    load_people(ANN, BEN, resolve=False)
    workspace.erase("people:2")
    load_people(ANN, BEN, "7,Ben,Sorel,,,9 Quay St,94111,yes\n")
    assert [load.row_count for load in workspace.sources.list_loads()] == [1]
    assert len(get_members(workspace)) == 1


def test_unknown_names_and_the_last_record_are_refused(workspace, load_people):
    load_people(ANN, BEN)
    with pytest.raises(WorkspaceError, match="No record or entity, current or removed, is named"):
        workspace.erase("people:1", "people:7")
    with pytest.raises(WorkspaceError, match="would erase every record"):
        workspace.erase("people:1", find_entity(workspace, "people:2").lower())
    (workspace.directory / "standardised_file.parquet").touch()
    with pytest.raises(WorkspaceError, match=r"one by one\. Remove the person"):
        workspace.erase("people:1")
    assert len(get_members(workspace)) == 2


def test_separated_record_is_only_a_possible_match_and_loads_again(workspace, load_people):
    twin = ANN.replace("1,", "4,", 1).replace("5 Mill", "7 Mill")
    load_people(ANN, BEN, twin)
    refs = [workspace.review.find_ref(f"people:{key}") for key in "14"]
    workspace.decisions.decide("split", [[ref] for ref in refs])
    plan = workspace.erase("people:1").plan
    assert list_keys(plan) == ["1"]
    assert [(match.records[0].key, match.reason) for match in plan.possible_matches] == [
        ("4", "Same email and name")
    ]
    load_people(ANN, BEN, twin, CLEO)
    assert (workspace.sources.list()[0].rows, refs[1] in get_members(workspace)) == (3, True)


def test_erased_refusal_still_holds_back_a_shared_inbox(workspace, load_people):
    load_people(ANN, BEN.replace("ben@sorel", "annika@vor"), CLEO)
    assert workspace.outputs.audiences.compute_funnel().size == 1
    assert workspace.erase("people:1").held_count == 1
    reason = workspace.outputs.audiences.get_exclusion_reason(find_entity(workspace, "people:2"))
    assert reason == "Linked to the opt-out of someone who was erased"
    with pytest.raises(DecisionError, match="last change was an erasure"):
        workspace.decisions.undo("last")
    workspace.decisions.undo(workspace.ledger.entries()[0].batch)
    assert workspace.outputs.audiences.compute_funnel().size == 2


def test_value_that_an_override_gave_to_another_person_keeps_nobody_out(workspace, load_people):
    load_people(ANN, BEN)
    entity_id = find_entity(workspace, "people:2")
    workspace.outputs.entities.override(entity_id, "email", "annika@vor.example")
    workspace.erase("people:1")
    load_people(ANN, BEN.replace("ben@sorel", "annika@vor"), resolve=False)
    assert workspace.sources.list_loads()[-1].read_stored_column("key").to_pylist() == ["2"]


def test_row_loaded_under_a_wrong_mapping_reaches_no_audience(workspace, load_people):
    load_people(ANN, BEN)
    workspace.erase("people:1")
    workspace.recipe.update(lambda recipe: edits.map_column(recipe, "people", "phone", None))
    load_people(BEN, "8,Annika,,new@mail.example,415 555 0111,,,yes\n", resolve=False)
    workspace.recipe.update(lambda recipe: edits.map_column(recipe, "people", "phone", "phone"))
    workspace.resolve()
    reason = workspace.outputs.audiences.get_exclusion_reason(find_entity(workspace, "people:8"))
    assert reason == "Matches someone who was erased"


def test_master_id_that_another_record_once_held_is_removed(workspace, load_people):
    header, rows = HEADER.replace("id,", "master,id,", 1), [f"M-VORL1,{ANN}", f",{BEN}", f",{CLEO}"]
    load_people(*rows, header=header, ids="master")
    refs = [workspace.review.find_ref(f"people:{key}") for key in "12"]
    workspace.decisions.undo(workspace.decisions.decide("keep", [refs]))
    workspace.erase("M-VORL1")
    assert_consistent(workspace)
    workspace.close()
    assert find_values(workspace.directory, ["vorl1"]) == set()


def test_erasure_from_a_format_1_workspace_keeps_other_ids(tmp_path):
    shutil.unpack_archive(STORED_DIRECTORY / "format-1.zip", tmp_path)
    expected = dict(json.loads((tmp_path / "expected.json").read_bytes())["members"])
    with Workspace(tmp_path / "workspace") as workspace:
        record = workspace.ledger.list_live_entries("keep")[0].records[0]
        [subject] = workspace.erase(f"{record.source}:{record.key}").plan.subjects
        assert get_members(workspace) == {
            ref: entity_id for ref, entity_id in expected.items() if entity_id != subject.name
        }
    assert find_values(tmp_path / "workspace", [subject.name, str(record.ref)]) == set()


def test_master_row_can_be_erased_and_its_list_row_goes_too(workspace, write_source, tmp_path):
    paths = (
        write_source("list.csv", HEADER + ANN + BEN),
        write_source("crm.csv", HEADER + ANN + BEN),
    )
    workspace.match(*paths, bring="zip", key="id")
    assert list_keys(workspace.erase("crm:1").plan) == ["1", "1"]
    workspace.match(*paths, bring="zip", key="id")
    workspace.export(tmp_path / "out", only="matched")
    assert find_values(tmp_path / "out", ["annika", "benjamin"]) == {("matched.csv", "benjamin")}


def test_row_that_the_source_anonymised_takes_its_earlier_record(workspace, load_people):
    load_people(ANN, BEN, CLEO, resolve=False)
    rows = "1,,,,,,,no\n", "2,Deleted,User,u2@crm.example,,,,no\n", "3,Dora,Vale,,,,,yes\n"
    load_people(*rows, "4,Evan,Holt,,,,,yes\n", resolve=False)
    plan = workspace.erase("people:1", "people:2", "people:3").plan
    assert [(match.title, match.reason) for match in plan.possible_matches] == [
        ("Cleo Marsh", "Had the same key")
    ]
    hits = find_values(workspace.directory / "sources", ["annika", "sorel", "marsh"])
    assert {value for _, value in hits} == {"marsh"}


def test_plan_lists_other_cells_that_quote_the_person(workspace, load_people):
    notes = "", "Son of ANNIKA Vorlander", "via annika@vor.example"
    rows = (f"{row.strip()},{note}\n" for row, note in zip((ANN, BEN, CLEO), notes, strict=True))
    load_people(*rows, header=f"{HEADER.strip()},notes\n", resolve=False)
    _, mention = workspace.erasures.build_plan(["people:1"]).unreachable_copies
    assert (mention.kind, mention.path) == ("mention", "people, “notes” of “2” and “3”")
