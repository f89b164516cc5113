"""`erdesk cases`, `second-looks`, `case`, `pin`, `search`, `why` and `bulk`: review cases."""

import argparse

lazy import pyarrow as pa

from erdesk.cli.context import (
    Subparsers,
    add_command,
    open_workspace,
    open_workspace_for_decisions,
    print_recorded,
)
from erdesk.cli.options import (
    RECORD_HELP,
    VERDICTS,
    add_effective_option,
    add_limit_option,
    add_note_option,
    add_paging_options,
    add_verdict_options,
    parse_non_negative_int,
)
from erdesk.cli.output import print_json, print_table
from erdesk.cli.serialisation import to_dict
from erdesk.errors import DecisionError
lazy from erdesk.common.formatting import format_count, format_quoted_list
lazy from erdesk.common.labels import format_record_label
lazy from erdesk.review.cases.comparison_rows import build_field_rows
lazy from erdesk.review.cases.explanations import (
    build_waterfall_steps,
    format_case_note,
    format_hidden_count,
    format_link_note,
    format_link_probability,
    format_weight,
)
lazy from erdesk.review.cases.links import format_probability
lazy from erdesk.review.learning import format_count_range, format_stopping_advice
lazy from erdesk.review.service import ReviewService
lazy from erdesk.review.views import (
    VERDICT_BY_SUGGESTION,
    CaseFilter,
    CaseRow,
    CaseView,
    LinkView,
    format_record_letter,
)


def add_commands(commands: Subparsers) -> None:
    parser = add_command(
        commands, "cases", _run_cases, "list the cases to review", supports_json=True
    )
    add_filter_options(parser)
    parser.add_argument(
        "--sort",
        default="priority",
        help="priority (the default), likeliest, unlikeliest, largest, smallest or pattern",
    )
    add_paging_options(parser)
    summary = "list the verdicts that are inconsistent with the others"
    add_command(commands, "second-looks", _run_second_looks, summary, supports_json=True)
    parser = add_command(
        commands, "case", _run_case, "show a case's records and evidence", supports_json=True
    )
    parser.add_argument(
        "case", nargs="?", metavar="CASE", help="by default, the first in the queue"
    )
    summary = "list or change the columns that every case shows first"
    parser = add_command(commands, "pin", _run_pin, summary, supports_json=True)
    parser.add_argument("columns", nargs="*", metavar="COLUMN", help="a header of any source")
    parser.add_argument("--remove", action="store_true", help="unpin these columns")
    parser = add_command(
        commands, "search", _run_search, "find records by any of their cells", supports_json=True
    )
    parser.add_argument(
        "words", nargs="+", metavar="WORD", help="words that the record must contain"
    )
    add_limit_option(parser)
    parser = add_command(
        commands,
        "why",
        _run_why,
        "explain why two records were merged, or were not",
        supports_json=True,
    )
    parser.add_argument("records", nargs=2, metavar="RECORD", help=RECORD_HELP)
    parser = add_command(commands, "bulk", _run_bulk, "decide every case that matches a filter")
    parser.add_argument(
        "verdict",
        choices=(*VERDICTS, "suggested"),
        help="“suggested” gives each case its own suggestion",
    )
    add_filter_options(parser)
    add_note_option(parser)
    add_effective_option(parser)
    parser.add_argument("--relationship", metavar="TYPE", help="for the verdict related")
    parser.add_argument(
        "--skip-conflicts",
        action="store_true",
        help="leave open the cases that would contradict another decision",
    )
    parser.add_argument("--yes", action="store_true", help="decide; without it, show a sample")
    add_verdict_options(parser)


