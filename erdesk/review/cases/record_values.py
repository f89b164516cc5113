"""Record values for display, in the same fields whatever the columns of each source."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import accumulate, chain, pairwise

import numpy as np
import pyarrow as pa

from erdesk.columnar.encoded_array import EncodedArray
from erdesk.common.arrays import expand_runs, pack_ordered, unpack_high, unpack_low
from erdesk.fields.display import (
    DISPLAY_NAME_FIELDS,
    NAME_PART_FIELDS,
    WHOLE_NAME_FIELDS,
    format_display_name,
    select_display_names,
)
from erdesk.fields.registry import FIELDS
from erdesk.recipe.column_mapping import ArrowColumnReader, read_field_cells
from erdesk.recipe.model import Recipe, SourceRules, get_field_label
from erdesk.review.cases.links import to_sentence_case
from erdesk.review.views import RecordView, SharedValueView
from erdesk.sources.record_index import Record
lazy from erdesk.resolve.result import RunResult

COLUMN_PREFIX = "column:"
"""Precedes the header in the key of a display field that shows one source column."""
# Display fields made of several mapped fields, joined by spaces in a group and commas between.
_COMPOSITE_FIELDS = {
    "name": (NAME_PART_FIELDS,),
    "birth_date": (("birth_year", "birth_month", "birth_day"),),
    "address": (
        ("house_number", "address"),
        ("address_2",),
        ("city",),
        ("region", "postcode"),
        ("country",),
    ),
    "latitude": (("latitude",), ("longitude",)),
}
_COMPOSITE_BY_FIELD = {
    field: composite
    for composite, groups in _COMPOSITE_FIELDS.items()
    for group in groups
    for field in group
}
_LABEL_OVERRIDES = {"name": "Name", "latitude": "Position"}
_HIDDEN_FIELDS = ("consent", "consent_date")
_URL_SCHEME_PATTERN = re.compile(r"^https?://(www\.)?", re.IGNORECASE | re.MULTILINE)
_LOCALITY_FIELDS = ("city", "region", "postcode", "country")
_STREET_PARTS = ("house_number", "direction", "street", "unit")


def get_display_fields(recipe: Recipe) -> dict[str, str]:
    """Return the label of each display field: name fields first, unscored fields last."""
    fields = list(dict.fromkeys(map(get_display_field, recipe.get_mapped_fields())))
    fields = [field for field in fields if field not in _HIDDEN_FIELDS]
    unscored_fields = get_unscored_fields(recipe)
    fields.sort(
        key=lambda field: (
            field not in WHOLE_NAME_FIELDS,
            field in unscored_fields and field != "platform",
        )
    )
    return {field: _get_label(recipe, field) for field in fields}


def _get_label(recipe: Recipe, field: str) -> str:
    """Return the label of `field`, which is its source header if it is exported under that."""
    if field in recipe.outputs.passthrough:
        for rules in recipe.sources.values():
            if headers := rules.columns.get(field):
                return headers[0]
    return _LABEL_OVERRIDES.get(field) or to_sentence_case(get_field_label(field))


def get_display_field(field: str) -> str:
    """Return the field under which `field` is displayed: "name" for "first_name"."""
    return _COMPOSITE_BY_FIELD.get(field, field)


def is_composite_part(field: str) -> bool:
    return field in _COMPOSITE_BY_FIELD


def is_multi_valued(field: str) -> bool:
    return field in FIELDS and FIELDS[field].multi_valued


def get_unscored_fields(recipe: Recipe) -> tuple[str, ...]:
    """Return the mapped fields that contribute no evidence.

    `platform` only qualifies a handle, so different platforms are not a conflict.
    """
    unscored_fields = [
        "platform",
        *(field for field in FIELDS if FIELDS[field].type_name == "none"),
    ]
    return tuple(
        field
        for field in recipe.get_mapped_fields()
        if field in unscored_fields or field in recipe.matching.ignore
    )


def get_raw_values(recipe: Recipe, records: Sequence[Record]) -> dict[int, dict[str, str]]:
    """Return the unnormalised value of each display field, by ref."""
    records_by_schema: dict[tuple[str, ...], list[Record]] = defaultdict(list)
    for record in records:
        records_by_schema[record.source, *record.cells].append(record)
    values_by_ref = {}
    for (source, *_), group in records_by_schema.items():
        rules = recipe.sources.get(source) or SourceRules.model_construct()
        table = ArrowColumnReader(pa.Table.from_pylist([record.cells for record in group]))
        texts_by_field = {
            field: _join_columns(field, read_field_cells(rules, field, table), len(group))
            for field in (*rules.columns, *rules.derive)
        }
        for row_index, record in enumerate(group):
            values_by_ref[record.ref] = merge_display_fields(
                {field: texts[row_index] for field, texts in texts_by_field.items()}
            )
    return values_by_ref


def list_field_values(rules: SourceRules, field: str, cells: Mapping[str, str]) -> list[str]:
    """Return the values of the multi-valued `field` in one record's `cells`, in display order."""
    table = ArrowColumnReader(pa.Table.from_pylist([dict(cells)]))
    columns = read_field_cells(rules, field, table)
    return _join_cells(field, [column[0].as_py() for column in columns]).split("\n")


