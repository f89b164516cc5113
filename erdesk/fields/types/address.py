"""Addresses. Street, postcode and city are correlated, so they form one comparison."""

from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from erdesk.columnar import strings
from erdesk.columnar.encoded_array import EncodedArray, join_cells
from erdesk.columnar.frame import Frame, NormalisedParts, wrap_single_values
from erdesk.common.array_types import BoolArray, HashArray, IntArray
from erdesk.common.arrays import take_or_default
from erdesk.fields.field_type import (
    BlockingKey,
    Comparison,
    FieldCells,
    FieldSpec,
    FieldType,
    NeighbourSearch,
    select_levels,
)
from erdesk.fields.parsers.address import clean_city, clean_postcode, clean_unit, parse_addresses
from erdesk.fields.parsers.numbered_street import have_different_areas, mark_post_boxes
from erdesk.fields.types.address_levels import ADDRESS_LEVELS
from erdesk.fields.vocabulary import (
    blank_placeholders,
    clean_spreadsheet_numbers,
    load_spelling_map,
)

POSTCODE_PATTERN = (
    r"(?i)\d{4,6}(\.0)?|\d{5}-?\d{4}|\d{2,4}[- ]\d{3,4}|\d{4} ?[a-z]{2}"
    r"|[a-z]{1,2}\d[a-z\d]? ?\d[a-z]{2}|[a-z]\d[a-z] ?\d[a-z]\d"
)
STREET_PATTERN = (
    r"(?is)(#|no\.? ?)?\d+[\w/-]*,? +[\pL\d].*\pL.*|\pL[\pL .'-]{3,} \d{1,4}\w?(,.*)?"
    r"|p\.? ?o\.? box.*"
)
_CHARACTERS_PER_TYPO = 3
_AFFIX_LENGTH = 3
_STREET_LINE_PARTS = ("address", "house_number", "street", "street_type", "direction", "unit")
_DISPLAY_PARTS = ("house_number", "direction", "street", "street_type", "unit", "city", "postcode")


class _PartComparison:
    """Equality masks for one address part over a set of record pairs."""

    def __init__(
        self, frame: Frame, part: str, left_indices: IntArray, right_indices: IntArray
    ) -> None:
        self.column = frame.get_column(part)
        self.left_codes = self.column.first_codes.take(left_indices)
        self.right_codes = self.column.first_codes.take(right_indices)
        self.both_present = (self.left_codes | self.right_codes) >= 0
        self.equal = self.both_present & (self.left_codes == self.right_codes)
        self.unequal = self.both_present & ~self.equal

    def are_similar(
        self, mask: BoolArray, max_distance: int, *, allow_abbreviation: bool = False
    ) -> BoolArray:
        """Return True for unequal pairs in `mask` that are within `max_distance` edits.

        With `allow_abbreviation`, a substring counts too: King and Martin Luther King.
        """
        rows = np.flatnonzero(mask & self.unequal)
        left_codes, right_codes = self.left_codes[rows], self.right_codes[rows]
        max_lengths = np.maximum(*self.column.get_pair_lengths(left_codes, right_codes))
        distances = self.column.compute_edit_distances(
            left_codes, right_codes, max_distance=max_distance
        )
        is_similar = distances <= np.minimum(
            max_distance, (max_lengths - 1) // _CHARACTERS_PER_TYPO
        )
        if allow_abbreviation:
            shares_affix = self.column.have_equal_feature(_hash_prefixes, left_codes, right_codes)
            shares_affix |= self.column.have_equal_feature(_hash_suffixes, left_codes, right_codes)
            remaining_indices = np.flatnonzero(shares_affix & ~is_similar)
            is_similar[remaining_indices] = self.column.are_fuzzy_substrings(
                left_codes[remaining_indices], right_codes[remaining_indices]
            )
        result = np.zeros(len(mask), bool)
        result[rows] = is_similar
        return result


def _hash_prefixes(values: pa.Array) -> HashArray:
    return strings.hash_in_batches(pc.utf8_slice_codeunits(values, 0, _AFFIX_LENGTH))


def _hash_suffixes(values: pa.Array) -> HashArray:
    return strings.hash_in_batches(pc.utf8_slice_codeunits(values, -_AFFIX_LENGTH))


def _compare_addresses(frame: Frame, left_indices: IntArray, right_indices: IntArray) -> IntArray:
    number, street, street_type, direction, unit, postcode, city = (
        _PartComparison(frame, part, left_indices, right_indices)
        for part in (*_STREET_LINE_PARTS[1:], "postcode", "city")
    )
    near_street = street.are_similar(
        number.equal | ~number.both_present | postcode.equal,
        max_distance=2,
        allow_abbreviation=True,
    )
    near_street[near_street] = ~have_different_areas(
        street.column, street.left_codes[near_street], street.right_codes[near_street]
    )
    # Post boxes have no neighbours, and a shared post office says no more than a shared town.
    is_other_box = (
        number.unequal
        & take_or_default(
            street.column.get_feature(mark_post_boxes), street.left_codes, default=False
        )
        & (street.equal | near_street)
    )
    same_street = (street.equal | near_street) & ~is_other_box
    needs_locality = same_street | ~street.both_present
    near_postcode = postcode.are_similar(needs_locality, max_distance=1)
    near_city = city.are_similar(needs_locality & ~postcode.equal, max_distance=2)
    similar_locality = postcode.equal | city.equal | near_postcode | near_city
    different_locality = (postcode.unequal | city.unequal) & ~similar_locality
    different_town = different_locality & postcode.unequal & city.unequal
    same_building = same_street & number.equal
    exact = (
        street.equal
        & number.equal
        & ~(street_type.unequal | direction.unequal | different_locality)
    )
    unnumbered = same_street & ~number.both_present
    return select_levels(
        ADDRESS_LEVELS,
        otherwise=None,
        conditions={
            "town": same_building & different_town,
            "unit": same_building & unit.unequal,
            "suburb": same_building & different_locality & city.unequal,
            "same": exact,
            "close": same_building,
            "block": unnumbered & postcode.equal,
            "street": unnumbered & ~different_locality & ~postcode.unequal,
            "number": same_street & ~different_locality,
            "same_number": street.both_present & number.equal & postcode.equal,
            "local": street.both_present & postcode.equal & ~is_other_box,
            "nearby": street.both_present & (city.equal | postcode.equal),
            "different": street.both_present,
            "postcode": postcode.equal,
            "near_postcode": near_postcode & ~city.unequal,
            "city": city.equal,
            "near_city": near_city | near_postcode,
            "elsewhere": different_locality,
        },
    )