def add_filter_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--state",
        default="open",
        choices=("open", "insufficient", "any"),
        help="cases in this state (default: open)",
    )
    parser.add_argument(
        "--reason", default="", help="cases with this label in the Why column of `erdesk cases`"
    )
    parser.add_argument("--source", default="", help="cases with a record from this source")
    parser.add_argument(
        "--suggestion",
        default="",
        choices=(*VERDICTS, "same", "separate"),
        help="cases for which erdesk suggests this; same means keep, and separate means split",
    )
    parser.add_argument(
        "--opinion", default="", choices=VERDICTS, help="cases for which a language model says this"
    )
    pattern_group = parser.add_mutually_exclusive_group()
    pattern_group.add_argument("--pattern", help="an id or a name from `erdesk patterns`")
    pattern_group.add_argument("--like", metavar="CASE", help="cases with this one's pattern")
    mark_group = parser.add_mutually_exclusive_group()
    for mark, summary in (
        ("new", "cases that are new since the last run"),
        ("sent", "cases that were sent out in a pack"),
        ("unsent", "cases that were not sent out in a pack"),
    ):
        mark_group.add_argument(
            f"--{mark}", dest="mark", action="store_const", const=mark, default="", help=summary
        )
    parser.add_argument("--text", default="", help="cases with a record that contains these words")
    parser.add_argument(
        "--smallest",
        type=parse_non_negative_int,
        default=0,
        metavar="RECORDS",
        help="cases with at least this many records",
    )
    parser.add_argument(
        "--largest",
        type=parse_non_negative_int,
        default=0,
        metavar="RECORDS",
        help="cases with at most this many records",
    )


def build_case_filter(review: ReviewService, args: argparse.Namespace) -> CaseFilter:
    """Return the filter that the options of `add_filter_options` describe."""
    pattern_id = review.case(args.like).pattern if args.like else ""
    if args.pattern is not None:
        pattern_id = review.find_pattern(args.pattern, args.state).id
    suggestion_by_verdict = {kind: name for name, kind in VERDICT_BY_SUGGESTION.items()}
    return CaseFilter(
        state=args.state,
        reason=args.reason,
        source=args.source,
        suggestion=suggestion_by_verdict.get(args.suggestion, args.suggestion),
        opinion=args.opinion,
        text=args.text,
        smallest=args.smallest,
        largest=args.largest,
        pattern=pattern_id,
        sort=vars(args).get("sort", CaseFilter.sort),
        mark=args.mark,
    )


def list_filtered_case_ids(review: ReviewService, args: argparse.Namespace) -> pa.Array:
    """Return the ids of the cases that match the options of `add_filter_options`."""
    return review.list_case_ids(build_case_filter(review, args))


def _run_cases(args: argparse.Namespace) -> None:
    with open_workspace(args) as workspace:
        review = workspace.review
        case_ids = list_filtered_case_ids(review, args)
        rows = review.get_case_rows(case_ids.slice(args.offset, args.limit).to_pylist())
        estimate, second_looks = workspace.estimate_errors(), workspace.find_second_looks()
    if args.json:
        print_json({"total": len(case_ids), "cases": rows, "estimate": estimate})
        return
    _print_case_rows(rows, f"{len(rows):,} of {len(case_ids):,} cases")
    print(
        f"Estimated to remain: {format_count_range(estimate.wrong_merges)} wrong merges, "
        f"{format_count_range(estimate.missed_duplicates)} missed duplicates. "
        f"{format_stopping_advice(estimate)}".strip()
    )
    if second_looks:
        print(f"Look again at {format_count(len(second_looks), 'answer')}: `erdesk second-looks`.")


def _run_second_looks(args: argparse.Namespace) -> None:
    with open_workspace(args) as workspace:
        rows = workspace.review.list_second_looks()
    if args.json:
        print_json(rows)
    elif rows:
        cells = (
            (
                row.decision_id,
                f"{format_record_label(row.left_ref)} {format_record_label(row.right_ref)}",
                row.title,
                row.answer_label,
                format_probability(row.probability),
            )
            for row in rows
        )
        print_table(("Decision", "Records", "About", "Answered", "Match probability"), cells)
        print("`erdesk why` explains two records, and `erdesk undo` reverses a decision.")
    else:
        print("No answer contradicts the others.")


def _print_case_rows(rows: list[CaseRow], title: str) -> None:
    cells = (
        (
            row.case_id,
            row.title,
            row.size,
            row.reasons,
            VERDICT_BY_SUGGESTION[row.suggestion],
            row.format_marks(),
        )
        for row in rows
    )
    print_table(("Case", "About", "Records", "Why", "Suggested", ""), cells, title)


def _run_case(args: argparse.Namespace) -> None:
    with open_workspace(args) as workspace:
        review = workspace.review
        if not (case_ids := [args.case] if args.case else review.list_case_ids()[:1].to_pylist()):
            raise DecisionError("No case is open.")
        case = review.case(case_ids[0])
    if args.json:
        print_json(case)
        return
    _print_records(case)
    if link := case.cluster_link or next(iter(case.links), None):
        _print_link(link, case.match_threshold, format_case_note(case, link))
    for decision in case.previous_decisions:
        print("Earlier:", decision.format_summary())


