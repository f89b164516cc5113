"""Invariants of the pipeline, checked on each bundled sample."""

import numpy as np

from erdesk.common.arrays import unpack_pairs
from erdesk.resolve.cases.messages import REASON_LABELS, SUGGESTIONS

MIN_PRECISION_AND_RECALL = {
    "customers": (0.97, 0.85),
    "businesses": (0.98, 0.85),
    "creators": (0.98, 0.7),
    "listings": (0.93, 0.8),
    "suppliers": (0.98, 0.2),  # Branches are joined only after answers.
    "vendors": (0.98, 0.85),
}


def count_pairs(*labels):
    counts = np.unique(np.column_stack(labels), axis=0, return_counts=True)[1]
    return (counts * (counts - 1) // 2).sum()


def test_pairwise_precision_and_recall_reach_their_minimums(sample, read_export):
    ground_truth = {row["id"]: row["entity"] for row in read_export(sample.sample.answer_key)}
    expected = np.unique(
        [ground_truth[record_key] for record_key in sample.keys], return_inverse=True
    )[1]
    predicted = sample.result.get_entity_indices()
    precision, recall = MIN_PRECISION_AND_RECALL[sample.sample.name]
    assert count_pairs(expected, predicted) / count_pairs(predicted) >= precision
    assert count_pairs(expected, predicted) / count_pairs(expected) >= recall


def test_a_probable_non_match_lists_its_disagreements(sample):
    for reason, suggestion, sentence in sample.read_cases("reason, suggestion, sentence"):
        if (reason, suggestion) == ("doubtful", "separate"):
            assert " but " in sentence or "ifferent" in sentence, sentence


def test_explanation_weights_sum_to_the_stored_score(sample):
    with sample.result.tables.open_cursor() as cursor:
        stored = cursor.sql("select a, b, score from links order by a, b limit 150").fetchall()
    links = sample.result.explain_pairs([(left, right) for left, right, _ in stored])
    assert [link.score for link in links] == [score for *_, score in stored]
    assert all(
        link.prior + sum(signal.weight for signal in link.signals) == link.score for link in links
    )
    left, right, scores = map(np.array, zip(*stored, strict=True))
    assert np.sum(sample.result.build_signal_table(left, right)["weight"]) == scores.sum()


def test_an_uncertain_link_is_explained_by_pooled_evidence(sample):
    entities = sample.result.get_entity_indices()
    with sample.result.tables.open_cursor() as cursor:
        uncertain_links = cursor.sql(
            "select a, b, score from doubts order by a, b limit 40"
        ).fetchall()
    assert uncertain_links
    for left, right, score in uncertain_links:
        link = sample.result.explain_cluster_pair(
            *(
                [
                    record_index,
                    *set(np.flatnonzero(entities == entities[record_index])) - {record_index},
                ]
                for record_index in (left, right)
            )
        )
        assert link.prior + sum(signal.weight for signal in link.signals) == link.score
        assert link.score == score


def test_any_two_records_can_be_explained(sample):
    left, right = unpack_pairs(sample.result.scored_run.prepared_run.comparison_vectors.pairs)
    non_candidate = next(
        index for index in range(1, len(sample.keys)) if index not in right[left == 0]
    )
    [link] = sample.result.explain_pairs([(0, non_candidate)])
    assert not link.is_candidate
    assert link.score < sample.result.scorer.thresholds.match


def test_every_case_is_small_and_has_a_reason(sample):
    cases = sample.read_cases("size, reason, suggestion, sentence")
    assert len(cases) >= 15
    for size, reason, suggestion, sentence in cases:
        assert 2 <= size <= 14
        assert reason in REASON_LABELS
        assert suggestion in SUGGESTIONS
        assert sentence[0].isupper()
        assert sentence.endswith(".")
    with sample.result.tables.open_cursor() as cursor:
        parts = "select count(distinct part) from case_records group by case_id"
        assert min(cursor.sql(parts).fetchall()) >= (2,)


def test_results_do_not_depend_on_thread_count_or_batch_size(sample, workspace, monkeypatch):
    monkeypatch.setenv("ERDESK_THREADS", "3")  # `sample` was resolved on one thread.
    monkeypatch.setattr("erdesk.resolve.preprocessing.comparison.PAIR_BATCH_SIZE", 3000)
    monkeypatch.setattr("erdesk.resolve.clustering.components.RECORD_BATCH_SIZE", 100)
    workspace.load(*reversed(sample.sample.files))
    workspace.resolve()
    repeated = type(sample)(workspace)
    assert repeated.result.read_members().to_pydict() == sample.result.read_members().to_pydict()
    assert sorted(repeated.read_cases("*")) == sorted(sample.read_cases("*"))
