"""Scores from 0 to 1 for how likely a column is to hold the name or title of its records."""

from erdesk.recipe.inference.column_predicates import is_text
from erdesk.recipe.inference.column_profile import ColumnProfile

# The name lists cover only common names, so each list's contribution saturates early.
_MAX_GIVEN_NAME_SCORE = 0.3
_MAX_SURNAME_SCORE = 0.15
_MAX_NAME_LIST_SCORE = 0.35
_NAME_FORMAT_WEIGHT = 0.65
_BUSINESS_WORD_PENALTY = 2
_MIN_PERSON_SCORE = 0.72  # Above _NAME_FORMAT_WEIGHT, which any two words reach.
# Scales up the fraction of listed given names to allow for unlisted ones.
_GIVEN_NAME_COVERAGE_FACTOR = 2
_MAX_PERSON_PENALTY = 0.7
_LIST_PENALTY_DIVISOR = 3
# The length score rises from one word to three, and falls for text as long as a description.
_SINGLE_WORD_SCORE = 0.3
_SCORE_PER_EXTRA_WORD = 0.35
_MAX_TITLE_WORDS = 14
_LONG_TEXT_SCORE = 0.45


def score_as_person_name(column: ColumnProfile) -> float:
    """Score `column` as people's full names."""
    given_name_score = min(column.get_pattern_fraction("given_name"), _MAX_GIVEN_NAME_SCORE)
    surname_score = min(column.get_pattern_fraction("surname"), _MAX_SURNAME_SCORE)
    list_score = min(given_name_score + surname_score, _MAX_NAME_LIST_SCORE)
    business_penalty = _BUSINESS_WORD_PENALTY * column.get_pattern_fraction("business")
    format_score = column.get_pattern_fraction("person") - business_penalty
    return max(0.0, min(1.0, format_score * _NAME_FORMAT_WEIGHT + list_score))


def holds_person_names(column: ColumnProfile) -> bool:
    """Return True if `column` has the format of full names, and enough listed names."""
    return score_as_person_name(column) - column.get_pattern_fraction("town") >= _MIN_PERSON_SCORE


def score_as_title(column: ColumnProfile) -> float:
    """Return `score_as_name`, reduced for people and lists, such as authors or actors."""
    given_name_fraction = _GIVEN_NAME_COVERAGE_FACTOR * column.get_pattern_fraction("given_name")
    person_fraction = column.get_pattern_fraction("initials") + given_name_fraction
    person_penalty = min(person_fraction, _MAX_PERSON_PENALTY)
    list_penalty = column.get_pattern_fraction("list_separator") / _LIST_PENALTY_DIVISOR
    return score_as_name(column) * (1 - person_penalty) * (1 - list_penalty)


def score_as_name(column: ColumnProfile) -> float:
    """Score `column` as the name of any kind of record: full, varied and a few words long."""
    if not is_text(column) or not column.non_empty_count:
        return 0
    word_count = column.mean_word_count
    length_score = min(
        1.0,
        _SINGLE_WORD_SCORE + _SCORE_PER_EXTRA_WORD * (word_count - 1),
        max((_MAX_TITLE_WORDS / word_count) ** 2, _LONG_TEXT_SCORE),
    )
    non_name_fraction = max(map(column.get_pattern_fraction, ("initial", "quantity")))
    return score_coverage(column) * length_score * (1 - non_name_fraction)


def score_coverage(column: ColumnProfile) -> float:
    """Score `column` by its fill rate and, less strongly, its distinct ratio."""
    return column.fill_rate * column.distinct_ratio**0.5
