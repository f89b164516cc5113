"""The operations that `wide.py` times."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from source_formats import FORMATS
from stub_model import build_stub_client, start_stub_server
from workbench import Fixtures

from erdesk import Workspace
from erdesk.outputs.export.exporter import VCARD_PRESETS
from erdesk.outputs.export.plan import EXPORT_KINDS
from erdesk.outputs.export.purposes import EXPORT_PURPOSES
from erdesk.quality import Change
from erdesk.recipe.edits import set_caution
from erdesk.standardising import ColumnStandardiser

PROJECTIONS = {"people": "household", "businesses": "brand"}


@dataclass(frozen=True)
class Feature:
    """One operation, as an API call and as a command.

    `build_arguments` returns the arguments after `erdesk`, and creates any files that `call_api`
    needs. `initial_state` names the `Fixtures` workspace to copy; "" means a new one.
    """

    name: str
    call_api: Callable[[Workspace], object]
    build_arguments: Callable[[], list[object]]
    initial_state: str = "resolved"


def iter_load_features(fixtures: Fixtures) -> Iterator[Feature]:
    options = ["--preset", fixtures.preset, "--key", "id"]

    def load_sources(workspace: Workspace, file_format: str = "CSV") -> None:
        workspace.load(*fixtures.get_source_files(file_format), preset=fixtures.preset, key="id")

    for file_format in FORMATS:
        yield Feature(
            f"load {file_format}",
            lambda workspace, file_format=file_format: load_sources(workspace, file_format),
            lambda file_format=file_format: [
                "load",
                *fixtures.get_source_files(file_format),
                *options,
            ],
            "",
        )
    yield Feature(
        "load and resolve",
        lambda workspace: (load_sources(workspace), workspace.resolve()),
        lambda: ["resolve", *fixtures.get_source_files("CSV"), *options],
        "",
    )
    yield Feature("resolve again", lambda workspace: workspace.resolve(), lambda: ["resolve"])
    yield Feature(
        "preview",
        lambda workspace: workspace.sources.preview(fixtures.sources),
        lambda: ["preview", *fixtures.sources],
    )
    yield Feature("sources", lambda workspace: workspace.sources.list(), lambda: ["sources"])
    source = fixtures.sources[-1].stem
    yield Feature(
        "remove a source",
        lambda workspace: workspace.sources.remove(source),
        lambda: ["remove", source],
    )
    yield Feature(
        "edit the recipe",
        lambda workspace: workspace.recipe.update(lambda recipe: set_caution(recipe, 2)),
        lambda: ["recipe", "caution", 2],
    )
    list_path, master_path = fixtures.sources[-1], fixtures.sources[0]
    directory = fixtures.output_directory
    yield Feature(
        "match a list",
        lambda workspace: (
            workspace.match(list_path, master_path, preset=fixtures.preset, key="id"),
            workspace.export(directory, only="matched"),
        ),
        lambda: ["match", list_path, "--against", master_path, "--out", directory, *options],
        "",
    )

    def standardise_column(workspace: Workspace) -> None:
        standardiser = ColumnStandardiser(workspace)
        standardiser.load_file(master_path, fixtures.text_column)
        standardiser.export_files(directory)

    yield Feature(
        "standardise a column",
        standardise_column,
        lambda: ["standardise", master_path, "--column", fixtures.text_column, "--out", directory],
        "",
    )


def iter_export_features(fixtures: Fixtures) -> Iterator[Feature]:
    def build_export_feature(name: str, initial_state: str = "resolved", **options: str) -> Feature:
        arguments = [
            argument
            for key, value in options.items()
            for argument in (f"--{key.replace('_', '-')}", value)
        ]
        return Feature(
            f"export {name}",
            lambda workspace: workspace.export(fixtures.output_directory, **options),
            lambda: ["export", "--out", fixtures.output_directory, *arguments],
            initial_state,
        )

    unavailable = {"employers", "matched", *(["audience"] if fixtures.preset != "people" else [])}
    yield from (
        build_export_feature(kind, only=kind) for kind in EXPORT_KINDS if kind not in unavailable
    )
    yield from (
        build_export_feature(f"the usual files, {kind}", format=kind) for kind in ("csv", "parquet")
    )
    yield from (build_export_feature(purpose, purpose=purpose) for purpose in EXPORT_PURPOSES)
    yield build_export_feature("cleaned, xlsx", only="cleaned", format="xlsx")
    yield build_export_feature("as of run 1", "reviewed", as_of="1")
    if fixtures.preset in VCARD_PRESETS:
        yield build_export_feature("cleaned, vCard", only="cleaned", format="vcf")
    directory = fixtures.output_directory
    yield Feature(
        "export cleaned, standard formats",
        lambda workspace: workspace.export(directory, only="cleaned", standardise=True),
        lambda: ["export", "--out", directory, "--only", "cleaned", "--standardise"],
    )
    yield Feature(
        "preview an export",
        lambda workspace: workspace.outputs.preview_export("cleaned"),
        lambda: ["export", "--only", "cleaned", "--preview"],
    )


def iter_review_features(fixtures: Fixtures) -> Iterator[Feature]:
    examples = fixtures.examples
    yield Feature("cases", lambda workspace: workspace.review.cases(), lambda: ["cases"])
    yield Feature(
        "patterns", lambda workspace: workspace.review.list_patterns(), lambda: ["patterns"]
    )
    yield Feature(
        "summary and filter counts",
        lambda workspace: (
            workspace.review.summarise_queue(),
            workspace.review.count_filter_options(),
            workspace.quality.list_run_problems(),
        ),
        lambda: ["summary"],
    )
    yield Feature(
        "one case",
        lambda workspace: workspace.review.case(examples.case_ids[0]),
        lambda: ["case", examples.case_ids[0]],
    )
    yield Feature(
        "search",
        lambda workspace: workspace.review.search(examples.search_text),
        lambda: ["search", examples.search_text],
    )
    yield Feature(
        "why",
        lambda workspace: workspace.review.why(
            *map(workspace.review.find_ref, examples.record_labels)
        ),
        lambda: ["why", *examples.record_labels],
    )
    yield Feature(
        "second looks",
        lambda workspace: workspace.review.list_second_looks(),
        lambda: ["second-looks"],
        "reviewed",
    )
    yield Feature(
        "pin a column",
        lambda workspace: workspace.review.pins.set_pinned([fixtures.text_column]),
        lambda: ["pin", fixtures.text_column],
    )
    yield Feature(
        "adjudicate 20 cases, with instant replies",
        lambda workspace: workspace.review.opinions.adjudicate(build_stub_client(), limit=20),
        lambda: ["adjudicate", "--server", start_stub_server(), "--model", "stub", "--limit", 20],
    )
    yield Feature(
        "opinions",
        lambda workspace: workspace.review.opinions.list_open(),
        lambda: ["opinions"],
        "adjudicated",
    )


def iter_decision_features(fixtures: Fixtures) -> Iterator[Feature]:
    examples = fixtures.examples
    pack_path = fixtures.output_directory / "cases.erpack"
    table_path = fixtures.output_directory / "table.csv"
    yield Feature(
        "decide every case in bulk",
        lambda workspace: workspace.decisions.decide_cases(
            workspace.review.list_case_ids(), "insufficient"
        ),
        lambda: ["bulk", "insufficient", "--yes"],
    )
    yield Feature(
        "redo a sheet",
        lambda workspace: workspace.decisions.redo("last"),
        lambda: ["redo", "last"],
        "undone",
    )
    yield Feature(
        "history", lambda workspace: workspace.history.list_runs(), lambda: ["history"], "reviewed"
    )
    yield Feature(
        "changes",
        lambda workspace: workspace.history.build_change_table(),
        lambda: ["changes"],
        "reviewed",
    )
    yield Feature(
        "decide one case",
        lambda workspace: workspace.decisions.decide_cases(examples.case_ids[:1], "split"),
        lambda: ["verdict", "split", examples.case_ids[0]],
    )
    yield Feature(
        "decide a sheet",
        lambda workspace: workspace.decisions.import_verdicts(fixtures.sheet_path),
        lambda: ["decide", fixtures.sheet_path],
    )
    yield Feature(
        "undo a sheet",
        lambda workspace: workspace.decisions.undo("last"),
        lambda: ["undo", "last"],
        "reviewed",
    )
    yield Feature(
        "write a pack",
        lambda workspace: workspace.decisions.export_pack(pack_path, examples.case_ids),
        lambda: ["pack", pack_path],
    )
    yield Feature(
        "decide a pack",
        lambda workspace: workspace.decisions.import_verdicts(fixtures.pack_path),
        lambda: ["decide", fixtures.pack_path],
    )
    yield Feature(
        "ledger to a file",
        lambda workspace: workspace.decisions.export_ledger(table_path),
        lambda: ["ledger", "--out", table_path],
        "reviewed",
    )
    yield Feature(
        "pairs to a file",
        lambda workspace: workspace.decisions.export_pairs(table_path),
        lambda: ["pairs", table_path],
        "reviewed",
    )
    yield Feature(
        "timeline",
        lambda workspace: workspace.decisions.timeline(examples.entity_id),
        lambda: ["timeline", examples.entity_id],
        "reviewed",
    )
    yield Feature(
        "backup",
        lambda workspace: workspace.decisions.back_up(fixtures.output_directory / "backup"),
        lambda: ["backup", fixtures.output_directory / "backup"],
        "reviewed",
    )


def iter_entity_features(fixtures: Fixtures) -> Iterator[Feature]:
    entity_id = fixtures.examples.entity_id
    yield Feature(
        "entities",
        lambda workspace: workspace.outputs.entities.listing().page(),
        lambda: ["entities"],
    )
    yield Feature(
        "one entity's provenance",
        lambda workspace: workspace.outputs.entities.entity(entity_id),
        lambda: ["entity", entity_id],
    )
    entity_ids, column = fixtures.examples.entity_ids[-2:], fixtures.examples.golden_column
    yield Feature(
        "merge two entities",
        lambda workspace: workspace.decisions.merge_entities(entity_ids),
        lambda: ["merge", *entity_ids],
    )
    yield Feature(
        "relate two entities",
        lambda workspace: workspace.outputs.entities.add_relationship(
            entity_ids[0], "not_related", entity_ids[1]
        ),
        lambda: ["relate", entity_ids[0], "not_related", entity_ids[1]],
    )
    yield Feature(
        "override a value",
        lambda workspace: workspace.outputs.entities.override(entity_id, column, "x"),
        lambda: ["override", entity_id, column, "--value", "x"],
    )
    yield Feature(
        "survivorship rules",
        lambda workspace: workspace.outputs.rules.list_column_rules(),
        lambda: ["rules"],
    )
    yield Feature(
        "cleaned columns",
        lambda workspace: workspace.outputs.rules.get_cleaned_layout(),
        lambda: ["columns"],
    )
    yield Feature(
        "add a projection",
        lambda workspace: workspace.outputs.rules.add_projection("added", column),
        lambda: ["projections", "added", "--column", column],
    )
    source, record_label = fixtures.sources[0].stem, fixtures.examples.survivor_label
    yield Feature(
        "list a merge plan",
        lambda workspace: workspace.outputs.merge_plan.list_groups(source).read_page(),
        lambda: ["merge-plan", source],
    )
    yield Feature(
        "choose a survivor",
        lambda workspace: workspace.outputs.merge_plan.choose_survivor(
            workspace.review.find_ref(record_label)
        ),
        lambda: ["survivor", record_label],
    )
    if fixtures.preset == "people":
        yield Feature(
            "link employers",
            lambda workspace: workspace.link_employers(fixtures.business_directory),
            lambda: ["employers", "--link", fixtures.business_directory],
            "employed",
        )
    if projection := PROJECTIONS.get(fixtures.preset):
        yield Feature(
            f"projection by {projection}",
            lambda workspace: workspace.outputs.entities.listing(projection).page(),
            lambda: ["entities", "--by", projection],
        )
    if fixtures.preset == "people":
        yield Feature(
            "audience funnel",
            lambda workspace: workspace.outputs.audiences.compute_funnel(),
            lambda: ["audience"],
        )


def iter_quality_features(fixtures: Fixtures) -> Iterator[Feature]:
    search_text, report_path = (
        fixtures.examples.search_text,
        fixtures.output_directory / "report.html",
    )
    diagnostics = {
        "overview": "get_overview",
        "under": "diagnose_under_merging",
        "over": "over_merging",
        "hidden": "diagnose_uncompared_columns",
    }
    for name, method in diagnostics.items():
        yield Feature(
            f"quality {name}",
            lambda workspace, method=method: getattr(workspace.quality, method)(),
            lambda name=name: ["quality", "--only", name],
        )
    yield Feature(
        "look up a value",
        lambda workspace: workspace.quality.look_up_value(search_text),
        lambda: ["quality", f"--value={search_text}"],
    )
    yield Feature(
        "score",
        lambda workspace: workspace.quality.score(fixtures.ground_truth_path),
        lambda: ["score", fixtures.ground_truth_path],
    )
    yield Feature(
        "draw an audit",
        lambda workspace: (
            workspace.quality.audit.draw_sample(),
            workspace.quality.audit.question(),
        ),
        lambda: ["audit", "--draw", 200],
    )
    yield Feature(
        "what if",
        lambda workspace: workspace.quality.what_if.try_out(Change(caution=2)),
        lambda: ["what-if", "--caution", 2],
    )
    yield Feature(
        "what if, with a pattern rule",
        lambda workspace: try_pattern_rule(workspace, fixtures.examples.pattern_name),
        lambda: ["what-if", "--merge-pattern", fixtures.examples.pattern_name],
    )
    yield Feature(
        "apply a fix",
        lambda workspace: workspace.quality.fix(
            workspace.quality.build_must_agree_fix(fixtures.text_column)
        ),
        lambda: ["fix", "--agree", fixtures.text_column],
    )
    yield Feature(
        "compare runs",
        lambda workspace: workspace.quality.runs.compare_runs(1, 2),
        lambda: ["runs", "--compare", 1, 2],
        "reviewed",
    )
    yield Feature(
        "report",
        lambda workspace: workspace.quality.write_report(report_path),
        lambda: ["report", report_path],
    )


def try_pattern_rule(workspace: Workspace, pattern_name: str) -> None:
    what_if, pattern = workspace.quality.what_if, workspace.review.find_pattern(pattern_name)
    what_if.try_out(Change(rules=what_if.derive_rule(pattern, "merge")))


def iter_erasure_features(fixtures: Fixtures) -> Iterator[Feature]:
    entity_ids = fixtures.examples.entity_ids
    report_path = fixtures.output_directory / "report.html"
    yield Feature(
        "subject access",
        lambda workspace: workspace.erasures.write_subject_access(entity_ids[0], report_path),
        lambda: ["subject-access", entity_ids[0], "--out", report_path],
    )
    yield Feature(
        "plan an erasure",
        lambda workspace: workspace.erasures.build_plan(entity_ids),
        lambda: ["erase", *entity_ids, "--dry-run"],
    )
    yield Feature(
        f"erase {len(entity_ids)} entities",
        lambda workspace: workspace.erase(*entity_ids),
        lambda: ["erase", *entity_ids, "--yes"],
    )
    yield Feature(
        "list erasures",
        lambda workspace: workspace.erasures.list_erasures(),
        lambda: ["erasures"],
        "erased",
    )
    source = fixtures.sources[0].stem
    for name, initial_state in (
        ("reload a source", "resolved"),
        ("reload after an erasure", "erased"),
    ):
        yield Feature(
            name,
            lambda workspace: workspace.load(fixtures.get_source_files("CSV")[0], source=source),
            lambda: ["load", fixtures.get_source_files("CSV")[0], "--source", source],
            initial_state,
        )


def iter_features(fixtures: Fixtures) -> Iterator[Feature]:
    for iter_area in (
        iter_load_features,
        iter_export_features,
        iter_review_features,
        iter_decision_features,
        iter_entity_features,
        iter_quality_features,
        iter_erasure_features,
    ):
        yield from iter_area(fixtures)
