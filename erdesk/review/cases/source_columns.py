"""Adds pinned columns, and unmapped columns that bear on a case, to the fields of its view."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

from erdesk.review.cases.column_profiles import ColumnProfile
from erdesk.review.cases.record_values import COLUMN_PREFIX
from erdesk.review.views import CaseView, RecordView

_MAX_DECIDING_COLUMNS = 4
_MIN_LEARNED_WEIGHT = 0.5


def add_source_columns(
    view: CaseView, pinned_fields: Iterable[str], profiles: Mapping[str, ColumnProfile]
) -> CaseView:
    """Return `view` with a display field for each pinned or deciding source column."""
    pinned_fields = tuple(pinned_fields)
    headers = [
        *(field.removeprefix(COLUMN_PREFIX) for field in pinned_fields if _is_column(field)),
        *_find_deciding_headers(view, profiles),
    ]
    # Sources may spell a header in different cases. The first spelling wins.
    spellings = {header.casefold(): header for header in reversed(headers)}
    labels = {COLUMN_PREFIX + spellings[key]: spellings[key] for key in map(str.casefold, headers)}
    has_columns = labels or any(map(_is_column, view.field_labels))
    if not has_columns and pinned_fields == view.pinned_fields:
        return view
    return replace(
        view,
        field_labels=_drop_columns(view.field_labels) | labels,
        records=tuple(_add_values(record, labels) for record in view.records),
        pinned_fields=pinned_fields,
    )


def _is_column(field: str) -> bool:
    return field.startswith(COLUMN_PREFIX)


def _drop_columns(texts_by_field: Mapping[str, str]) -> dict[str, str]:
    return {field: text for field, text in texts_by_field.items() if not _is_column(field)}


def _get_filled_cells(record: RecordView) -> dict[str, str]:
    """Return the non-blank cells of `record`, by folded header."""
    return {
        header.casefold(): cell.strip()
        for header, cell in record.cells.items()
        if cell and cell.strip()
    }


def _add_values(record: RecordView, headers_by_field: Mapping[str, str]) -> RecordView:
    cells = _get_filled_cells(record)
    values = {
        field: cell
        for field, header in headers_by_field.items()
        if (cell := cells.get(header.casefold()))
    }
    folded_values = {field: " ".join(cell.casefold().split()) for field, cell in values.items()}
    return replace(
        record,
        values=_drop_columns(record.values) | values,
        normalised_values=_drop_columns(record.normalised_values) | folded_values,
    )


def _find_deciding_headers(view: CaseView, profiles: Mapping[str, ColumnProfile]) -> list[str]:
    """Return the unmapped headers that the learned model weighed, then other informative ones."""
    if not (view.links and profiles):
        return []
    link = view.cluster_link or view.links[0]
    learned_labels = [
        signal.label
        for signal in link.signals
        if signal.kind == "learned" and abs(signal.weight) >= _MIN_LEARNED_WEIGHT
    ]
    sides = [
        [_get_filled_cells(record) for record in side] for side in _get_sides(view, link.ref_pair)
    ]
    headers = {header.casefold(): header for record in view.records for header in record.cells}
    ranks = {}
    for key, header in headers.items():
        if not (profile := profiles.get(key)):
            continue
        left_values, right_values = (
            {cells[key].casefold() for cells in side if key in cells} for side in sides
        )
        is_learned = any(label.endswith(f"similar {header}") for label in learned_labels)
        agrees = not left_values.isdisjoint(right_values)
        if left_values and right_values and (is_learned or profile.is_informative(agrees=agrees)):
            ranks[header] = not is_learned, not agrees, profile.u_probability
    return sorted(ranks, key=ranks.__getitem__)[:_MAX_DECIDING_COLUMNS]


def _get_sides(view: CaseView, refs: frozenset[int]) -> list[list[RecordView]]:
    """Return the records in the part of each of the two `refs`, or just those two if it is one."""
    ends = [record for record in view.records if record.ref in refs]
    if ends[0].part == ends[1].part:
        return [[end] for end in ends]
    return [[record for record in view.records if record.part == end.part] for end in ends]