def _join_columns(field: str, columns: Sequence[pa.ChunkedArray], row_count: int) -> list[str]:
    if len(columns) <= 1:
        return [cell or "" for cell in columns[0].to_pylist()] if columns else [""] * row_count
    rows = zip(*(column.to_pylist() for column in columns), strict=True)
    return [_join_cells(field, cells) for cells in rows]


def _join_cells(field: str, cells: Sequence[str | None]) -> str:
    separator = "\n" if is_multi_valued(field) else " "
    return separator.join(dict.fromkeys(cell.strip() for cell in cells if cell and cell.strip()))


def merge_display_fields(texts: Mapping[str, str]) -> dict[str, str]:
    """Combine the mapped fields in `texts` into display fields, omitting blank ones."""
    texts = {field: stripped for field, text in texts.items() if (stripped := text.strip())}
    # Omit a city, region, postcode or country that a one-line address already contains.
    if address_suffix := texts.get("address", "").partition(",")[2]:
        address_suffix = f" {address_suffix.replace(',', ' ').casefold()} "
        for field in _LOCALITY_FIELDS & texts.keys():
            if f" {texts[field].casefold()} " in address_suffix:
                del texts[field]
    values = {field: text for field, text in texts.items() if field not in _COMPOSITE_BY_FIELD}
    for composite in dict.fromkeys(filter(None, map(_COMPOSITE_BY_FIELD.get, texts))):
        group_texts = [
            " ".join(filter(None, map(texts.get, group))) for group in _COMPOSITE_FIELDS[composite]
        ]
        values[composite] = values.get(composite) or ", ".join(filter(None, group_texts))
    for field in values.keys() & ("website", "handle"):
        values[field] = _URL_SCHEME_PATTERN.sub("", values[field])
    return {field: text for field, text in values.items() if text}


def select_readable_values(
    raw_values: Mapping[str, str], normalised_values: Mapping[str, str]
) -> dict[str, str]:
    """Return `raw_values`, with birth dates and profile URLs replaced by normalised values.

    Their raw formats vary too much to be compared visually.
    """
    replaced_fields = (
        {"birth_date", "handle"} if "/" in raw_values.get("handle", "") else {"birth_date"}
    )
    return {
        **raw_values,
        **{field: normalised_values[field] for field in replaced_fields & normalised_values.keys()},
    }


def build_record_titles(
    records: Sequence[Record], values_by_ref: Mapping[int, Mapping[str, str]]
) -> dict[int, str]:
    """Return the display name of each of `records` by ref, given its display field values."""
    rows = [values_by_ref[record.ref] for record in records]
    columns = {
        field: pa.array([row.get(field, "").partition("\n")[0] for row in rows], pa.string())
        for field in {field for row in rows for field in row}.intersection(DISPLAY_NAME_FIELDS)
    }
    fallback = pa.array([f"{record.source} {record.key}" for record in records], pa.string())
    names = select_display_names(columns, fallback).to_pylist()
    return {
        record.ref: format_display_name(name) for record, name in zip(records, names, strict=True)
    }


def read_record_titles(recipe: Recipe, records: Sequence[Record]) -> dict[int, str]:
    """Return the display name of each of `records`, by ref."""
    return build_record_titles(records, get_raw_values(recipe, records))


