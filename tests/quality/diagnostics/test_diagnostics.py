from collections import Counter, defaultdict

import pytest
from erdesk.sample_data import SAMPLES

from erdesk import Workspace
from erdesk.common.labels import parse_record_label
from erdesk.errors import NotResolvedError
from erdesk.quality import Change
from erdesk.quality.report_table import format_percent, get_report_tables


def test_overview_matches_export(sample, read_export, tmp_path):
    sample.export(tmp_path / "out", only=["lookup", "review"])
    lookup = read_export(tmp_path / "out" / "lookup.csv")
    overview = sample.quality.get_overview()
    sizes = Counter(row["entity_id"] for row in lookup)
    ids_by_source = defaultdict(set)
    for row in lookup:
        ids_by_source[row["source"]].add(row["entity_id"])

    assert (overview.record_count, overview.entity_count) == (len(lookup), len(sizes))
    assert overview.merge_rate == pytest.approx(1 - len(sizes) / len(lookup))
    assert overview.open_case_count == len(
        {row["case_id"] for row in read_export(tmp_path / "out" / "review.csv")}
    )
    for row in overview.sources.rows:
        other_source_ids = set().union(
            *(ids for source, ids in ids_by_source.items() if source != row.source)
        )
        assert row.entity_count == len(ids_by_source[row.source])
        assert row.exclusive_entity_count == len(ids_by_source[row.source] - other_source_ids)
    assert len(overview.overlap.rows) == 3
    for row in overview.overlap.rows:
        assert row.entity_count == len(ids_by_source[row.source] & ids_by_source[row.other_source])
    entity_counts_by_size = {row.size: row.entity_count for row in overview.sizes.rows}
    assert entity_counts_by_size["2"] == Counter(sizes.values())[2]
    assert sum(row.record_count for row in overview.sizes.rows) == len(lookup)
    assert overview.review_threshold < overview.match_threshold
    top_bin = overview.score_bins[-1]
    assert top_bin.merged_count > top_bin.unmerged_count
    [email] = (row for row in overview.weights.rows if row.level_label == "same email")
    assert email.odds_description.endswith("times more likely")
    assert not overview.alerts


@pytest.mark.parametrize(
    ("rows", "kind"),
    [
        (["Ida Okoro,ida@example.com", "Lev Marsh,lev@example.org"], "nothing_merged"),
        (["Ida Okoro,ida@example.com"] * 30 + ["Lev Marsh,lev@example.org"], "giant"),
    ],
)
def test_degenerate_result_raises_alert(workspace, write_source, rows, kind):
    workspace.load(write_source("few.csv", "name,email\n" + "\n".join(rows)), preset="people")
    workspace.resolve()
    assert kind in [alert.kind for alert in workspace.quality.get_overview().alerts]


def test_unmatched_source_raises_alert(resolve_csv):
    rows = (f"p{index},{index * 7919}@nowhere.example\n" for index in range(1, 30))
    [alert] = resolve_csv("id,email\n" + "".join(rows)).quality.get_overview().alerts
    assert alert.kind == "lone_source"
    assert "planted" in alert.message


def test_split_identifiers_are_counted_and_explained(customers_workspace):
    result = customers_workspace.resolver.result
    entities = defaultdict(set)
    for field, part in result.frame.identifier_parts.items():
        for codes in result.frame.get_column(part).codes:
            for entity, code in zip(result.get_entity_indices(), codes, strict=True):
                entities[field, code].add(entity)
    expected_count = sum(
        len(entity_indices) > 1 for (_, code), entity_indices in entities.items() if code >= 0
    )
    finding = customers_workspace.quality.diagnose_under_merging(limit=1000).split_identifiers
    assert finding.total == len(finding.rows) == expected_count
    assert any(row.reason.startswith("Different first names") for row in finding.rows)
    assert any("filtered" in row.reason for row in finding.rows)


def test_split_verdict_is_reported_as_reason(sample):
    before = sample.quality.diagnose_under_merging(limit=1000).split_identifiers.rows
    row = next(row for row in before if row.drill_down.case_id and row.entity_count == 2)
    assert row.reason.endswith("(in review)")
    sample.decisions.decide_cases([row.drill_down.case_id], "split")
    after = sample.quality.diagnose_under_merging(limit=1000).split_identifiers.rows
    [updated_row] = (candidate for candidate in after if candidate.value == row.value)
    assert updated_row.reason == "A reviewer split them"


