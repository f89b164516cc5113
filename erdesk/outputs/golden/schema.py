"""The columns of a golden record: one per mapped field, then the unmapped source columns."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc

from erdesk.columnar.cells import (
    concatenate_strings,
    deduplicate_names,
    is_non_blank,
    normalise_case,
    to_text_array,
)
from erdesk.common.formatting import format_invalid_choice
from erdesk.errors import RecipeError
from erdesk.fields.registry import FIELDS, mark_placeholders, normalise_cells
from erdesk.outputs.golden.alternative_columns import find_fallback_loads
from erdesk.outputs.golden.related_columns import (
    ADDRESS_FIELDS,
    get_address_label,
    get_address_rank,
    get_person_label,
    is_bank_column,
)
from erdesk.outputs.record_dates import ReadCells, get_load_rules
from erdesk.recipe.column_mapping import ColumnReader, read_field_cells
from erdesk.recipe.consent.headers import Topic, parse_header
from erdesk.recipe.model import Recipe, get_field_label
from erdesk.recipe.outputs import SurvivorshipRule
from erdesk.sources import Load
from erdesk.sources.cell_reader import align_columns

RULE_LABELS: dict[str, str] = {
    "newest": "Newest",
    "supported": "Best supported",
    "trusted": "Most trusted source",
    "longest": "Longest",
    "least": "Least",
    "greatest": "Greatest",
    "sum": "Sum",
    "count": "Count",
    "all": "All values",
}
AGGREGATE_RULES = ("sum", "count", "all")
BIRTH_PARTS = ("birth_year", "birth_month", "birth_day")
# The fields of each group survive together from one record. The most specific comes first.
FIELD_GROUPS = (ADDRESS_FIELDS, BIRTH_PARTS)
NAME_FIELDS = ("last_name", "first_name", "name", "middle_name", "name_prefix", "name_suffix")
CONSENT_FIELDS = ("consent", "consent_date")


@dataclass(frozen=True)
class OutputColumn:
    """A column of the golden record. `field` is None for an unmapped source column.

    `read_cells` returns a load's alternative cell arrays for it, in order of preference.
    `fallback_loads` is set if the field is fed by several kinds of column, such as a phone and a
    mobile. It has the numbers of the loads whose first array is not of the preferred kind.
    """

    name: str
    field: str | None
    field_type: str | None
    rule: SurvivorshipRule
    read_cells: ReadCells
    fallback_loads: frozenset[int] | None = None

    @property
    def label(self) -> str:
        return get_field_label(self.field) if self.field else self.name

    def normalise_values(self, cells: pa.Array) -> pa.Array:
        """Return `cells` normalised for equality tests, with null for placeholders."""
        if self.field:
            return normalise_cells(self.field, cells, self.field_type)
        return pc.if_else(mark_placeholders(None, cells), None, normalise_case(cells))


class GoldenSchema:
    """The output columns and survivorship rules that `recipe` gives for `loads`."""

    def __init__(self, recipe: Recipe, loads: Sequence[Load]) -> None:
        self._recipe = recipe
        self._loads = loads
        fields = [
            name
            for name in recipe.get_mapped_fields()
            if name not in recipe.outputs.passthrough and _is_supplied(recipe, name, loads)
        ]
        self.default_rule: SurvivorshipRule = "newest" if "updated_at" in fields else "supported"
        self._fallback_loads = {
            name: numbers
            for name in filter(_is_multi_valued, fields)
            if (numbers := find_fallback_loads(recipe, loads, name)) is not None
        }
        passthrough = align_columns(loads, self._list_passthrough_columns)
        names = deduplicate_names(passthrough, ["entity_id", *fields])
        output_columns = [
            self._create_column(name, name, partial(self._read_field_cells, name))
            for name in fields
        ]
        for name, names_by_load in zip(names, passthrough.values(), strict=True):
            output_columns.append(
                self._create_column(name, None, partial(_read_source_cells, names_by_load))
            )
        self.output_columns = {
            output_column.name: output_column for output_column in output_columns
        }
        self.fields = fields
        self._grouped_names = [
            *map(self.filter_mapped_fields, (*FIELD_GROUPS, NAME_FIELDS)),
            *self._group_passthrough_columns(dict(zip(names, passthrough.values(), strict=True))),
        ]
        for column_group in self.get_column_groups():
            custom_rules = [
                recipe.outputs.rules.get(output_column.name) for output_column in column_group
            ]
            rule = next(filter(None, custom_rules), self.default_rule)
            self.output_columns |= {
                output_column.name: replace(output_column, rule=rule)
                for output_column in column_group
            }

    def get_column_groups(self) -> list[list[OutputColumn]]:
        """Return the groups of columns that survive together, such as an address's parts."""
        parts = ([self.output_columns[name] for name in names] for names in self._grouped_names)
        column_groups = (
            [
                output_column
                for output_column in output_columns
                if output_column.rule not in AGGREGATE_RULES
            ]
            for output_columns in parts
        )
        return [output_columns for output_columns in column_groups if len(output_columns) > 1]

    def _group_passthrough_columns(
        self, passthrough: Mapping[str, dict[int, str]]
    ) -> list[list[str]]:
        """Return the output names of the bank account, then of each further address and name."""
        bank_names = self.filter_mapped_fields(["bank_account"])
        addresses: defaultdict[Hashable, list[str]] = defaultdict(list)
        people: defaultdict[Hashable, list[str]] = defaultdict(list)
        for name, names_by_load in passthrough.items():
            if is_bank_column(name, None):
                bank_names.append(name)
            elif label := get_address_label(name, None):
                # Sources that head an address differently each keep their own.
                addresses[label, frozenset(names_by_load)].append(name)
            elif (label := get_person_label(name)) is not None:
                people[label, frozenset(names_by_load)].append(name)
        sorted_addresses = (sorted(names, key=get_address_rank) for names in addresses.values())
        return [bank_names, *sorted_addresses, *people.values()]

    def map_fields_to_columns(self) -> dict[str, str]:
        """Return each field's output column name, which is a source header for a passthrough."""
        names_by_field = {field: field for field in self.fields}
        for load in self._loads:
            for field, names in get_load_rules(self._recipe, load).columns.items():
                if field in self._recipe.outputs.passthrough and names[0] in self.output_columns:
                    names_by_field.setdefault(field, names[0])
        return names_by_field

    def filter_mapped_fields(self, names: Iterable[str]) -> list[str]:
        return [name for name in names if name in self.fields]

    def get_output_column(self, name: str) -> OutputColumn:
        """Return the column with this output `name` (in any case) or source column name."""
        names_by_folded = {
            output_name.casefold(): output_name for output_name in self.output_columns
        }
        mapped_fields = (
            get_load_rules(self._recipe, load).get_column_field(name) for load in self._loads
        )
        for candidate in name, names_by_folded.get(name.casefold()), *mapped_fields:
            if candidate in self.output_columns:
                return self.output_columns[candidate]
        raise RecipeError(
            format_invalid_choice(name, self.output_columns, "a column of the cleaned records")
        )

    def _create_column(self, name: str, field: str | None, read_cells: ReadCells) -> OutputColumn:
        rule = self._recipe.outputs.rules.get(name, self.default_rule)
        field_type = self._recipe.fields.get(field or "")
        fallback_loads = self._fallback_loads.get(field or "")
        return OutputColumn(name, field, field_type, rule, read_cells, fallback_loads)

    def _list_passthrough_columns(self, load: Load) -> list[str]:
        """Return the columns of `load` to pass through, including a second email or alias."""
        mapped_names: set[str] = set()
        for field, names in get_load_rules(self._recipe, load).columns.items():
            if field in self._recipe.outputs.passthrough:
                continue
            present_names = [name for name in names if name in load.columns]
            if field in CONSENT_FIELDS:
                # Keep a death column: "no" under consent would lose that information.
                mapped_names.update(
                    name for name in present_names if parse_header(name).topic is not Topic.DEATH
                )
            elif load.number not in self._fallback_loads.get(field, ()):
                mapped_names.update(present_names[:1] if _is_multi_valued(field) else present_names)
        return [name for name in load.columns if name not in mapped_names]

    def _read_field_cells(
        self, field: str, load: Load, table: ColumnReader
    ) -> list[pa.ChunkedArray]:
        """Return the cells of `field`: alternatives if it is multi-valued, else joined into one."""
        cells = read_field_cells(get_load_rules(self._recipe, load), field, table)
        if (
            len(cells) < 2
            or _is_multi_valued(field)
            or field in ("updated_at", "status", *CONSENT_FIELDS)
        ):
            return cells
        return [pa.chunked_array([join_non_blank([to_text_array(column) for column in cells])])]


def join_non_blank(columns: Sequence[pa.Array], separator: str = " ") -> pa.Array:
    """Join each row's non-blank cells in `columns` with `separator`."""
    joined = columns[0]
    for cells in columns[1:]:
        appended = pc.if_else(
            is_non_blank(joined), concatenate_strings(joined, cells, separator=separator), cells
        )
        joined = pc.if_else(is_non_blank(cells), appended, joined)
    return joined


def _is_supplied(recipe: Recipe, field: str, loads: Sequence[Load]) -> bool:
    """Return whether any of `loads` supplies `field`. A recipe may also map removed sources."""
    load_rules = (get_load_rules(recipe, load) for load in loads)
    return any(field in rules.columns or field in rules.derive for rules in load_rules)


def _is_multi_valued(field: str) -> bool:
    return field in FIELDS and FIELDS[field].multi_valued


def _read_source_cells(
    names: dict[int, str], load: Load, table: ColumnReader
) -> list[pa.ChunkedArray]:
    return [table.read_column(names[load.number])] if load.number in names else []
