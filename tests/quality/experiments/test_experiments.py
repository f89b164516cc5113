import pytest

from erdesk.errors import RecipeError, WorkspaceError
from erdesk.quality import Change, RecipeFix
from erdesk.recipe import edits

CHANGES = {
    "cautious": Change(caution=4),
    "eager": Change(caution=-4),
    "guard": Change(guards={"two_emails": False}),
    "field": Change(fields={"email": False}),
    "weight": Change(weights={"phone": 0.25, "address": 0.25, "email": 0.25}),
}


@pytest.mark.parametrize("name", CHANGES)
def test_simulation_matches_applied_change(request, ground_truth_path, read_export, tmp_path, name):
    # In the excerpt, no pair is just below the match threshold.
    sample = request.getfixturevalue("customers_workspace" if name == "eager" else "sample")
    quality = sample.quality
    ground_truth = sample.quality.answer_key(ground_truth_path)
    for case, verdict in zip(
        sample.review.cases(), ["keep", "split", "insufficient"], strict=False
    ):
        sample.decisions.decide_cases([case.case_id], verdict)
    for record in quality.audit.draw_sample(10, seed=0).records:
        quality.audit.confirm(record)
    recipe = sample.recipe.read()
    entities = quality.get_overview().entity_count

    simulated = quality.what_if.try_out(CHANGES[name], ground_truth)
    assert simulated.merged_count + simulated.split_count > 0
    assert simulated.before.entity_count == entities
    assert (sample.recipe.read(), len(sample.history.list_runs())) == (recipe, 1)

    quality.what_if.apply(CHANGES[name])
    sample.export(tmp_path / "out", only=["audience"])
    overview = quality.get_overview()
    after = simulated.after
    assert (after.entity_count, after.case_count) == (
        overview.entity_count,
        overview.open_case_count,
    )
    assert after.audience_size == len(read_export(tmp_path / "out" / "audience.csv"))
    assert after.key == quality.score(ground_truth).pairwise
    assert after.audit == quality.audit.state().estimate


def test_runs_can_be_listed_compared_and_restored(sample, ground_truth_path, get_entity_ids):
    quality = sample.quality
    ground_truth = sample.quality.answer_key(ground_truth_path)
    initial_entity_ids = get_entity_ids(sample)
    simulated = quality.what_if.try_out(Change(caution=5, fields={"phone": False}), ground_truth)
    quality.what_if.apply(Change(caution=5, fields={"phone": False}))

    later, earlier = quality.runs.build_run_table(ground_truth).rows
    assert later.changes == ("Caution 0 → 5", "Phone switched off")
    assert (earlier.audience_size, later.audience_size) == (
        simulated.before.audience_size,
        simulated.after.audience_size,
    )
    assert (earlier.recall, later.recall) == (
        simulated.before.key.recall,
        simulated.after.key.recall,
    )
    compared = quality.runs.compare_runs(1, 2, ground_truth)
    assert (compared.before, compared.after) == (simulated.before, simulated.after)
    assert (compared.merged_count, compared.split_count) == (
        simulated.merged_count,
        simulated.split_count,
    )

    quality.runs.restore_run(1)
    restored_comparison = quality.runs.compare_runs(1, 3)
    assert (
        restored_comparison.changes,
        restored_comparison.merged_count,
        restored_comparison.split_count,
    ) == ((), 0, 0)
    assert len(set(get_entity_ids(sample).values())) == len(set(initial_entity_ids.values()))


def test_restore_keeps_later_sources_and_decisions(variants, write_source, get_entity_ids):
    quality = variants.quality
    quality.fix(quality.build_must_agree_fix("Finish"))
    variants.load(
        write_source("more.csv", "id,title,brand\nq1,Lumeo Desk Lamp DL-7,Lumeo\n"), key="id"
    )
    variants.resolve()
    parts = [[variants.review.find_ref(f"planted:{record_key}")] for record_key in ("p6", "p7")]
    variants.decisions.decide("split", parts)
    quality.runs.restore_run(1)

    entity_ids = get_entity_ids(variants)
    assert entity_ids["p1"] == entity_ids["p3"]
    assert entity_ids["p4"] == entity_ids["q1"]
    assert entity_ids["p6"] != entity_ids["p7"]
    restored, added, fixed, _ = (row.changes for row in quality.runs.build_run_table().rows)
    assert "Finish must agree" in fixed
    assert "Added more" in added
    assert {"planted: “Finish” unmapped", "1 decision"} <= set(restored)


def test_simulation_rejects_stale_result(variants):
    variants.recipe.update(lambda recipe: edits.block_value(recipe, "brand", "Lumeo"))
    with pytest.raises(RecipeError, match="Resolve first"):
        variants.quality.what_if.try_out(Change(caution=1))
    variants.quality.fix(RecipeFix("allow", "brand", "Lumeo"))
    assert variants.quality.what_if.try_out(Change(caution=1)).changes == ("Caution 0 → 1",)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (Change(caution=1000), "caution"),
        (Change(caution=float("nan")), "caution"),
        (Change(guards={"nonsense": False}), "nonsense"),
        (Change(fields={"email": False}), "email"),
        (Change(weights={"title": -1}), "title"),
    ],
)
def test_invalid_change_is_rejected_by_name(variants, change, message):
    for operation in variants.quality.what_if.try_out, variants.quality.what_if.apply:
        with pytest.raises(RecipeError, match=message):
            operation(change)
    with pytest.raises(WorkspaceError, match="no run 2"):
        variants.quality.runs.compare_runs(1, 2)
