"""Options and argument types that several commands share."""

import argparse
from datetime import date

VERDICTS = "keep", "split", "related", "insufficient"
RECORD_HELP = "a record's label, or SOURCE:KEY"
_MAX_COUNT = 2**31 - 1  # Exceeds any row count, and fits the integer types of Arrow and DuckDB.


def parse_non_negative_int(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"“{text}” is not a whole number, zero or more")
    return min(int(text), _MAX_COUNT)


def parse_iso_date(text: str) -> date:
    try:
        return date.fromisoformat(text)
    except ValueError:
        raise argparse.ArgumentTypeError(f"“{text}” is not a date such as 2027-01-31") from None


def add_limit_option(parser: argparse.ArgumentParser, default: int = 20) -> None:
    """Add `--limit`, for which 0 means unlimited."""

    def parse_limit(text: str) -> int:
        return parse_non_negative_int(text) or _MAX_COUNT

    help_text = f"at most N (default: {default}); 0 for all"
    parser.add_argument("--limit", type=parse_limit, default=default, metavar="N", help=help_text)


def add_paging_options(parser: argparse.ArgumentParser) -> None:
    add_limit_option(parser)
    parser.add_argument(
        "--offset", type=parse_non_negative_int, default=0, metavar="N", help="rows to skip"
    )


def add_reviewer_option(parser: argparse.ArgumentParser) -> None:
    """Add `--reviewer`, which `open_workspace` applies to the ledger."""
    parser.add_argument("--reviewer", metavar="NAME", help="who decided; by default, your login")


def add_note_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--note", default="", help="saved with the decision")


def add_effective_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--effective",
        type=parse_iso_date,
        metavar="DATE",
        help="the date from which this is true",
    )


def add_verdict_options(parser: argparse.ArgumentParser) -> None:
    add_reviewer_option(parser)
    parser.add_argument(
        "--supersede",
        action="store_true",
        help="replace earlier decisions that conflict with this one",
    )
