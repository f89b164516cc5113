import pytest

from erdesk.review.decisions.undo_selection import find_last_undo_item


@pytest.fixture
def customers_directory(copy_sample_workspace, tmp_path):
    """The whole sample, whose cases have every suggestion."""
    return copy_sample_workspace("customers", tmp_path / "customers")


@pytest.fixture
def case_ids(customers_workspace):
    return customers_workspace.review.list_case_ids().to_pylist()


def test_empty_ledger_has_nothing_to_undo(customers_workspace):
    assert find_last_undo_item(customers_workspace.ledger) is None


def test_newest_live_verdict_of_the_reviewer_is_selected(customers_workspace, case_ids):
    ledger, decisions = customers_workspace.ledger, customers_workspace.decisions
    expected_refs = {record.ref for record in customers_workspace.review.case(case_ids[1]).records}
    ledger.reviewer = "Noor"
    batches = [decisions.decide_cases([case_id], "split") for case_id in case_ids[:3]]
    decisions.undo(batches[2])
    ledger.reviewer = "Ira"
    decisions.decide_cases([case_ids[3]], "insufficient")
    ledger.reviewer = "Noor"
    item, _ = find_last_undo_item(ledger)
    assert (item.batch, item.kind, set(item.refs)) == (batches[1], "split", expected_refs)


@pytest.mark.parametrize(
    ("verdict", "expected_label"), [("split", "Split"), ("suggested", "Each as suggested")]
)
def test_bulk_verdict_is_one_item(customers_workspace, verdict, expected_label):
    rows = customers_workspace.review.cases(limit=1000)
    id_by_suggestion = {row.suggestion: row.case_id for row in rows}
    case_ids = [id_by_suggestion["same"], id_by_suggestion["separate"]]
    batch = customers_workspace.decisions.decide_cases(case_ids, verdict)
    item, _ = find_last_undo_item(customers_workspace.ledger)
    assert (item.batch, item.format_label(), item.refs) == (batch, f"{expected_label}: 2 cases", ())
