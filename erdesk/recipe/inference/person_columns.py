"""Inference of a person's name and birth date parts from word lists, ranges and relations."""

import math
from functools import partial

import numpy as np

from erdesk.recipe.inference.column_predicates import MIN_CELLS_FOR_CARDINALITY, are_birth_years
from erdesk.recipe.inference.column_profile import MAJORITY_FRACTION, ColumnProfile
from erdesk.recipe.inference.column_relations import measure_dependency, measure_substring_overlap
from erdesk.recipe.inference.field_candidates import is_unlabelled
from erdesk.recipe.inference.field_selection import MAX_EXCLUSIVE_COOCCURRENCE
from erdesk.recipe.inference.missing_fields import MissingFieldMapper
from erdesk.recipe.inference.name_scores import holds_person_names, score_as_person_name

NAME_PARTS = ("first_name", "last_name")

# The minimum score at which a column is mapped to each field. Word lists cover only common
# values, so the scores that depend on them have low thresholds.
_MIN_NAME_PART_SCORE = 0.1
_MIN_MIDDLE_NAME_SCORE = 0.6
_MIN_FULL_NAME_SCORE = 0.45
_MIN_ALTERNATIVE_NAME_SCORE = 0.6
_MIN_COMPANY_SCORE = 0.1
_MIN_DATE_PART_FRACTION = 0.9

# Preconditions of the scores.
_MIN_SINGLE_WORD_FRACTION = 0.6
_MAX_CITY_FRACTION_IN_NAMES = 0.3
_MIN_DISTINCT_NAMES = 30
_MIN_DISTINCT_NAME_RATIO = 0.5  # Applies to samples too small for _MIN_DISTINCT_NAMES.
_MIN_DISTINCT_INITIALS = 10
_MAX_MONTH, _MAX_DAY = 12, 31

# Weights within the scores.
_UNLISTED_NAME_WEIGHT = 0.2
_GIVEN_NAME_COVERAGE_FACTOR = 2
_GENDER_DEPENDENCY_WEIGHT = 0.5
_NAME_DISTINCTNESS_EXPONENT = 0.25  # Low, because duplicates repeat their names.


def infer_person_fields(mapper: MissingFieldMapper) -> None:
    """Map the name and the birth date parts that no header identifies."""
    if "name" not in mapper.mapping:
        _infer_name(mapper)
    _infer_alternative_names(mapper)
    if "birth_date" not in mapper.mapping:
        _infer_birth_date_parts(mapper)


def _infer_name(mapper: MissingFieldMapper) -> None:
    mapping = mapper.mapping
    has_labelled_part = bool(mapper.get_columns(*NAME_PARTS))
    mapper.infer_field("first_name", _score_as_listed_given_name, _MIN_NAME_PART_SCORE)
    mapper.infer_field("last_name", partial(_score_as_surname, mapper), _MIN_NAME_PART_SCORE)
    # One name part is weaker evidence than a column of full names.
    if not has_labelled_part and not all(part in mapping for part in NAME_PARTS):
        mapper.infer_field("name", _score_as_full_name, _MIN_FULL_NAME_SCORE)
    if "name" in mapping:
        for part in NAME_PARTS:
            mapping.pop(part, None)
        return
    had_name_part = bool(mapper.get_columns(*NAME_PARTS))
    mapper.infer_unlabelled_field(
        "first_name", partial(_score_as_unlisted_given_name, mapper), _MIN_NAME_PART_SCORE
    )
    mapper.infer_field("last_name", partial(_score_as_surname, mapper), _MIN_NAME_PART_SCORE)
    if "last_name" in mapping:
        mapper.infer_unlabelled_field("middle_name", _score_as_middle_name, _MIN_MIDDLE_NAME_SCORE)
    elif "first_name" in mapping and not had_name_part:
        mapping["name"] = mapping.pop("first_name")


def _infer_alternative_names(mapper: MissingFieldMapper) -> None:
    """Map a full name or company column that is non-empty only in rows without a name."""

    def fills_unnamed_rows(column: ColumnProfile) -> bool:
        name_columns = mapper.get_columns("name", *NAME_PARTS)
        return bool(name_columns) and all(
            column.measure_cooccurrence(name_column) < MAX_EXCLUSIVE_COOCCURRENCE
            for name_column in name_columns
        )

    def score_as_person(column: ColumnProfile) -> float:
        return score_as_person_name(column) * fills_unnamed_rows(column)

    def score_as_company(column: ColumnProfile) -> float:
        business_score = column.get_pattern_fraction("business") * column.distinct_ratio
        return business_score * fills_unnamed_rows(column)

    mapper.infer_field("name", score_as_person, _MIN_ALTERNATIVE_NAME_SCORE)
    mapper.infer_field("company", score_as_company, _MIN_COMPANY_SCORE)


