"""Inference of address parts and coordinates from formats, ranges and relations."""

import math
from functools import partial

import numpy as np
import pyarrow.compute as pc

from erdesk.recipe.inference.column_predicates import MAX_LATITUDE, is_coordinate, is_text
from erdesk.recipe.inference.column_profile import MAJORITY_FRACTION, ColumnProfile
from erdesk.recipe.inference.column_relations import measure_dependency
from erdesk.recipe.inference.field_candidates import PRIMARY_FIELDS, is_unlabelled
from erdesk.recipe.inference.missing_fields import MissingFieldMapper
from erdesk.recipe.inference.name_scores import holds_person_names

_ADDRESS_FIELDS = ("address", "city", "region", "postcode")

# The minimum score at which a column is mapped to each field.
_MIN_ADDRESS_SCORE = 0.7
_MIN_HOUSE_NUMBER_SCORE = 0.25
_MIN_POSTCODE_SCORE = 0.7
_MIN_LISTED_CITY_SCORE = 0.3
_MIN_CITY_SCORE = 0.1

_MIN_NUMBERED_ADDRESS_FRACTION = 0.3  # Below this, house numbers may be in another column.
_MIN_HOUSE_NUMBER_DIGIT_FRACTION = 0.9
# House numbers are skewed or large, unlike ages and days of the month.
_MIN_HOUSE_NUMBER_SKEW = 3
_MAX_AGE = 120
_MIN_DEPENDENCY = 0.5
_MIN_CITY_WORDS_FRACTION = 0.7
_POSTCODE_AREA_LENGTH = 2
_LISTED_CITY_WEIGHT = 2


def infer_listed_city(mapper: MissingFieldMapper) -> None:
    """Map a column of known cities, if it is unlabelled or completes a street address."""
    mapper.infer_unlabelled_field("city", _score_as_listed_city, _MIN_LISTED_CITY_SCORE)
    if mapper.get_columns("address", "postcode"):
        mapper.infer_field("city", _score_as_listed_city, MAJORITY_FRACTION)


def infer_location_fields(mapper: MissingFieldMapper) -> None:
    """Map the coordinates and address parts that no header identifies."""
    _infer_coordinates(mapper)
    if mapper.get_columns(*_ADDRESS_FIELDS) or not mapper.preset.compares_other_columns:
        mapper.infer_unlabelled_field("address", _score_as_address, _MIN_ADDRESS_SCORE)
    if "address" in mapper.mapping:
        _infer_house_number(mapper)
        mapper.infer_field("postcode", partial(_score_as_postcode, mapper), _MIN_POSTCODE_SCORE)
    if mapper.get_columns("address", "postcode"):
        mapper.infer_unlabelled_field("city", partial(_score_as_city, mapper), _MIN_CITY_SCORE)


def _infer_coordinates(mapper: MissingFieldMapper) -> None:
    if mapper.is_missing("latitude") and mapper.is_missing("longitude"):
        columns = sorted(
            filter(is_coordinate, mapper.get_unlabelled_columns()), key=_rank_as_longitude
        )
        if len(columns) > 1 and not _rank_as_longitude(columns[0])[0]:
            mapper.mapping.update(latitude=columns[:1], longitude=columns[-1:])
    if "latitude" in mapper.mapping:
        mapper.infer_field("longitude", is_coordinate, min_score=1)
        if "longitude" not in mapper.mapping:
            del mapper.mapping["latitude"]


def _rank_as_longitude(column: ColumnProfile) -> tuple[bool, float]:
    """Return a sort key. Where both ranges fit a latitude, the greater median usually is one."""
    return bool(np.abs(column.numbers).max() > MAX_LATITUDE), -float(np.median(column.numbers))


def _infer_house_number(mapper: MissingFieldMapper) -> None:
    numbered_fraction = mapper.mapping["address"][0].get_pattern_fraction("numbered_street")
    if mapper.is_missing("house_number") and numbered_fraction < _MIN_NUMBERED_ADDRESS_FRACTION:
        columns = mapper.get_unmapped_columns()
        mapper.map_best_column(
            "house_number", columns, _score_as_house_number, _MIN_HOUSE_NUMBER_SCORE
        )


def _score_as_address(column: ColumnProfile) -> float:
    return column.get_pattern_fraction("numbered_street") * column.get_pattern_fraction("letters")


def _score_as_house_number(column: ColumnProfile) -> float:
    header, numbers = column.header, column.numbers
    if (
        column.is_key
        or header.tags & {"bookkeeping", "passing"}
        or column.get_pattern_fraction("digits") <= _MIN_HOUSE_NUMBER_DIGIT_FRACTION
    ):
        return 0
    # A bare "No." or "Numéro" has both tags; "ID" has only the first.
    has_number_header = len(header.tokens) == 1 and header.tags >= {"identifier", "neutral"}
    has_range = len(numbers) and numbers.max() >= min(
        _MAX_AGE, _MIN_HOUSE_NUMBER_SKEW * float(np.median(numbers))
    )
    is_eligible = has_number_header or (has_range and is_unlabelled(column))
    return column.get_pattern_fraction("small_number") * bool(is_eligible)


def _score_as_postcode(mapper: MissingFieldMapper, column: ColumnProfile) -> float:
    """Score the format. A column with a header must also determine the city or the region."""
    score = (
        column.get_pattern_fraction("postcode_format")
        + column.get_pattern_fraction("four_digits")
        - column.get_pattern_fraction("year_format")
    )
    if score < _MIN_POSTCODE_SCORE or is_unlabelled(column):
        return score
    area_columns = mapper.get_columns("city", "region")
    return score * any(_is_in_one_postcode_area(mapper, area, column) for area in area_columns)


def _score_as_listed_city(column: ColumnProfile) -> float:
    return column.get_pattern_fraction("town") * math.sqrt(column.fill_rate)


def _score_as_city(mapper: MissingFieldMapper, column: ColumnProfile) -> float:
    """Score place names. Of several areas that the postcode follows, the smallest is the city."""
    if (
        not is_text(column)
        or column.get_pattern_fraction("words") < _MIN_CITY_WORDS_FRACTION
        or holds_person_names(column)
    ):
        return 0
    follows_postcode = any(
        _is_in_one_postcode_area(mapper, column, postcode_column)
        for postcode_column in mapper.get_columns("postcode")
    )
    listed_score = _LISTED_CITY_WEIGHT * column.get_pattern_fraction("town")
    return (listed_score + follows_postcode * (_MIN_CITY_SCORE + column.distinct_ratio)) * (
        column.fill_rate
    )


def _is_in_one_postcode_area(
    mapper: MissingFieldMapper, area_column: ColumnProfile, postcode_column: ColumnProfile
) -> bool:
    """Return True if each value of `area_column` mostly has one prefix in `postcode_column`."""
    prefixes = pc.utf8_slice_codeunits(postcode_column.cells, 0, _POSTCODE_AREA_LENGTH)
    name_columns = mapper.get_columns(*PRIMARY_FIELDS, "first_name", "last_name")[:2]
    return measure_dependency(area_column.cells, prefixes, name_columns) >= _MIN_DEPENDENCY
