"""The golden record that a case would have if merged, and the values that a reviewer can choose."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache

import numpy as np
import pyarrow as pa

from erdesk.common.groups import ContiguousGroups
from erdesk.outputs.golden.builder import CONSENT_AFFECTED_FIELDS, GoldenRecordBuilder
from erdesk.outputs.golden.schema import AGGREGATE_RULES, GoldenSchema, OutputColumn
from erdesk.recipe.column_mapping import ArrowColumnReader
from erdesk.recipe.consent.columns import read_consent_column
from erdesk.review.cases.record_values import (
    COLUMN_PREFIX,
    get_display_field,
    merge_display_fields,
)
from erdesk.review.views import CaseView

# These describe the value of the key, so they must come from the same record.
_DEPENDENT_FIELDS = {
    "address": ("latitude", "longitude"),
    "handle": ("platform",),
    "name": ("name_prefix",),
}


def find_output_columns(schema: GoldenSchema, display_field: str) -> list[OutputColumn]:
    """Return the output columns that hold the value of `display_field`."""
    if display_field.startswith(COLUMN_PREFIX):
        header = display_field.removeprefix(COLUMN_PREFIX).casefold()
        return [
            column
            for name, column in schema.output_columns.items()
            if not column.field and name.casefold() == header
        ][:1]
    return [
        schema.output_columns[name]
        for field, name in schema.map_fields_to_columns().items()
        if get_display_field(field) == display_field
        or field in _DEPENDENT_FIELDS.get(display_field, ())
    ]


def explain_unchoosable(columns: Sequence[OutputColumn]) -> str:
    """Return why a reviewer cannot choose the value of `columns`, or "" if they can."""
    if not columns:
        return "it is not a column of the cleaned records"
    if any(_may_state_consent(column.name, column.field) for column in columns):
        return "it can hold consent or an opt-out, which follows the latest statement"
    if any(column.field == "updated_at" for column in columns):
        return "it dates the records"
    if any(column.rule in AGGREGATE_RULES for column in columns):
        return "its rule combines the values of all records"
    return ""


@lru_cache(1024)
def _may_state_consent(name: str, field: str | None) -> bool:
    """Judge by the header alone, because a later load can add a refusal to the column."""
    table = ArrowColumnReader(pa.table({name: pa.array([], pa.string())}))
    return field in CONSENT_AFFECTED_FIELDS or bool(
        read_consent_column(table, name, field, is_confirmed=False)
    )


def iter_golden_previews(
    builder: GoldenRecordBuilder, views: Sequence[CaseView], member_indices: Sequence[list[int]]
) -> Iterator[CaseView]:
    """Yield `views` with the golden record of their `member_indices`, without consent fields."""
    schema = builder.schema
    fields = dict.fromkeys(field for view in views for field in view.field_labels)
    columns_by_field = {field: find_output_columns(schema, field) for field in fields}
    choosable_fields = {
        field for field in fields if not explain_unchoosable(columns_by_field[field])
    }
    names_by_field = schema.map_fields_to_columns() | {
        field: columns[0].name
        for field, columns in columns_by_field.items()
        if field.startswith(COLUMN_PREFIX) and columns
    }
    names_by_field = {
        field: name
        for field, name in names_by_field.items()
        if field not in CONSENT_AFFECTED_FIELDS
    }
    candidates = builder.gather_candidates(
        np.concatenate([sorted(indices) for indices in member_indices]),
        ContiguousGroups(np.array([len(indices) for indices in member_indices])),
    )
    survivors = builder.build_columns(candidates, list(names_by_field.values()))
    values = {field: survivors[name].values.to_pylist() for field, name in names_by_field.items()}
    for index, view in enumerate(views):
        if len(view.records) < 2:
            yield view
            continue
        texts = merge_display_fields({field: cells[index] or "" for field, cells in values.items()})
        yield replace(
            view,
            golden_record={field: texts[field] for field in view.field_labels if field in texts},
            choosable_fields=tuple(filter(choosable_fields.__contains__, view.field_labels)),
        )