def _build_street_address(
    number: EncodedArray, street: EncodedArray, unit: EncodedArray
) -> EncodedArray:
    """Return "number street #unit" per row, formatting each distinct combination once."""
    combined = (number.codes.astype(np.int64) + 1) * (len(street.values) + 1) + street.codes + 1
    combined = combined * (len(unit.values) + 1) + unit.codes + 1
    encoded = pa.array(
        combined, mask=~(street.present_mask & number.present_mask)
    ).dictionary_encode()
    codes = encoded.indices.fill_null(-1).to_numpy()
    example_rows = np.zeros(len(encoded.dictionary) + 1, np.int64)
    example_rows[codes] = np.arange(len(codes))
    components = [
        EncodedArray(part.codes[example_rows[:-1]], part.values).decode()
        for part in (number, street, unit)
    ]
    if len(unit.values):
        components[2] = pc.binary_join_element_wise("#", components[2], "")
    return EncodedArray(codes, pc.binary_join_element_wise(*components, " ", null_handling="skip"))


def _clean_house_number(cells: pa.Array) -> pa.Array:
    return pc.utf8_ltrim(
        strings.replace_regex(strings.fold_text(clean_spreadsheet_numbers(cells)), r"^\D+| .*"), "0"
    )


def _canonicalise_names(table: str, cells: pa.Array) -> pa.Array:
    folded = blank_placeholders(strings.fold_text(cells, strings.ALPHANUMERIC_TABLE))
    return strings.vectorise_transform(
        lambda value: load_spelling_map("addresses", table).get(value, value)
    )(folded)


class AddressType(FieldType):
    """A postal address, in one column or split over several."""

    is_row_wise = True
    fields = (
        FieldSpec(
            "address",
            "Address",
            type_name="address",
            pattern=STREET_PATTERN,
            parts=_STREET_LINE_PARTS,
            spelling_parts=_DISPLAY_PARTS,
        ),
        FieldSpec(
            "house_number",
            "House number",
            type_name="address",
            pattern=r"\d{1,6}[\w/ .-]{0,4}",
            is_subfield=True,
        ),
        FieldSpec(
            "address_2", "Address line 2", type_name="address", parts=("unit",), is_subfield=True
        ),
        FieldSpec("city", "City", type_name="address", is_subfield=True),
        FieldSpec("region", "Region", type_name="address"),
        FieldSpec(
            "postcode", "Postcode", type_name="address", pattern=POSTCODE_PATTERN, is_subfield=True
        ),
        FieldSpec("country", "Country", type_name="address"),
    )

    def normalise_cells(self, cells: FieldCells) -> NormalisedParts:
        lines = cells.read_field("address")
        line = (
            EncodedArray.from_strings(join_cells(lines, ", "))
            if lines
            else EncodedArray.create_empty(cells.row_count)
        )
        parts = parse_addresses(line)
        has_number_column = cells.encode_field("house_number").present_mask
        # If a house number column is filled, a number in the street cell is the street's name.
        parts["street"] = parts["street"].coalesce(
            parts["house_number"].keep_where(has_number_column)
        )
        for part, field, clean in (
            ("house_number", "house_number", _clean_house_number),
            ("unit", "address_2", clean_unit),
            ("city", "city", clean_city),
            ("postcode", "postcode", clean_postcode),
        ):
            parts[part] = cells.encode_field(field).map_values(clean).coalesce(parts[part])
        parts["region"] = cells.encode_field("region").map_values(
            partial(_canonicalise_names, "regions")
        )
        parts["country"] = cells.encode_field("country").map_values(
            partial(_canonicalise_names, "countries")
        )
        parts["address"] = _build_street_address(
            parts["house_number"], parts["street"], parts["unit"]
        )
        return wrap_single_values(parts)

    def build_blocking_rules(self, frame: Frame) -> list[BlockingKey | NeighbourSearch]:
        def get_codes(part: str) -> IntArray:
            return frame.get_column(part).usable_codes

        return [
            BlockingKey("address", get_codes("address"), family="place", standalone=True),
            BlockingKey("postcode", get_codes("postcode"), family="place"),
            BlockingKey(
                "city", get_codes("city"), family="place", optional="postcode" in frame.columns
            ),
            BlockingKey("street", get_codes("street"), family="street", optional=True),
            BlockingKey("house number", get_codes("house_number"), family="number", optional=True),
        ]

    def build_comparisons(self, frame: Frame) -> list[Comparison]:
        if not frame.columns.keys() & {"street", "city", "postcode"}:
            return []
        return [
            Comparison(
                "address",
                "Address",
                ADDRESS_LEVELS,
                partial(_compare_addresses, frame),
                parts=_DISPLAY_PARTS,
            )
        ]