def _infer_birth_date_parts(mapper: MissingFieldMapper) -> None:
    mapper.infer_unlabelled_field("birth_year", _score_as_birth_year, _MIN_DATE_PART_FRACTION)
    for field, previous_field, upper_bound in (
        ("birth_month", "birth_year", _MAX_MONTH),
        ("birth_day", "birth_month", _MAX_DAY),
    ):
        if previous_field in mapper.mapping:
            scorer = partial(_score_as_date_part, upper_bound)
            mapper.infer_unlabelled_field(field, scorer, _MIN_DATE_PART_FRACTION)


def _score_as_birth_year(column: ColumnProfile) -> float:
    year_fraction = column.get_pattern_fraction("year_format")
    return year_fraction * (len(column.numbers) > 0 and are_birth_years(column.numbers))


def _score_as_date_part(upper_bound: int, column: ColumnProfile) -> float:
    """Return the fraction of cells from 1 to `upper_bound`, if they cover most of that range."""
    numbers = column.numbers[(column.numbers >= 1) & (column.numbers <= upper_bound)]
    if len(numbers) < MIN_CELLS_FOR_CARDINALITY or len(np.unique(numbers)) <= upper_bound / 2:
        return 0
    return len(numbers) / len(column.sampled_cells) * column.get_pattern_fraction("integer")


def _may_be_name_part(column: ColumnProfile) -> bool:
    min_distinct_count = min(column.non_empty_count * _MIN_DISTINCT_NAME_RATIO, _MIN_DISTINCT_NAMES)
    return (
        column.get_pattern_fraction("word") >= _MIN_SINGLE_WORD_FRACTION
        and column.get_pattern_fraction("initial") < MAJORITY_FRACTION
        and column.get_pattern_fraction("town") <= _MAX_CITY_FRACTION_IN_NAMES
        and column.distinct_count >= min_distinct_count
    )


def _score_as_unlisted_name(column: ColumnProfile) -> float:
    """Score `column` by format alone: full, varied and one word long."""
    distinctness = column.distinct_ratio**_NAME_DISTINCTNESS_EXPONENT
    format_score = column.get_pattern_fraction("word") - column.get_pattern_fraction("town")
    return _UNLISTED_NAME_WEIGHT * format_score * column.fill_rate * distinctness


def _measure_name_overlap(mapper: MissingFieldMapper, column: ColumnProfile) -> float:
    """Return the fraction of cells that occur in the row's mailbox or full name."""
    name_columns = [
        *mapper.get_columns("email"),
        *filter(holds_person_names, mapper.profile.columns),
    ]
    return max(map(partial(measure_substring_overlap, column), name_columns), default=0)


def _score_as_listed_given_name(column: ColumnProfile) -> float:
    listed_fraction = column.get_pattern_fraction("given_name")
    return listed_fraction * column.get_pattern_fraction("word") * math.sqrt(column.fill_rate)


def _score_as_unlisted_given_name(mapper: MissingFieldMapper, column: ColumnProfile) -> float:
    """Prefer the column that determines the gender, or that starts the mailbox."""
    if not _may_be_name_part(column):
        return 0
    relation_scores = [
        *(
            _GENDER_DEPENDENCY_WEIGHT
            * measure_dependency(column.cells, gender.cells, mapper.get_columns("last_name"))
            for gender in mapper.get_columns("gender")
        ),
        *map(column.measure_prefix_overlap, mapper.get_columns("email")),
    ]
    listed_fraction = column.get_pattern_fraction("given_name")
    return _score_as_unlisted_name(column) + listed_fraction + max([0, *relation_scores])


def _score_as_surname(mapper: MissingFieldMapper, column: ColumnProfile) -> float:
    if not _may_be_name_part(column):
        return 0
    score = column.get_pattern_fraction("surname") * math.sqrt(column.fill_rate)
    if "first_name" not in mapper.mapping:
        return score
    format_score = _score_as_unlisted_name(column) * is_unlabelled(column)
    return score + format_score + _measure_name_overlap(mapper, column)


def _score_as_middle_name(column: ColumnProfile) -> float:
    is_varied = column.distinct_count >= min(column.non_empty_count, _MIN_DISTINCT_INITIALS)
    given_name_score = _GIVEN_NAME_COVERAGE_FACTOR * column.get_pattern_fraction("given_name")
    format_score = column.get_pattern_fraction("word") * is_varied
    return (column.get_pattern_fraction("initial") + given_name_score) * format_score


def _score_as_full_name(column: ColumnProfile) -> float:
    distinctness = column.distinct_ratio**_NAME_DISTINCTNESS_EXPONENT
    coverage = distinctness * column.fill_rate**_NAME_DISTINCTNESS_EXPONENT
    return score_as_person_name(column) * coverage - column.get_pattern_fraction("town")