def _print_records(case: CaseView) -> None:
    records = case.records
    rows = [
        ["Record", *(format_record_label(record.ref) for record in records), ""],
        ["Source and key", *(f"{record.source}:{record.key}" for record in records), ""],
        *(
            [
                row.label,
                *(row.cells[record.ref].text for record in records),
                case.golden_record.get(row.field, ""),
            ]
            for row in build_field_rows(case)
        ),
    ]
    headers = [
        f"{format_record_letter(index)} (part {record.part})"
        for index, record in enumerate(records)
    ]
    hidden_note = f" ({format_hidden_count(case)})" * bool(case.hidden_count)
    title = f"{case.case_id}: {case.question} {case.sentence}{hidden_note}"
    print_table(["", *headers, "If merged"], rows, title)


def _print_link(link: LinkView, match_threshold: float, note: str) -> None:
    cells = (
        (step.label, step.detail, format_weight(step.weight))
        for step in build_waterfall_steps(link, match_threshold)
    )
    title = f"A match is {format_link_probability(link)}. {note}".strip()
    print_table(("Comparison", "Values", "Match weight"), cells, title)


def _run_pin(args: argparse.Namespace) -> None:
    with open_workspace(args) as workspace:
        pins = workspace.review.pins
        if args.remove:
            pins.unpin(args.columns)
        elif args.columns:
            pins.set_pinned([*pins.list_pinned(), *args.columns])
        pinned = pins.list_pinned()
    if args.json:
        print_json(pinned)
    else:
        print(f"Pinned: {format_quoted_list(pinned)}." if pinned else "No column is pinned.")


def _run_search(args: argparse.Namespace) -> None:
    with open_workspace(args) as workspace:
        hits = workspace.review.search(" ".join(args.words), args.limit)
    if args.json:
        print_json([to_dict(hit) | {"record": format_record_label(hit.ref)} for hit in hits])
    elif hits:
        print_table(
            ("Record", "Source and key", "Name", "Details", "Entity", "Members"),
            (
                (
                    format_record_label(hit.ref),
                    f"{hit.source}:{hit.key}",
                    hit.title,
                    hit.details,
                    hit.entity_id,
                    hit.entity_size,
                )
                for hit in hits
            ),
        )
    else:
        print("No record contains all of those words.")


def _run_why(args: argparse.Namespace) -> None:
    with open_workspace(args) as workspace:
        left_ref, right_ref = map(workspace.review.find_ref, args.records)
        link = workspace.review.why(left_ref, right_ref)
        non_match_reason = workspace.quality.explain_non_match(left_ref, right_ref)
        match_threshold = workspace.resolver.result.scorer.thresholds.match
    if args.json:
        print_json(to_dict(link) | {"why_apart": non_match_reason})
    else:
        print(
            f"They are different entities. {non_match_reason}."
            if non_match_reason
            else "They are one entity."
        )
        note = format_link_note(link, match_threshold, is_same_entity=not non_match_reason)
        _print_link(link, match_threshold, note)


def _run_bulk(args: argparse.Namespace) -> None:
    with open_workspace_for_decisions(args) as workspace:
        review = workspace.review
        if not (case_ids := list_filtered_case_ids(review, args).to_pylist()):
            raise DecisionError("No case matches that filter.")
        if not args.yes:
            _print_case_rows(
                review.sample_cases(case_ids),
                f"A random sample of {format_count(len(case_ids), 'case')}",
            )
            print("Nothing was decided. Add --yes to decide them all.")
            return
        if args.skip_conflicts:
            case_count = len(case_ids)
            case_ids = workspace.decisions.list_consistent_cases(case_ids, args.verdict) or case_ids
            if skipped_count := case_count - len(case_ids):
                print(f"Skipping {format_count(skipped_count, 'conflicting case')}.")
        batch = workspace.decisions.decide_cases(
            case_ids,
            args.verdict,
            note=args.note,
            relationship=args.relationship,
            effective=args.effective,
            supersede=args.supersede,
        )
    print_recorded(batch, format_count(len(case_ids), "verdict"))
