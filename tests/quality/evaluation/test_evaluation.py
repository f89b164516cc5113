import json
from collections import defaultdict
from itertools import combinations
from statistics import fmean

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from erdesk.errors import SourceError
from erdesk.quality.evaluation.metrics import ContingencyTable
from tests.support.source_files import write_source_file

SHOP_CSV = """
    id,name,email,phone
    007,Noor Haddad,noor.haddad@example.com,415-555-0132
    008,Noor Haddad,noor.haddad@example.com,415-555-0132
    009,Colm Brady,cbrady@example.net,617-555-0188
"""


def list_matching_pairs(cluster_ids):
    return {
        (left, right)
        for left, right in combinations(range(len(cluster_ids)), 2)
        if cluster_ids[left] == cluster_ids[right]
    }


@given(st.lists(st.tuples(st.integers(0, 5), st.integers(0, 5)), min_size=1, max_size=20))
def test_metrics_match_their_definitions(records):
    predicted_ids, true_ids = map(np.array, zip(*records, strict=True))
    contingency = ContingencyTable(predicted_ids, true_ids)
    predicted_pairs = list_matching_pairs(predicted_ids)
    true_pairs = list_matching_pairs(true_ids)
    pairwise = contingency.compute_pairwise()
    b_cubed = contingency.compute_b_cubed()
    assert pairwise.precision == (
        len(predicted_pairs & true_pairs) / len(predicted_pairs) if predicted_pairs else 1
    )
    assert pairwise.recall == (
        len(predicted_pairs & true_pairs) / len(true_pairs) if true_pairs else 1
    )
    assert contingency.count_false_positives().sum() == len(predicted_pairs - true_pairs)
    assert contingency.count_false_negatives().sum() == len(true_pairs - predicted_pairs)
    overlap_sizes = [
        ((predicted_ids == predicted_id) & (true_ids == true_id)).sum()
        for predicted_id, true_id in records
    ]
    assert b_cubed.precision == pytest.approx(
        fmean(overlap_sizes / np.bincount(predicted_ids)[predicted_ids])
    )
    assert b_cubed.recall == pytest.approx(fmean(overlap_sizes / np.bincount(true_ids)[true_ids]))


def test_score_command_matches_counts_from_exports(
    run_cli, sample_directory, ground_truth_path, read_export, tmp_path
):
    score = json.loads(
        run_cli("score", "-w", sample_directory, ground_truth_path, "--json", "--limit", 999).out
    )
    only_options = "--only", "lookup", "--only", "review"
    run_cli("export", "-w", sample_directory, "--out", tmp_path / "out", *only_options)
    true_ids = {row["id"]: row["entity"] for row in read_export(ground_truth_path)}
    predicted_ids = {
        row["record_key"]: row["entity_id"] for row in read_export(tmp_path / "out" / "lookup.csv")
    }
    predicted_pairs = list_matching_pairs([predicted_ids[key] for key in true_ids])
    true_pairs = list_matching_pairs(list(true_ids.values()))
    assert score["precision"] == len(predicted_pairs & true_pairs) / len(predicted_pairs)
    assert score["recall"] == len(predicted_pairs & true_pairs) / len(true_pairs)
    assert score["f1"] == pytest.approx(
        2 * len(predicted_pairs & true_pairs) / (len(predicted_pairs) + len(true_pairs))
    )

    cases = defaultdict(list)
    keys = list(true_ids)
    for row in read_export(tmp_path / "out" / "review.csv"):
        cases[row["case_id"]].append(row["record_key"])
    reviewed_pairs = [pair for case in cases.values() for pair in combinations(case, 2)]
    false_merges = {
        predicted_ids[left]
        for left, right in reviewed_pairs
        if predicted_ids[left] == predicted_ids[right] and true_ids[left] != true_ids[right]
    }
    missed_matches = {
        true_ids[left]
        for left, right in reviewed_pairs
        if predicted_ids[left] != predicted_ids[right] and true_ids[left] == true_ids[right]
    }
    assert score["wrong_merges"]["total"] == len(
        {predicted_ids[keys[left]] for left, _ in predicted_pairs - true_pairs}
    )
    assert score["misses"]["total"] == len(
        {true_ids[keys[left]] for left, _ in true_pairs - predicted_pairs}
    )
    assert (score["wrong_merges_in_review"], score["misses_in_review"]) == (
        len(false_merges),
        len(missed_matches),
    )
    assert sum(row["in_review"] for row in score["misses"]["rows"]) == len(missed_matches)
    assert score["households"]["precision"] > 0.9


