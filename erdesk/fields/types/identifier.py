"""Assigned identifiers: national ids, registration numbers, barcodes and keys."""

from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from erdesk.columnar import strings
from erdesk.columnar.column import EncodedColumn
from erdesk.columnar.encoded_array import EncodedArray, split_cells
from erdesk.columnar.frame import Frame, NormalisedParts
from erdesk.common.array_types import IntArray
from erdesk.fields.field_type import (
    BlockingKey,
    Comparison,
    ComparisonLevel,
    FieldCells,
    FieldSpec,
    FieldType,
    NeighbourSearch,
    TermFrequencyAdjustment,
    select_levels,
)
from erdesk.fields.vocabulary import blank_placeholders, clean_spreadsheet_numbers

MIN_LENGTH_FOR_TYPO = 5


def clean_identifier(cells: pa.Array) -> pa.Array:
    """Return the letters and digits of `cells` without leading zeros; "" for a placeholder."""
    codes = blank_placeholders(
        strings.fold_text(clean_spreadsheet_numbers(cells), strings.ALPHANUMERIC_TABLE),
        "words",
        "codes",
    )
    return pc.utf8_ltrim(
        strings.blank_where(codes, strings.match_regex(codes, r"^(9{4,}|1{5,}|x{3,}\d{0,4})$")), "0"
    )


def clean_issued_number(cells: pa.Array) -> pa.Array:
    """Return `clean_identifier(cells)`, but "" for "applied for" or a masked "***-**-1234"."""
    is_number = strings.match_regex(cells, r"\d") & ~strings.match_regex(cells, r"[*•#]{3}")
    return strings.blank_where(clean_identifier(cells), ~is_number)


class IdentifierType(FieldType):
    """An identifier. Set `allows_typos` for codes entered by hand, not for generated ones."""

    def __init__(
        self,
        name: str,
        label: str,
        pattern: str | None = None,
        *,
        allows_typos: bool = True,
        max_distinct_names: int = 6,
    ) -> None:
        self.name, self.label, self.allows_typos = name, label, allows_typos
        self.fields = (
            FieldSpec(
                name,
                label,
                type_name="code",
                pattern=pattern,
                multi_valued=True,
                max_distinct_names=max_distinct_names,
            ),
        )
        noun = label[0].lower() + label[1:]
        self.levels: tuple[ComparisonLevel, ...] = (
            ComparisonLevel(
                "same",
                f"same {noun}",
                "same",
                m_probability=0.92,
                u_probability=1e-6,
                term_frequency=TermFrequencyAdjustment(name, pseudo_count=0.01),
            ),
            ComparisonLevel(
                "typo", f"{noun}s one typo apart", "close", m_probability=0.04, u_probability=2e-4
            ),
            ComparisonLevel(
                "different",
                f"different {noun}s",
                "different",
                m_probability=0.04,
                u_probability=1.0,
                contradictory=True,
            ),
        )

    def clean_values(self, cells: pa.Array) -> pa.Array:
        """Return the normalised form of `cells`, each of which holds one identifier."""
        return clean_issued_number(cells) if self.fields[0].pattern else clean_identifier(cells)

    def normalise_cells(self, cells: FieldCells) -> NormalisedParts:
        columns = split_cells(cells.read_field(self.name), r"[;|\n]|, ", ";|\n,")
        return {
            self.name: [EncodedArray.from_cleaned(column, self.clean_values) for column in columns]
        }

    def build_blocking_rules(self, frame: Frame) -> list[BlockingKey | NeighbourSearch]:
        return [
            BlockingKey(
                self.label.lower(),
                frame.get_column(self.name).usable_codes,
                family=self.name,
                standalone=True,
            )
        ]

    def _compare_unequal(
        self, column: EncodedColumn, left_codes: IntArray, right_codes: IntArray
    ) -> IntArray:
        is_typo = (
            (column.compute_edit_distances(left_codes, right_codes, max_distance=1) <= 1)
            & (column.value_lengths[left_codes] >= MIN_LENGTH_FOR_TYPO)
            & self.allows_typos
        )
        return select_levels(self.levels, otherwise="different", conditions={"typo": is_typo})

    def _compare_values(
        self, column: EncodedColumn, left_indices: IntArray, right_indices: IntArray
    ) -> IntArray:
        return column.compute_levels(
            left_indices, right_indices, partial(self._compare_unequal, column)
        )

    def _compare_records(
        self, column: EncodedColumn, left_indices: IntArray, right_indices: IntArray
    ) -> IntArray:
        levels = self._compare_values(column, left_indices, right_indices)
        if len(column.usable_codes) > 1:
            # Identifiers of different lengths, such as a passport and a licence, do not conflict.
            rows = np.flatnonzero(levels == len(self.levels))
            length_levels = column.compute_best_levels(
                left_indices[rows],
                right_indices[rows],
                lambda left_codes, right_codes: (
                    1 + (column.value_lengths[left_codes] != column.value_lengths[right_codes])
                ),
            )
            levels[rows[length_levels != 1]] = 0
        return levels

    def build_comparisons(self, frame: Frame) -> list[Comparison]:
        if not (column := frame.columns.get(self.name)):
            return []
        compare = partial(self._compare_records, column)
        return [Comparison(self.name, self.label, self.levels, compare, type_name="code")]
