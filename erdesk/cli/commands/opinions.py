"""`erdesk adjudicate` and `opinions`: request, list and accept a language model's opinions."""

import argparse

from erdesk.cli.commands.review import add_filter_options, list_filtered_case_ids
from erdesk.cli.context import (
    Subparsers,
    add_command,
    open_workspace,
    open_workspace_for_decisions,
    print_recorded,
)
from erdesk.cli.options import (
    VERDICTS,
    add_limit_option,
    add_reviewer_option,
    add_verdict_options,
    parse_non_negative_int,
)
from erdesk.cli.output import print_json, print_table, show_progress
from erdesk.errors import ModelServerError
lazy from erdesk.common.formatting import format_count
lazy from erdesk.common.labels import format_record_label
lazy from erdesk.review.opinions.agreement import Agreement
lazy from erdesk.review.opinions.client import ModelClient
lazy from erdesk.review.opinions.store import Opinion
lazy from erdesk.review.views import VERDICT_BY_SUGGESTION, CaseRow
lazy from erdesk.workspace import Workspace


def add_commands(commands: Subparsers) -> None:
    summary = "ask a local language model about the open cases"
    parser = add_command(commands, "adjudicate", _run_adjudicate, summary, supports_json=True)
    parser.add_argument(
        "--server",
        required=True,
        metavar="URL",
        help="an OpenAI-compatible server at a loopback address, such as http://127.0.0.1:8080/v1",
    )
    parser.add_argument(
        "--model", required=True, metavar="NAME", help="the model's name on the server"
    )
    parser.add_argument(
        "--limit",
        type=parse_non_negative_int,
        default=0,
        metavar="N",
        help="the most cases to ask about; by default, all that it has not answered",
    )
    parser.add_argument(
        "--timeout",
        type=parse_non_negative_int,
        metavar="SECONDS",
        help="the timeout for each case (default: 120)",
    )
    add_filter_options(parser)
    add_reviewer_option(parser)

    summary = "list or accept a language model's opinions"
    parser = add_command(commands, "opinions", _run_opinions, summary, supports_json=True)
    parser.add_argument("--verdict", default="", choices=VERDICTS, help="only these opinions")
    parser.add_argument(
        "--model", default="", metavar="NAME", help="by default, each case's newest opinion"
    )
    parser.add_argument(
        "--accept",
        action="store_true",
        help="record every opinion that matches as one bulk decision, whatever --limit is",
    )
    add_limit_option(parser)
    add_verdict_options(parser)


def _run_adjudicate(args: argparse.Namespace) -> None:
    options = {} if args.timeout is None else {"timeout": args.timeout}
    model_client = ModelClient(args.server, args.model, **options)
    with open_workspace(args) as workspace:
        case_ids = list_filtered_case_ids(workspace.review, args).to_pylist()
        with show_progress() as job:
            report = workspace.review.opinions.adjudicate(
                model_client, case_ids, limit=args.limit or None, job=job
            )
        agreements = _measure_agreement(workspace, report.model)
    if args.json:
        print_json(
            {
                "model": report.model,
                "answered": report.answered_count,
                "answered_earlier": report.cached_count,
                "failed": report.failed_count,
                "remaining": report.remaining_count,
                "agreement": list(map(_serialise_agreement, agreements)),
            }
        )
    elif report.answered_count or not report.error:
        print(report.format_summary(), "`erdesk opinions` lists them.")
        _print_agreements(agreements)
    if report.error:
        raise ModelServerError(report.format_error())


def _run_opinions(args: argparse.Namespace) -> None:
    with open_workspace_for_decisions(args) as workspace:
        opinions = workspace.review.opinions.list_open(args.verdict, args.model)
        if args.accept:
            batch = workspace.review.opinions.accept(opinions, supersede=args.supersede)
            if args.json:
                print_json({"batch": batch, "accepted": len(opinions)})
            else:
                print_recorded(batch, format_count(len(opinions), "verdict"))
            return
        listed_opinions = opinions[: args.limit]
        case_rows = workspace.review.get_case_rows([opinion.case_id for opinion in listed_opinions])
        agreements = _measure_agreement(workspace, args.model)
    rows = list(zip(listed_opinions, case_rows, strict=True))
    if args.json:
        print_json(
            {
                "total": len(opinions),
                "opinions": [_serialise_opinion(*row) for row in rows],
                "agreement": list(map(_serialise_agreement, agreements)),
            }
        )
        return
    if rows:
        _print_opinions(rows, len(opinions))
    else:
        print("No open case has such an opinion. `erdesk adjudicate` asks for them.")
    _print_agreements(agreements)


def _measure_agreement(workspace: Workspace, model: str) -> list[Agreement]:
    agreements = workspace.review.opinions.measure_agreement()
    return [agreement for agreement in agreements if model in ("", agreement.model)]


def _print_opinions(rows: list[tuple[Opinion, CaseRow]], total: int) -> None:
    cells = (
        (
            row.case_id,
            row.title,
            VERDICT_BY_SUGGESTION[row.suggestion],
            opinion.model,
            opinion.verdict,
            opinion.reason,
        )
        for opinion, row in rows
    )
    headers = "Case", "About", "erdesk suggests", "Model", "Model's opinion", "Model's reason"
    print_table(headers, cells, f"{len(rows):,} of {format_count(total, 'opinion')}")


def _print_agreements(agreements: list[Agreement]) -> None:
    for agreement in agreements:
        print(agreement.format_summary())


def _serialise_opinion(opinion: Opinion, row: CaseRow) -> dict[str, object]:
    return {
        "case_id": opinion.case_id,
        "title": row.title,
        "suggestion": row.suggestion,
        "model": opinion.model,
        "verdict": opinion.verdict,
        "parts": [list(map(format_record_label, part)) for part in opinion.parts],
        "reason": opinion.reason,
        "time": opinion.time,
    }


def _serialise_agreement(agreement: Agreement) -> dict[str, object]:
    return {
        "model": agreement.model,
        "compared": agreement.compared_count,
        "agreed": agreement.agreed_count,
        "rejected_keeps": agreement.rejected_keep_count,
    }
