"""Comparison of the columns that could name the rows of a source."""

from functools import lru_cache

from erdesk.recipe.inference.column_predicates import is_text
from erdesk.recipe.inference.column_profile import ColumnProfile, SourceProfile
from erdesk.recipe.inference.content_inference import infer_types_from_content
from erdesk.recipe.inference.name_scores import holds_person_names, score_as_name, score_coverage

_NAME_TYPES = frozenset(
    ("main", "name", "last_name", "display_name", "company", "trade_name", "place", "title")
) | {"authors", "artist"}
# A column is context if another name column has this many times its distinct values.
_MIN_PERSON_COUNT_RATIO = 2
_MIN_NAME_COUNT_RATIO = 4
_MIN_NAME_SCORE = 0.4
_MIN_SUBJECT_COVERAGE = 0.6
_BUSINESS_WORD_BONUS = 0.5
_PROFILE_CACHE_SIZE = 4


@lru_cache(maxsize=_PROFILE_CACHE_SIZE)
def find_name_columns(profile: SourceProfile) -> tuple[ColumnProfile, ...]:
    """Return the text columns whose header and format do not rule out the name of the row.

    A person under a header such as "Physician" counts only if they outrank every other name.
    """
    columns = list(filter(_may_name_rows, profile.columns))
    own_columns = [column for column in columns if "someone_else" not in column.header.qualifiers]
    max_own_count = max(
        (
            column.distinct_count
            for column in own_columns
            if column.header.semantic_types or score_as_row_name(column) >= _MIN_NAME_SCORE
        ),
        default=0,
    )
    subject_columns = [
        column
        for column in columns
        if column not in own_columns
        and column.distinct_count >= _MIN_PERSON_COUNT_RATIO * max_own_count
        and score_coverage(column) >= _MIN_SUBJECT_COVERAGE
        and (holds_person_names(column) or column.header.semantic_types[:1] == ("last_name",))
    ]
    return (*own_columns, *sorted(subject_columns, key=score_coverage)[-1:])


def _may_name_rows(column: ColumnProfile) -> bool:
    header = column.header
    if column.is_key or header.qualifiers & {"about", "secondary"}:
        return False
    has_name_header = (
        header.semantic_types[0] in _NAME_TYPES
        if header.semantic_types
        else header.is_unnamed or not header.tags & {"bookkeeping", "passing", "identifier"}
    )
    return has_name_header and is_text(column) and not infer_types_from_content(column)


def describes_other_party(column: ColumnProfile) -> bool:
    """Return True if the header of `column` names a person who is not the subject of the row.

    "Physician phone" describes the subject in a list of physicians, but not in one of patients.
    """
    return "someone_else" in column.header.qualifiers and not any(
        "someone_else" in name_column.header.qualifiers
        and name_column.header.context_tokens == column.header.context_tokens
        for name_column in find_name_columns(column.source_profile)
    )


def score_as_row_name(column: ColumnProfile) -> float:
    """Score `column` as the name of the row, so that people, firms and titles are comparable."""
    if holds_person_names(column):
        return score_coverage(column)
    business_bonus = _BUSINESS_WORD_BONUS * column.get_pattern_fraction("business")
    return score_as_name(column) * (1 + business_bonus)


def is_outranked_name(column: ColumnProfile) -> bool:
    """Return True if `column` names a group of rows that another column tells apart.

    A ward's name is outranked by its candidates' names.
    """
    return any(
        other_column.distinct_count
        >= _get_count_ratio(column, other_column) * column.distinct_count
        and score_as_row_name(other_column) >= _MIN_NAME_SCORE
        for other_column in find_name_columns(column.source_profile)
    )


def _get_count_ratio(column: ColumnProfile, other_column: ColumnProfile) -> int:
    is_only_person = holds_person_names(other_column) and not holds_person_names(column)
    return _MIN_PERSON_COUNT_RATIO if is_only_person else _MIN_NAME_COUNT_RATIO
