"""Answers cases of the suppliers sample from its ground truth."""

import csv
from functools import cache

from erdesk.sample_data import SAMPLES

SAMPLE = SAMPLES["suppliers"]


@cache
def read_ground_truth():
    with SAMPLE.answer_key.open(encoding="utf-8", newline="") as file:
        return {row["id"]: row["entity"] for row in csv.DictReader(file)}


def get_true_parts(case):
    parts = {}
    for record in case.records:
        parts.setdefault(read_ground_truth()[record.key], []).append(record.ref)
    return list(parts.values())


def answer_cases(workspace, answer_count):
    """Answer the first case of the queue correctly, `answer_count` times. Do not learn."""
    for _ in range(answer_count):
        case = workspace.review.case(workspace.review.cases(limit=1)[0].case_id)
        parts = get_true_parts(case)
        workspace.decisions.decide("keep" if len(parts) == 1 else "split", parts, case_view=case)


def teach_workspace(workspace, step_count):
    """Answer five cases and learn, `step_count` times. Return the learning reports."""
    reports = []
    for _ in range(step_count):
        answer_cases(workspace, 5)
        reports.append(workspace.learn())
    return reports


def teach_sample(workspace):
    """Populate a template with the sample after 20 answers."""
    workspace.load(*SAMPLE.files)
    workspace.resolve()
    teach_workspace(workspace, step_count=4)


def record_wrong_answer(workspace):
    """Keep the first two records, which are unrelated firms, as one. Return their refs."""
    refs = [workspace.review.find_ref(f"suppliers:{key}") for key in ("r001", "r002")]
    workspace.decisions.decide("keep", [refs])
    return refs
