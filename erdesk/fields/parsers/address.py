"""Parsing of street lines and one-line addresses into number, street, unit, city and postcode."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from erdesk.columnar import strings
from erdesk.columnar.encoded_array import EncodedArray
from erdesk.columnar.tokens import Tokens
from erdesk.common.array_types import BoolArray
from erdesk.common.arrays import take_or_default
from erdesk.fields.parsers.numbered_street import (
    build_numbered_street_pattern,
    mark_areas,
    rewrite_leading_area_ids,
    rewrite_numbered_streets,
)
from erdesk.fields.vocabulary import (
    blank_placeholders,
    clean_spreadsheet_numbers,
    load_spelling_map,
    load_word_list,
)

_MAX_WORDS_BEFORE_HOUSE_NUMBER = 5
_ADDRESS_BYTE_TABLE = strings.build_byte_table(keep=",#", drop="'`")
_ADDRESS_BYTE_TABLE[list(b"\n;(")] = ord(",")
_POSTCODE_ONLY_PATTERN = r"^(\d{5}( \d{4})?|[a-z]{1,2}\d[a-z\d]? \d[a-z]{2})$"
# A multiple of 100 is excluded, because "100 Block" is a stretch of a street.
_PLAIN_NUMBER_PATTERN = r"^[1-9](\d?\d?[1-9]|\d?[1-9]0|0)?$"
_NUMBER_SUFFIX_PATTERN = r"\d ([a-d]|bis)\b"
_MARKER_PATTERN = "[,#]|box|block|pocket"
_POSTCODE_PATTERN = (
    r"^(?P<before>.*?)\b(?P<postcode>\d{5} \d{4}|\d{4} [a-z]{2}\b|\d{4,6}|\d{9}|\d{2,3} \d{3,4}"
    r"|[a-z]{1,2}\d[a-z\d]? ?\d[a-z]{2}|[a-z]\d[a-z] ?\d[a-z]\d)\b(?P<after>.*)$"
)


# Chinese and Japanese addresses have no spaces, and end in a number such as 2丁目18番3号.
_IDEOGRAPHS = "\u3040-\u30ff\u4e00-\u9fff"
_CJK_ADDRESS_PATTERN = re.compile(
    rf"(?P<street>[{_IDEOGRAPHS}][^\d,]*?) ?"
    r"(?P<number>\d+(?:(?:丁目|番地?|[の弄ー ]) ?\d+){0,2})(?:[号號]|番地?|丁目)?(?P<rest>.*)"
)


def _rewrite_cjk_address(line: str) -> str:
    """Rewrite a Chinese or Japanese address as "number street, #unit, postcode"."""
    if not (match := _CJK_ADDRESS_PATTERN.search(line)):
        return line
    number = re.sub(r"\D", "", match["number"])[-6:]
    unit = "".join(re.findall(r"\d+", match["rest"]))
    postcode = re.sub(r"\D", "", line[: match.start()])
    return f"{number} {match['street']}{unit and f', #{unit[-4:]}'}, {postcode}"


def _rewrite_slash_units(cells: pa.Array) -> pa.Array:
    """Rewrite "3/5 Smith St" (Australia) and "Długa 5/3" (Poland) with the unit as "#3"."""
    cells = strings.replace_regex(cells, r"^\s*(\d{1,4}\pL?) ?/ ?(\d+\pL? )", r"#\1 \2")
    return strings.replace_regex(cells, r"(\pL\.? \d+\pL?) ?/ ?(\d{1,4})\b", r"\1 #\2")


def _fold_address(cells: pa.Array) -> pa.Array:
    """Return folded address text, in which commas and "#" are separate tokens."""
    cells = strings.transform_where(
        cells, strings.to_bool_array(pc.match_substring(cells, "/")), _rewrite_slash_units
    )
    folded = blank_placeholders(strings.fold_text(cells, _ADDRESS_BYTE_TABLE), "addresses")
    if strings.is_non_ascii(folded).any():
        cjk_mask = strings.match_regex(folded, f"[{_IDEOGRAPHS}]")
        folded = strings.transform_where(
            folded, cjk_mask, strings.vectorise_transform(_rewrite_cjk_address)
        )
    # Few lines need rewriting, and one search is faster than one for each pattern.
    patterns = _POSTCODE_ONLY_PATTERN, _NUMBER_SUFFIX_PATTERN, _MARKER_PATTERN
    mask = strings.match_regex(folded, "|".join([*patterns, build_numbered_street_pattern()]))
    return strings.transform_where(folded, mask, _rewrite_irregular_lines)


def _rewrite_irregular_lines(folded: pa.Array) -> pa.Array:
    # A postcode alone gets a sentinel street, so that it is not read as a house number.
    postcode_only_mask = strings.match_regex(folded, _POSTCODE_ONLY_PATTERN)
    folded = strings.transform_where(
        folded,
        postcode_only_mask,
        lambda subset: strings.replace_regex(subset, "^(.+)", r"nostreet, \1"),
    )

    def separate_markers(values: pa.Array) -> pa.Array:
        values = strings.replace_regex(values, r"\b(p ?o ?|post office )box\b", "pobox")
        return strings.replace_regex(rewrite_leading_area_ids(values), "([,#])", r" \1 ")

    folded = strings.transform_where(
        folded, strings.match_regex(folded, _NUMBER_SUFFIX_PATTERN), _join_number_suffixes
    )
    folded = rewrite_numbered_streets(folded)
    return strings.transform_where(
        folded, strings.match_regex(folded, _MARKER_PATTERN), separate_markers
    )


def _join_number_suffixes(lines: pa.Array) -> pa.Array:
    """Join suffixes to house numbers in "5 A" and "12 bis", but not in "100 A Street"."""
    lines = strings.replace_regex(lines, r"(\d) bis\b", r"\1b")
    return strings.replace_regex(
        lines, r"(\d) ([a-d])($|,| (rue|av|avenue|bd|boulevard) \pL)", r"\1\2\3"
    )


def _mark_units(tokens: Tokens) -> tuple[BoolArray, BoolArray]:
    """Return masks of unit identifiers ("3"), and of whole unit phrases ("apt 3")."""
    is_designator = tokens.is_in(load_word_list("addresses", "units"))
    is_identifier = tokens.match_regex(r"^(\pL?\d{1,4}\pL{0,2}|\pL)$") & ~is_designator
    is_unit = is_identifier & tokens.mark_following(is_designator)
    is_ordinal = tokens.match_regex(r"^\d+(st|nd|rd|th)$")
    is_floor = tokens.is_in(["floor", "fl"]) & tokens.mark_following(is_ordinal)
    precedes_unit = tokens.mark_preceding(is_unit)
    is_unit_prefix = precedes_unit | (is_designator & tokens.mark_preceding(precedes_unit))
    is_unit_or_floor_number = is_unit | tokens.mark_preceding(is_floor)
    return is_unit_or_floor_number, is_unit_or_floor_number | is_unit_prefix | is_floor


def _mark_street_line(
    tokens: Tokens, is_usable: BoolArray, is_house_number: BoolArray
) -> BoolArray:
    """Mark the comma-separated segment with the house number, or else the first segment."""
    segments = tokens.count_before(tokens.is_in([","]))
    anchor = np.where(
        tokens.count_in_row(is_house_number) > 0, is_house_number, tokens.mark_first(is_usable)
    )
    street_segments = np.zeros(tokens.row_count, np.int32)
    street_segments[tokens.row_indices[anchor]] = segments[anchor]
    offset = segments - street_segments[tokens.row_indices]
    in_street_line = is_usable & (offset == 0)
    # In "12, Main Street" and "Calle Mayor, 12" the number stands alone.
    is_number_alone = tokens.count_in_row(in_street_line & ~is_house_number) == 0
    adjacent_offset = np.where(street_segments[tokens.row_indices] == 0, 1, -1)
    return in_street_line | (is_usable & is_number_alone & (offset == adjacent_offset))


def parse_addresses(lines: EncodedArray) -> dict[str, EncodedArray]:
    """Return the normalised address parts of `lines` by name.

    Lines that differ only in a leading house number are parsed once, with a placeholder number.
    """
    words = pc.split_pattern(strings.map_batches(_fold_address, lines.values), " ", max_splits=1)
    offsets = words.offsets.to_numpy()
    first_words = EncodedArray.from_strings(words.values.take(offsets[:-1]))
    is_number = strings.match_regex(first_words.values, _PLAIN_NUMBER_PATTERN)
    has_number = take_or_default(is_number, first_words.codes, default=False)
    template_words = np.zeros(len(words.values), bool)
    template_words[offsets[:-1]] = has_number
    templates = pa.ListArray.from_arrays(offsets, pc.if_else(template_words, "1", words.values))
    parts = EncodedArray.from_strings(pc.binary_join(templates, " ")).parse_parts(_parse_folded)
    parts["house_number"] = first_words.keep_where(has_number).coalesce(parts["house_number"])
    return {name: lines.remap(part) for name, part in parts.items()}


def _parse_folded(folded: pa.Array) -> dict[str, pa.Array]:
    """Return the parts of the output of `_fold_address` by name. An absent part is empty."""
    street_types = load_spelling_map("addresses", "street_types")
    directions = load_spelling_map("addresses", "directions")
    tokens = Tokens.from_strings(folded).replace_tokens(
        street_types | directions | load_spelling_map("addresses", "words")
    )
    area_tokens = tokens.replace_tokens(load_spelling_map("addresses", "areas"))
    is_area = mark_areas(area_tokens)
    is_separator = tokens.is_in([",", "#"])
    is_unit, is_unit_phrase = _mark_units(tokens)
    # A prefix of the house number, as in "No. 5".
    is_number_prefix = tokens.is_in(load_word_list("addresses", "numbers"))
    is_number_prefix &= tokens.mark_preceding(tokens.match_regex(r"^\d"))
    if has_areas := is_area.any():
        in_area_row = tokens.count_in_row(is_area) > 0
        is_number_prefix |= in_area_row & tokens.is_in(load_word_list("addresses", "plots"))
        # In "Shop 12, Sector 14" the unit is the only number of the premises.
        is_other_number = tokens.match_regex(r"^\d{1,4}\pL?$") & ~is_area & ~is_unit
        is_premises = tokens.mark_last(is_unit & tokens.match_regex(r"^\d")) & in_area_row
        is_premises &= tokens.count_in_row(is_other_number) == 0
        is_unit, is_unit_phrase = is_unit & ~is_premises, is_unit_phrase & ~is_premises | is_area
    is_usable = ~is_separator & ~is_unit_phrase & ~is_number_prefix
    is_street_type = tokens.is_in(street_types.values())
    is_direction = tokens.is_in(directions.values())
    is_numeric = is_usable & tokens.match_regex(r"^\d{1,6}[a-z]?$")
    is_numeric &= ~tokens.mark_following(tokens.is_in(["hwy", "route", "rte"]))
    is_numeric &= tokens.count_in_row(tokens.is_in(["nostreet"])) == 0
    # A number that comes long after the street's name is a postcode.
    starts_segment = tokens.mark_following(is_separator | is_number_prefix)
    starts_segment &= tokens.match_regex(r"^\d{1,3}\D?$")
    usable_counts = tokens.count_before(is_usable)
    is_near_start = tokens.count_before(is_separator) <= 1
    is_near_start &= usable_counts <= _MAX_WORDS_BEFORE_HOUSE_NUMBER
    is_house_number = tokens.mark_first(is_numeric & (is_near_start | starts_segment))
    # Five or more digits are a house number only near the start, or between a comma and a street.
    is_house_number &= (
        ~tokens.match_regex(r"^\d{5,}")
        | (usable_counts <= 1)
        | tokens.mark_following(is_separator)
        & (tokens.count_before(is_street_type) == 0)
        & tokens.mark_preceding(is_usable)
    )
    # Drop the end of a number range, as in "12-14 High St".
    is_usable &= ~(
        is_numeric
        & tokens.mark_following(is_house_number)
        & tokens.mark_preceding(is_usable & ~is_street_type & ~is_numeric)
    )
    in_street_line = _mark_street_line(tokens, is_usable, is_house_number)
    is_name_word = in_street_line & ~is_house_number & ~is_direction & ~is_street_type
    # The street ends at its type, or at a number that follows its name.
    follows_name = tokens.count_before(is_name_word) > 0
    is_last_street_type = is_street_type & ~tokens.mark_preceding(is_street_type)
    ends_street = in_street_line & follows_name & (is_last_street_type | is_house_number)
    is_after_street = tokens.count_before(ends_street) > 0
    is_after_street &= ~(
        tokens.mark_following(tokens.mark_first(ends_street)) & (is_direction | is_house_number)
    )
    in_street_line &= ~is_after_street
    is_name_word &= in_street_line
    is_street_name = is_name_word | (
        (tokens.count_in_row(is_name_word) == 0) & in_street_line & ~is_house_number
    )
    street_counts = tokens.count_before(in_street_line)
    is_locality = ~in_street_line & ~is_unit_phrase & (street_counts > 0)
    is_locality &= street_counts == tokens.count_in_row(in_street_line)
    is_particle = tokens.is_in(load_word_list("addresses", "particles"))
    is_particle &= tokens.count_in_row(is_street_name & ~is_particle) > 0
    street = tokens.map_vocabulary(_strip_street_suffixes).join_tokens(
        is_street_name & ~is_particle & ~tokens.is_in(["nostreet"])
    )
    if has_areas:
        areas = area_tokens.join_tokens(is_area)
        street = pc.utf8_trim(pc.binary_join_element_wise(street, areas, " "), " ")
    return {
        "house_number": pc.utf8_ltrim(tokens.join_tokens(is_house_number), "0"),
        "street": street,
        "street_type": tokens.join_tokens(
            tokens.mark_last(in_street_line & is_street_type & ~is_street_name)
        ),
        "direction": tokens.join_tokens(
            tokens.mark_first(in_street_line & is_direction & ~is_street_name)
        ),
        "unit": tokens.join_tokens(tokens.mark_first(is_unit)),
        **_parse_locality(tokens.join_tokens(is_locality)),
    }


def _strip_street_suffixes(vocabulary: pa.Array) -> pa.Array:
    vocabulary = strings.replace_regex(vocabulary, r"^(\d+)(st|nd|rd|th)$", r"\1")
    return strings.replace_regex(vocabulary, r"(\pL{3})(strasse|straat|str)$", r"\1")


def _parse_locality(localities: pa.Array) -> dict[str, pa.Array]:
    """Return the city and postcode in the text after the street, ignoring region and country."""
    if not strings.get_byte_lengths(localities).any():
        return {"city": localities, "postcode": localities}
    matches = pc.extract_regex(localities, _POSTCODE_PATTERN)
    before, postcode, after = (pc.struct_field(matches, part) for part in range(3))
    remainder = pc.coalesce(pc.binary_join_element_wise(before, after, ","), localities)
    city = strings.replace_regex(strings.replace_regex(remainder, r"^[ ,#]+"), r",.*")
    regions = "|".join(load_word_list("addresses", "region_codes"))
    city = strings.replace_regex(city, rf"(^| )({regions})( usa?)? *$")
    return {"city": clean_city(city), "postcode": clean_postcode(postcode.fill_null(""))}


def clean_city(cells: pa.Array) -> pa.Array:
    """Return city names without optional affixes, as in New York City or Frankfurt am Main."""
    folded = blank_placeholders(strings.fold_text(cells), "words")
    endings = "|".join(load_word_list("addresses", "city_endings"))
    tokens = Tokens.from_strings(
        strings.replace_regex(folded, rf"^(city|town) of | ({endings})( \d+)?$")
    )
    return tokens.replace_tokens(load_spelling_map("addresses", "words")).join_tokens()


def clean_postcode(cells: pa.Array) -> pa.Array:
    """Return postcodes without a ZIP+4 suffix or leading zeros, which spreadsheets drop."""
    codes = blank_placeholders(
        strings.fold_text(clean_spreadsheet_numbers(cells)), "words", "postcodes"
    )
    codes = strings.replace_regex(codes, r"^(\d{4,5}) \d{4}$|^(\d{5})\d{4}$", r"\1\2")
    return pc.utf8_ltrim(strings.translate_bytes(codes, strings.ALPHANUMERIC_TABLE), "0")


def clean_unit(cells: pa.Array) -> pa.Array:
    """Return the unit identifier in each second address line."""
    tokens = Tokens.from_strings(_fold_address(cells))
    is_unit, _ = _mark_units(tokens)
    is_bare_unit = tokens.match_regex(r"^(\pL?\d{1,4}\pL?|\pL)$") & (
        tokens.count_in_row(~tokens.start_mask) == 0
    )
    return tokens.join_tokens(tokens.mark_first(is_unit | is_bare_unit))