def test_false_household_is_listed(workspace, write_source):
    rows = "a,Lorna Beckwith,12 Harbor Ave,55802\nb,Neil Beckwith,12 Harbor Ave,55802\n"
    workspace.load(
        write_source("homes.csv", "id,name,street,zip\n" + rows), preset="people", key="id"
    )
    workspace.resolve()
    score = workspace.quality.score(write_source("key.csv", "id,entity,household\na,1,1\nb,2,2\n"))
    [row] = score.wrong_households.rows
    assert sorted(row.names.split("; ")) == ["Lorna Beckwith", "Neil Beckwith"]


@pytest.fixture
def shop(open_template):
    def resolve_shop(workspace):
        path = write_source_file(workspace.directory.parent, "shop.csv", SHOP_CSV)
        workspace.load(path, preset="people", key="id")
        workspace.resolve()

    return open_template("evaluation", resolve_shop)


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("id,entity\n007,a\n008,a\n009,b\n", "utf-8-sig"),
        ("Entity; ID \r\nä;007\r\nä ; 008\r\nb;009\r\n", "cp1252"),
        ("id\tentity\n7\t1\n8\t1\n9\t2\n", "utf-16"),
        ("id,entity\n007,a\n007,a\n008,a\n009,b\n", "utf-8"),
        ("id,entity\n7.0,a\n8.0,a\n9.0,b\n", "utf-8"),
        ("id,entity,source\n007,a,shop.csv\n008,a,Shop\n009,b,\n", "utf-8"),
        ("id,entity,source\n007,a,web\n008,a,till\n009,b,web\n", "utf-8"),
    ],
)
def test_ground_truth_accepts_spreadsheet_formats(shop, write_source, text, encoding):
    score = shop.quality.score(write_source("key.csv", text, encoding))
    assert (score.record_count, score.f1, score.false_negative_pairs) == (3, 1, 0)


def test_partial_ground_truth_scores_labelled_records(shop, write_source):
    score = shop.quality.score(write_source("key.csv", "id,entity\n007,a\n008,\n009,a\n555,a\n"))
    assert (score.record_count, score.recall) == (2, 0)
    assert "1 row whose id" in score.notes[0]
    assert "no answer for 1 record" in score.notes[1]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("id,cluster\n007,a\n", "no column “entity”"),
        ("id,entity\n007,\n", "gives no answers"),
        ("id,entity\nx,a\ny,a\n", "No id in key.csv"),
        ("id,entity\n007,a\n008,a\n007,b\n", "lines 2 and 4"),
    ],
)
def test_invalid_ground_truth_is_rejected(shop, write_source, text, message):
    with pytest.raises(SourceError, match=message):
        shop.quality.score(write_source("key.csv", text))


def test_ambiguous_id_requires_source_column(shop, write_source):
    shop.load(write_source("club.csv", "id,name,email\n009,Ida Strand,ida@example.org\n"), key="id")
    shop.resolve()
    with pytest.raises(SourceError, match=r"line 2.*club and shop"):
        shop.quality.score(write_source("key.csv", "id,entity\n009,a\n"))
    score = shop.quality.score(
        write_source("key.csv", "source,id,entity\nshop,009,a\nclub,009,a\n")
    )
    assert (score.record_count, score.false_negative_pairs) == (2, 1)
