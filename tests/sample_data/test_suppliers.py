"""The sample that demonstrates learning, through the API and the command line."""

import json
import shutil

import pytest

from erdesk import Workspace
from erdesk.review.cases.explanations import build_waterfall_steps
from erdesk.review.learning import UnlearnedAnswers
from tests.support.suppliers import SAMPLE, answer_cases, record_wrong_answer, teach_sample


@pytest.fixture
def directory(get_workspace_template, tmp_path):
    template = get_workspace_template("taught", teach_sample)
    return shutil.copytree(template / "workspace", tmp_path / "suppliers")


def score_pairs(directory):
    with Workspace(directory) as workspace:
        return workspace.quality.score(SAMPLE.answer_key).pairwise


def test_twenty_answers_find_most_missed_duplicates(directory, copy_sample_workspace, tmp_path):
    before = score_pairs(copy_sample_workspace(SAMPLE.name, tmp_path / "untaught"))
    after = score_pairs(directory)
    assert before.recall < 0.5
    assert after.recall > 0.85
    assert after.precision > 0.97


def test_learned_steps_are_last_and_all_steps_sum_to_the_score(directory):
    with Workspace(directory) as workspace:
        case = workspace.review.case(workspace.review.cases(limit=1)[0].case_id)
    *steps, total = build_waterfall_steps(case.links[0], case.match_threshold)
    assert sum(step.weight for step in steps) == pytest.approx(total.weight)
    learned_flags = [step.is_learned for step in steps]
    assert learned_flags == sorted(learned_flags)
    assert 1 <= sum(learned_flags) <= 4
    assert all(step.label.startswith("Learned: ") == step.is_learned for step in steps)


def test_unlearned_answers_count_additions_and_withdrawals(directory):
    with Workspace(directory) as workspace:
        assert workspace.decisions.count_unlearned_answers() == UnlearnedAnswers(0, 0)
        workspace.decisions.undo("last")
        answer_cases(workspace, 2)
        assert workspace.decisions.count_unlearned_answers() == UnlearnedAnswers(2, 1)


def test_resolve_reports_learning_only_for_new_answers(directory, run_cli):
    assert json.loads(run_cli("resolve", "-w", directory, "--json").out)["learning"] is None
    run_cli("undo", "last", "-w", directory)
    assert "Learned from 19 answers: " in run_cli("resolve", "-w", directory).out
    run_cli("redo", "last", "-w", directory)
    assert (
        json.loads(run_cli("resolve", "-w", directory, "--json").out)["learning"]["answers"] == 20
    )


def test_cases_prints_the_estimate(directory, run_cli):
    output = json.loads(run_cli("cases", "-w", directory, "--json").out)
    assert output.keys() == {"total", "cases", "estimate"}
    missed = output["estimate"]["missed_duplicates"]
    assert missed["low"] <= missed["likely"] <= missed["high"]
    assert f"{missed['high']} missed duplicates" in run_cli("cases", "-w", directory).out


def test_a_wrong_answer_is_listed_until_it_is_undone(directory, run_cli):
    with Workspace(directory) as workspace:
        refs = record_wrong_answer(workspace)
        workspace.learn()
    assert "erdesk second-looks" in run_cli("cases", "-w", directory).out
    row = json.loads(run_cli("second-looks", "-w", directory, "--json").out)[0]
    assert ({row["a"], row["b"]}, row["same"]) == (set(refs), True)
    assert row["decision"] in run_cli("second-looks", "-w", directory).out
    run_cli("undo", row["decision"], "-w", directory)
    assert row["decision"] not in run_cli("second-looks", "-w", directory).out
