import re
from collections import Counter

import pytest
from erdesk.sample_data import SAMPLES
from erdesk.sample_data.makers import datasets

from benchmarks.generate import generate_dataset
from erdesk import Workspace


@pytest.mark.parametrize("name", SAMPLES)
def test_generator_reproduces_bundled_sample(name, tmp_path, read_export):
    sample = SAMPLES[name]
    generated_paths = datasets.write_sample(sample, tmp_path / name)
    assert [path.name for path in generated_paths] == [path.name for path in sample.files]
    for path in *sample.files, sample.answer_key:
        assert (tmp_path / name / path.name).read_text("utf-8") == path.read_text("utf-8")
    ids = [row["id"] for path in sample.files for row in read_export(path)]
    assert sorted(ids) == sorted({row["id"] for row in read_export(sample.answer_key)})


@pytest.mark.parametrize("name", SAMPLES)
def test_samples_use_only_reserved_domains_and_phones(name):
    text = "".join(path.read_text("utf-8") for path in SAMPLES[name].files).lower()
    domains = set(re.findall(r"\w@([\w.]+\.\w+)", text))
    assert all(
        re.fullmatch(r"example\.(com|net|org)|\w+\.example", domain) for domain in domains
    ), domains
    assert set(re.findall(r"\b\d{3}\)?[ -](\d{3}[ -]\d\d)\d\d\b", text)) <= {
        "555-01",
        "555 01",
        "000-00",
    }


def test_output_depends_on_seed_but_not_batch_size(tmp_path, monkeypatch):
    def generate_bytes(name, seed):
        return [
            path.read_bytes() for path in generate_dataset("listings", 300, tmp_path / name, seed)
        ]

    unbatched_bytes = generate_bytes("whole", 1)
    monkeypatch.setattr(datasets, "BATCH_SIZE", 70)
    assert generate_bytes("batched", 1) == unbatched_bytes != generate_bytes("other", 2)


@pytest.mark.parametrize(
    ("preset", "skew", "column", "min_fraction"),
    [
        ("people", "namesakes", "last_name", 0.4),
        ("businesses", "one-phone", "phone", 0.15),
        ("creators", "identical", "handle", 0.5),
    ],
)
def test_skew_makes_one_value_frequent(preset, skew, column, min_fraction, tmp_path, read_export):
    rows = read_export(generate_dataset(preset, 600, tmp_path, skew=skew)[0])
    assert max(Counter(row[column] for row in rows if row[column]).values()) >= min_fraction * len(
        rows
    )


def test_wide_chain_and_decision_skews_have_expected_sizes(tmp_path, read_export):
    assert (
        len(read_export(generate_dataset("people", 20, tmp_path / "wide", skew="wide")[0])[0])
        == 300
    )
    generate_dataset("businesses", 600, tmp_path / "chain", skew="chain")
    key = read_export(tmp_path / "chain" / "truth.csv")
    assert len({row["entity"] for row in key if row["brand"] == "0"}) == 150
    generate_dataset("people", 300, tmp_path / "decided", skew="decisions")
    with Workspace(tmp_path / "decided" / "workspace") as workspace:
        assert workspace.decisions.count_verdicts() == 30


@pytest.mark.parametrize("name", ["customers", "businesses", "creators", "listings"])
def test_demo_merges_records_and_leaves_review_cases(name, run_cli, read_export, tmp_path):
    export_options = "--only", "lookup", "--only", "review"
    run_cli("demo", name, "-w", tmp_path / "work", "--out", tmp_path / "out", *export_options)
    truth = {row["id"]: row["entity"] for row in read_export(SAMPLES[name].answer_key)}
    predicted = {
        row["record_key"]: row["entity_id"] for row in read_export(tmp_path / "out" / "lookup.csv")
    }
    assert predicted.keys() == truth.keys()
    fragment_count = len({(truth[key], predicted[key]) for key in truth})
    assert len(set(truth.values())) < fragment_count < 0.75 * len(truth)
    assert len({row["case_id"] for row in read_export(tmp_path / "out" / "review.csv")}) >= 40


def test_headless_demo_exports_and_reuses_workspace(run_cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("erdesk.demo.user_data_path", lambda *_: tmp_path / "data")
    assert "1,600 records" in run_cli("demo", "--only", "cleaned").out
    assert (tmp_path / "erdesk-demo" / "customers" / "cleaned.csv").is_file()
    assert "Run 1:" in run_cli("demo", "--only", "lookup").out


def test_demo_rejects_unknown_sample_and_non_empty_workspace(run_cli, workspace, write_source):
    workspace.load(write_source("people.csv", "id,name\n1,Ann Poe\n"))
    assert "Did you mean “creators”?" in run_cli("demo", "creator", ok=False).err
    workspace.close()
    assert "holds other data" in run_cli("demo", "-w", workspace.directory, ok=False).err