def get_normalised_values(
    result: RunResult, field: str, record_indices: Sequence[int]
) -> list[str]:
    """Return the normalised `field` of each record, with multiple values on separate lines."""
    return next(iter_normalised_values(result, field, [record_indices]))


def iter_normalised_values(
    result: RunResult, field: str, groups: Sequence[Collection[int]]
) -> Iterator[list[str]]:
    """Yield `get_normalised_values` of each of `groups`, all decoded in one call."""
    record_indices = list(chain.from_iterable(groups))
    parts = _get_display_parts(field)
    if len(parts) == 1:
        column = result.frame.get_column(parts[0])
        texts = [
            EncodedArray(codes, column.values).decode().to_pylist()
            for codes in column.codes[:, record_indices]
        ]
    else:
        texts = [result.frame.decode_part(part, record_indices).to_pylist() for part in parts]
    separator = "\n" if len(parts) == 1 else " "
    values = [
        separator.join(filter(None, record_texts)) for record_texts in zip(*texts, strict=True)
    ]
    localities = [
        result.frame.decode_part(part, record_indices).to_pylist()
        for part in ("postcode", "city")
        if field == "address"
    ]
    for start, end in pairwise(accumulate(map(len, groups), initial=0)):
        yield _append_localities(values[start:end], [texts[start:end] for texts in localities])


def _get_display_parts(field: str) -> tuple[str, ...]:
    if field == "address":
        return _STREET_PARTS
    parts = FIELDS[field].display_parts if field in FIELDS else (field,)
    return (*parts, "longitude") if field == "latitude" else parts


def _append_localities(streets: list[str], locality_lists: list[list[str]]) -> list[str]:
    """Append the first of `locality_lists` that has a value for every record with a street."""
    for localities in locality_lists:
        pairs = list(zip(streets, localities, strict=True))
        if any(localities) and all(locality for street, locality in pairs if street):
            if not any(streets):
                return [(locality or "").strip() for locality in localities]
            # A postcode alone does not conflict with a full address, so leave it blank.
            return [f"{street} {locality}".strip() if street else "" for street, locality in pairs]
    return streets


def list_shared_values(
    result: RunResult,
    groups: Sequence[Collection[int]],
    record_lists: Sequence[Sequence[RecordView]],
) -> list[list[SharedValueView]]:
    """Return the identifiers and addresses common to several records of each group, rarest first.

    `record_lists` holds the views of the record indices in `groups`.
    """
    record_indices = list(chain.from_iterable(groups))
    records = list(chain.from_iterable(record_lists))
    group_indices, _ = expand_runs(np.array([len(group) for group in groups]))
    shared_lists: list[list[SharedValueView]] = [[] for _ in groups]
    for field, part in (result.frame.identifier_parts | {"address": "address"}).items():
        column = result.frame.get_column(part)
        codes = column.codes[:, record_indices].T
        rows, _ = np.nonzero(codes >= 0)
        keys = pack_ordered(group_indices[rows], codes[codes >= 0])
        records_by_key: dict[int, dict[int, RecordView]] = defaultdict(dict)
        for key, row in zip(keys.tolist(), rows.tolist(), strict=True):
            records_by_key[key][records[row].ref] = records[row]
        shared_keys = np.array(
            sorted(key for key, key_records in records_by_key.items() if len(key_records) > 1),
            np.int64,
        )
        if not len(shared_keys):
            continue
        shared_codes = unpack_low(shared_keys)
        for key, group_index, value, frequency, is_filtered in zip(
            shared_keys.tolist(),
            unpack_high(shared_keys).tolist(),
            column.values.take(shared_codes).to_pylist(),
            column.value_counts[shared_codes].tolist(),
            column.filtered_mask[shared_codes].tolist(),
            strict=True,
        ):
            if any(field in record.values for record in record_lists[group_index]):
                key_records = records_by_key[key]
                if field == "address":
                    value = next(iter(key_records.values())).values.get(field, value)
                shared_lists[group_index].append(
                    SharedValueView(field, value, tuple(key_records), frequency, is_filtered)
                )
    for shared_values in shared_lists:
        shared_values.sort(key=lambda value: (value.value_frequency - len(value.refs), value.field))
    return shared_lists
