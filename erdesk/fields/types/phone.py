"""Phone numbers, reduced to their national number whichever way they were dialled."""

from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from erdesk.columnar import strings
from erdesk.columnar.column import EncodedColumn
from erdesk.columnar.encoded_array import EncodedArray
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
from erdesk.fields.parsers.phone import POWERS_OF_TEN, count_digits, parse_phones, split_phones
from erdesk.fields.parsers.region import parse_regions
from erdesk.fields.types.phone_countries import (
    separate_countries,
    strip_calling_codes,
    tag_countries,
)
from erdesk.fields.vocabulary import load_word_list

PHONE_LEVELS = (
    ComparisonLevel(
        "same",
        "same phone",
        "same",
        m_probability=0.76,
        u_probability=1e-5,
        term_frequency=TermFrequencyAdjustment("phone", pseudo_count=0.05),
    ),
    ComparisonLevel(
        "ending",
        "same phone without its area or country code",
        "close",
        m_probability=0.02,
        u_probability=1e-5,
    ),
    ComparisonLevel(
        "typo",
        "phones a digit apart",
        "close",
        m_probability=0.02,
        u_probability=1e-3,
        weak_agreement=True,
    ),
    ComparisonLevel(
        "different", "different phones", "different", m_probability=0.2, u_probability=1.0
    ),
)
PHONE_PATTERN = r"(?i)(tel\W*)?\+?[\d(][\d\s()./-]{5,20}\d(\s*(x|ext\.?|#)\s*\d+)?([;,|/].*)?"
MIN_DIGITS, LOCAL_NUMBER_DIGITS = 6, 7
_COUNTRY_TAGS = "phone:country"
"""A temporary part that `refine_parts` removes. It is not a valid field name."""


def _read_regions(cells: FieldCells) -> EncodedArray:
    """Return each row's region code: `phone_region` if set, otherwise its country field."""
    if cells.phone_region:
        return EncodedArray(
            np.zeros(cells.row_count, np.int32),
            strings.to_string_array([cells.phone_region.upper()]),
        )
    return cells.encode_field("country").map_values(parse_regions)


def _encode_numbers(numbers: IntArray) -> EncodedArray:
    encoded = pa.array(numbers, mask=numbers < POWERS_OF_TEN[MIN_DIGITS - 1]).dictionary_encode()
    distinct_numbers = encoded.dictionary.to_numpy()
    local_numbers = distinct_numbers % POWERS_OF_TEN[LOCAL_NUMBER_DIGITS]
    # Seven equal digits are a placeholder.
    is_placeholder = (local_numbers % 1_111_111 == 0) | np.isin(
        distinct_numbers, list(map(int, load_word_list("placeholders", "phones")))
    )
    phones_array = EncodedArray(
        encoded.indices.fill_null(-1).to_numpy(), encoded.dictionary.cast(pa.string())
    )
    return phones_array.remap(
        EncodedArray(
            np.where(is_placeholder, -1, np.arange(len(is_placeholder), dtype=np.int32)),
            phones_array.values,
        )
    )


def _convert_to_integers(values: pa.Array) -> IntArray:
    return strip_calling_codes(values).cast(pa.int64()).to_numpy()


def _compare_unequal_phones(
    column: EncodedColumn, left_codes: IntArray, right_codes: IntArray
) -> IntArray:
    left, right = column.get_pair_features(_convert_to_integers, left_codes, right_codes)
    min_digit_counts = count_digits(np.minimum(left, right))
    return select_levels(
        PHONE_LEVELS,
        otherwise="different",
        conditions={
            "different": left == right,  # One national number under two calling codes.
            "ending": (min_digit_counts >= LOCAL_NUMBER_DIGITS)
            & ((left - right) % POWERS_OF_TEN[min_digit_counts] == 0),
            "typo": column.compute_edit_distances(left_codes, right_codes, max_distance=1) <= 1,
        },
    )


def _extract_local_number(values: pa.Array) -> pa.Array:
    return pc.utf8_slice_codeunits(values, -LOCAL_NUMBER_DIGITS)


class PhoneType(FieldType):
    """A phone number. A cell may contain several."""

    fields = (
        FieldSpec(
            "phone",
            "Phone",
            type_name="phone",
            pattern=PHONE_PATTERN,
            multi_valued=True,
            max_distinct_names=8,
        ),
    )
    is_row_wise = True

    def normalise_cells(self, cells: FieldCells) -> NormalisedParts:
        regions = _read_regions(cells)
        columns = [
            parse_phones(column, regions, cells.load_starts)
            for column in split_phones(cells.read_field("phone"))
        ]
        return {
            "phone": [_encode_numbers(phones.national_numbers) for phones in columns],
            _COUNTRY_TAGS: [tag_countries(phones) for phones in columns],
        }

    def refine_parts(self, frame: Frame, names: IntArray) -> None:
        if (tags := frame.columns.pop(_COUNTRY_TAGS, None)) and "phone" in frame.columns:
            frame.columns["phone"] = separate_countries(frame.columns["phone"], tags)

    def build_blocking_rules(self, frame: Frame) -> list[BlockingKey | NeighbourSearch]:
        column = frame.get_column("phone")
        return [
            BlockingKey("phone", column.usable_codes, family="phone", standalone=True),
            BlockingKey(
                "end of phone",
                lambda: column.compute_blocking_codes(_extract_local_number),
                family="phone",
                optional=True,
            ),
        ]

    def build_comparisons(self, frame: Frame) -> list[Comparison]:
        if not (column := frame.columns.get("phone")):
            return []
        return [
            Comparison(
                "phone",
                "Phone",
                PHONE_LEVELS,
                partial(
                    column.compute_levels, compare_unequal=partial(_compare_unequal_phones, column)
                ),
            )
        ]
