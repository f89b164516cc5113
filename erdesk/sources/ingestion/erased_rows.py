"""Removes the rows and the email addresses of erased entities from a staged load."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import pyarrow as pa

from erdesk.columnar.cells import to_text_array
from erdesk.common.array_types import IntArray
from erdesk.common.formatting import format_count, format_line_numbers, format_list
from erdesk.job import Job
from erdesk.recipe.model import Recipe
from erdesk.sources.ingestion.staged_load import StagedLoad, rewrite_load
from erdesk.sources.load import Load
from erdesk.sources.suppression.fingerprints import read_identities
from erdesk.sources.suppression.quoted_emails import iter_quoted_emails
from erdesk.sources.suppression.suppression_list import REDACTION_MARK, SuppressionList

_EXAMPLE_PREFIX = "such as "
_COMPARED_PREFIX_LENGTH = 20


def drop_erased_rows(
    staged: StagedLoad, suppression_list: SuppressionList, recipe: Recipe, location: str, job: Job
) -> StagedLoad:
    """Return `staged` without the rows that match `suppression_list`, and with notes on them.

    An erased email address in the text of a remaining row is redacted.
    """
    load, rules = staged.load, recipe.get_source_rules(staged.load.source)
    job.report_progress(f"Checking {location} against the erasures", 1)
    keys = to_text_array(load.read_stored_column("key"))
    identities = read_identities(load, load.source, keys, rules, recipe.fields)
    erasure_by_row = suppression_list.find_rows(identities)
    email_columns = rules.columns.get("email", ())
    quotations = list(iter_quoted_emails(load, identities, suppression_list, email_columns))
    if not erasure_by_row and not quotations:
        return staged
    for quoted in quotations:
        erasure_by_row = quoted.erasure_by_own_row | erasure_by_row
    dropped_rows = np.array(sorted(erasure_by_row), np.int64)
    keep_mask = np.ones(load.row_count, np.bool_)
    keep_mask[dropped_rows] = False
    quotations = [quoted for quoted in quotations if keep_mask[quoted.rows].any()]
    changed_rows = np.unique(np.concatenate([dropped_rows, *(item.rows for item in quotations)]))
    notes = list(drop_quoting_notes(load.notes, load.read_cells(changed_rows)))
    if quotations:
        erasure_ids = (erasure_id for quoted in quotations for erasure_id in quoted.erasure_ids)
        rows = changed_rows[keep_mask[changed_rows]]
        notes.append(
            f"{location} has {format_count(len(rows), 'row')} with the email address of someone "
            f"who was erased {_format_rows(load, rows, erasure_ids)}: the address was replaced "
            f"with {REDACTION_MARK}."
        )
    if erasure_by_row:
        erasure_ids = (erasure_by_row[row] for row in dropped_rows.tolist())
        notes.append(
            f"{location} has {format_count(len(dropped_rows), 'row')} of someone who was erased "
            f"{_format_rows(load, dropped_rows, erasure_ids)}: kept out. To load them, lift the "
            "erasure."
        )
    redacted_columns = {
        load.get_stored_name(quoted.column): quoted.redact_cells(
            to_text_array(load.read_column(quoted.column))
        )
        for quoted in quotations
    }
    load = rewrite_load(replace(load, notes=tuple(notes)), job, redacted_columns, keep_mask)
    return replace(staged, load=load, refs=staged.refs[keep_mask], sample=None)


def _format_rows(load: Load, rows: IntArray, erasure_ids: Iterable[str]) -> str:
    lines = format_line_numbers(load.take_rows(rows, ["line"])["line"].to_numpy())
    return f"({lines}; erasure {format_list(list(dict.fromkeys(erasure_ids)))})"


def drop_quoting_notes(notes: Iterable[str], cells: pa.Table) -> tuple[str, ...]:
    """Return the load `notes` that do not give one of `cells` as an example."""
    examples = {
        _EXAMPLE_PREFIX + prefix
        for column in cells.columns
        for cell in column.to_pylist()
        if (prefix := " ".join(cell[:_COMPARED_PREFIX_LENGTH].split()))
    }
    return tuple(note for note in notes if not any(example in note for example in examples))