def test_lookup_normalises_query(placeholder):
    finding = placeholder.quality.look_up_value("+1 (212) 867 5309")
    assert [row.value for row in finding.values.rows] == ["2128675309"]
    assert sorted(row.key for row in finding.records.rows) == ["p0", "p1", "p2", "p3"]
    assert "same phone" in finding.links.rows[0].evidence
    assert placeholder.quality.look_up_value("867530").records.total == 4
    assert placeholder.quality.look_up_value("ida  OKORO").records.rows[0].key == "p2"
    for query in "", " ", "'; drop table links; --", "%", "\\":
        assert not placeholder.quality.look_up_value(query).records.rows


@pytest.mark.parametrize("name", SAMPLES)
def test_drill_down_targets_exist(name, tmp_path, copy_sample_workspace):
    with Workspace(copy_sample_workspace(name, tmp_path / name)) as workspace:
        quality, result = workspace.quality, workspace.resolver.result
        cases = workspace.review.list_case_ids().to_pylist()
        ids = result.read_members()["entity_id"]
        findings = [
            quality.diagnose_under_merging(20),
            quality.over_merging(20),
            quality.diagnose_uncompared_columns(),
            quality.score(SAMPLES[name].answer_key, 20),
            quality.what_if.try_out(Change(caution=3), limit=20),
        ]
    rows = [
        row for finding in findings for table in get_report_tables(finding) for row in table.rows
    ]
    targets = [row.drill_down for row in rows if getattr(row, "drill_down", None)]
    assert len(targets) > 20
    for target in targets:
        record_indices = result.record_set.find_indices(
            [parse_record_label(record) for record in target.records]
        )
        assert record_indices.min() >= 0
        assert target.case_id in (None, *cases)
        assert target.entity_id is None or set(ids.take(record_indices).to_pylist()) == {
            target.entity_id
        }


@pytest.mark.parametrize("text", ["id,name,email\n1,Una Marsh,\n", "id,name,email\n1,,\n2,,\n"])
def test_nearly_empty_source_is_supported(workspace, write_source, tmp_path, text):
    workspace.load(write_source("tiny.csv", text), preset="people")
    workspace.resolve()
    quality = workspace.quality
    quality.audit.draw_sample()
    quality.audit.confirm(quality.audit.question().record)
    quality.write_report(tmp_path / "report.html")
    assert quality.what_if.try_out(Change(caution=-6)).merged_count == 0
    assert quality.get_overview().merge_rate == 0


def test_overview_requires_a_run(tmp_path):
    with Workspace(tmp_path / "new") as workspace, pytest.raises(NotResolvedError):
        workspace.quality.get_overview()


def test_percentage_is_never_rounded_to_0_or_100():
    fractions = 0, 0.00001, 0.5, 0.99999, 1
    assert list(map(format_percent, fractions)) == ["0.0%", "<0.1%", "50.0%", ">99.9%", "100.0%"]


@pytest.mark.parametrize("cell", ["12 Harbor Avenue", "Oolong", "noemail@example.com"])
def test_lookup_falls_back_to_full_text_search(workspace, write_source, cell):
    rows = (
        "a,Lorna Beckwith,12 Harbor Avenue,noemail@example.com,Oolong\n"
        "b,Ida Strand,9 Mill Road,ida@strand.example,Assam\n"
    )
    workspace.load(
        write_source("few.csv", "id,name,street,email,tea\n" + rows), preset="people", key="id"
    )
    workspace.resolve()
    assert [row.key for row in workspace.quality.look_up_value(cell).records.rows] == ["a"]


def test_record_without_a_name_is_displayed_by_its_email(workspace, write_source):
    csv_text = "id,name,email\na,,lorna@beckwith.example\nb,Ida Strand,ida@strand.example\n"
    workspace.load(write_source("people.csv", csv_text), preset="people", key="id")
    workspace.resolve()
    [row] = workspace.quality.look_up_value("lorna@beckwith.example").records.rows
    assert row.name == "lorna@beckwith.example"
