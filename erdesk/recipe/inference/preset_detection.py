"""Detection of the preset that best fits a set of sources."""

from collections import Counter
from collections.abc import Iterable

from erdesk.recipe.inference.column_predicates import (
    MAX_CATEGORY_COUNT,
    MAX_CATEGORY_DISTINCT_RATIO,
    is_coordinate,
    is_text,
)
from erdesk.recipe.inference.column_profile import MAJORITY_FRACTION, ColumnProfile, SourceProfile
from erdesk.recipe.inference.column_relations import measure_substring_overlap
from erdesk.recipe.inference.content_inference import infer_types_from_content
from erdesk.recipe.inference.field_candidates import (
    allows_content_inference,
    get_confirmed_types,
    is_excluded_by_header,
    is_unlabelled,
)
from erdesk.recipe.inference.name_scores import holds_person_names, score_as_person_name
from erdesk.recipe.inference.row_name import find_name_columns, is_outranked_name, score_as_row_name

# The score that each semantic type adds to each preset.
_TYPE_WEIGHTS = {
    "people": {
        **dict.fromkeys(("first_name", "last_name", "coauthors"), 2.0),
        **dict.fromkeys(("birth_date", "birth_year", "gender", "national_id"), 1.5),
        **dict.fromkeys(("name", "middle_name", "employer", "occupation", "birth_place"), 1.0),
        "name_prefix": 1.0,
        **dict.fromkeys(("email", "consent"), 0.6),
        **dict.fromkeys(("phone", "address", "postcode"), 0.3),
    },
    "businesses": {
        **dict.fromkeys(("company", "trade_name", "place"), 1.5),
        **dict.fromkeys(("registration_id", "vat_id"), 1.5),
        "bank_account": 0.6,
        "website": 1.2,
        **dict.fromkeys(("phone", "address"), 0.6),
        "latitude": 1.0,
        **dict.fromkeys(("email", "postcode", "city", "category"), 0.3),
    },
    "creators": {"handle": 2.0, "platform": 1.5, "social": 1.0, "display_name": 1.0},
    "listings": {
        **dict.fromkeys(("title", "barcode", "model", "authors", "artist"), 1.2),
        "price": 2.0,
        **dict.fromkeys(("brand", "album", "publisher", "genre", "year", "duration"), 0.8),
        "description": 0.3,
    },
}
_LISTINGS_PRIOR = 0.5  # Listings is the fallback for a table that fits no other preset.
_HANDLE_WITH_PLATFORM_BONUS = 4
_COMPANY_AS_ROW_NAME_BONUS = 6  # Outweighs the name parts of a contact person.
_EMAIL_WITH_AUTHOR_BONUS = 2  # As in a commit log, whose records are people.
_MIN_COMPANY_FILL_RATE = 0.2
_PERSON_TYPES = ("name", "main", "first_name", "last_name")
_VENDOR_WORDS = frozenset(
    ("vendor", "supplier", "creditor", "lieferant", "kreditor", "fournisseur", "proveedor")
) | {"fornitore", "fornecedor", "leverancier"}
_MIN_VENDORS_PER_CONTACT = 0.8
# Scores from the contents of a generic or unlabelled name column.
_MIN_GIVEN_NAME_SCORE = 0.12
_MIN_MAILBOX_OVERLAP = 0.3
_GIVEN_NAME_BONUS = 3
_MIN_PERSON_NAME_SCORE = 0.6
_UNLISTED_NAME_WORD_LIMIT = 3.5
_NEUTRAL_PERSON_NAME_SCORE = 0.5
_PERSON_NAME_WEIGHT = 5
_NON_PERSON_BONUS = 0.3
_BUSINESS_WORD_WEIGHT = 3
_MAX_BUSINESS_WORD_BONUS = 1.5
_MAX_BUSINESS_NAME_WORDS = 10  # Longer text has business words by chance.


def detect_preset(profiles: Iterable[SourceProfile]) -> str:
    """Return the name of the preset with the highest total score over `profiles`."""
    scores: Counter[str] = Counter()
    for profile in profiles:
        scores.update(_score_presets(profile))
    return max(_TYPE_WEIGHTS, key=lambda preset: scores[preset])


def _score_presets(profile: SourceProfile) -> dict[str, float]:
    columns_by_type: dict[str, ColumnProfile] = {}
    for column in sorted(profile.columns, key=lambda column: not column.header.is_exact):
        if not is_excluded_by_header(column):
            semantic_types = get_confirmed_types(column) or (
                infer_types_from_content(column) if allows_content_inference(column) else []
            )
            if semantic_types and not _is_incidental(column, semantic_types[0]):
                columns_by_type.setdefault(semantic_types[0], column)
            elif is_coordinate(column) and is_unlabelled(column):
                columns_by_type.setdefault("latitude", column)
    scores = {
        preset: sum(
            weight for semantic_type, weight in weights.items() if semantic_type in columns_by_type
        )
        for preset, weights in _TYPE_WEIGHTS.items()
    }
    scores["listings"] += _LISTINGS_PRIOR
    if "handle" in columns_by_type and "platform" in columns_by_type:
        scores["creators"] += _HANDLE_WITH_PLATFORM_BONUS
    if "email" in columns_by_type and "authors" in columns_by_type:
        scores["people"] += _EMAIL_WITH_AUTHOR_BONUS
    if _names_rows_by_company(columns_by_type):
        scores["businesses"] += _COMPANY_AS_ROW_NAME_BONUS
    elif not columns_by_type.keys() & {"first_name", "last_name"}:
        _add_name_scores(profile, columns_by_type, scores)
    if _has_contacts_of_businesses(columns_by_type) and scores["people"] >= scores["businesses"]:
        scores["businesses"], scores["people"] = scores["people"], scores["businesses"] - 1
    return scores


def _has_contacts_of_businesses(columns_by_type: dict[str, ColumnProfile]) -> bool:
    """Return True if a business names each row, and a personal name is only its contact's.

    That holds if most rows have no person, or if each row has its own vendor.
    """
    people = [columns_by_type[name] for name in _PERSON_TYPES if name in columns_by_type]
    businesses = [columns_by_type[name] for name in ("company", "place") if name in columns_by_type]
    return bool(people) and any(
        max(person.fill_rate for person in people) < MAJORITY_FRACTION * business.fill_rate
        or (
            not _VENDOR_WORDS.isdisjoint(business.header.tokens)
            and business.distinct_count
            >= _MIN_VENDORS_PER_CONTACT * max(person.distinct_count for person in people)
        )
        for business in businesses
    )


def _is_incidental(column: ColumnProfile, semantic_type: str) -> bool:
    """Return True for a company or title that is sparse, categorical or shared by many names."""
    if semantic_type not in ("company", "trade_name", "place", "title"):
        return False
    is_categorical = (
        column.distinct_count <= MAX_CATEGORY_COUNT
        and column.distinct_ratio < MAX_CATEGORY_DISTINCT_RATIO
    )
    return column.fill_rate < _MIN_COMPANY_FILL_RATE or is_categorical or is_outranked_name(column)


def _names_rows_by_company(columns_by_type: dict[str, ColumnProfile]) -> bool:
    """Return True if a generic name column, such as "Customer", repeats the company column."""
    company_column = columns_by_type.get("company")
    if not company_column or holds_person_names(company_column):
        return False
    return any(
        column.non_empty_count and column.measure_containment(company_column) > MAJORITY_FRACTION
        for column in company_column.source_profile.columns
        if column.header.semantic_types[:1] in (("name",), ("main",)) and column.header.is_exact
    )


def _has_given_names(column: ColumnProfile) -> bool:
    listed_fraction = column.get_pattern_fraction("given_name")
    score = listed_fraction * column.get_pattern_fraction("word") * column.fill_rate
    return score >= _MIN_GIVEN_NAME_SCORE


def _has_mailbox_parts(columns: list[ColumnProfile], email_column: ColumnProfile | None) -> bool:
    """Return True if two of `columns` occur in the mailbox, as a given name and a surname do."""
    if not email_column:
        return False
    overlaps = (measure_substring_overlap(column, email_column) for column in columns)
    return sum(overlap >= _MIN_MAILBOX_OVERLAP for overlap in overlaps) > 1


def _select_name_column(
    profile: SourceProfile, columns_by_type: dict[str, ColumnProfile]
) -> ColumnProfile | None:
    """Return the column that names the rows, unless it is already scored as a company or title."""
    name_column = columns_by_type.get("name") or columns_by_type.get("main")
    if name_column or columns_by_type.keys() & {"company", "trade_name", "place", "title"}:
        return name_column
    return max(find_name_columns(profile), key=score_as_row_name, default=None)


def _add_name_scores(
    profile: SourceProfile, columns_by_type: dict[str, ColumnProfile], scores: dict[str, float]
) -> None:
    """Update `scores` from the contents of a generic or unlabelled name column."""
    untyped_columns = [
        column
        for column in profile.columns
        if allows_content_inference(column) and not infer_types_from_content(column)
    ]
    if any(map(_has_given_names, untyped_columns)) or _has_mailbox_parts(
        untyped_columns, columns_by_type.get("email")
    ):
        scores["people"] += _GIVEN_NAME_BONUS
        return
    name_column = _select_name_column(profile, columns_by_type)
    if not name_column or not is_text(name_column):
        return
    person_score = score_as_person_name(name_column)
    if person_score >= _MIN_PERSON_NAME_SCORE and (
        holds_person_names(name_column) or name_column.mean_word_count < _UNLISTED_NAME_WORD_LIMIT
    ):
        scores["people"] += _PERSON_NAME_WEIGHT * (person_score - _NEUTRAL_PERSON_NAME_SCORE)
        return
    if "coauthors" in columns_by_type:
        # Organisations have collaborators too, so only a personal name makes the list evidence.
        scores["people"] -= _TYPE_WEIGHTS["people"]["coauthors"]
    if name_column.mean_word_count <= _MAX_BUSINESS_NAME_WORDS:
        business_score = _BUSINESS_WORD_WEIGHT * name_column.get_pattern_fraction("business")
        scores["businesses"] += _NON_PERSON_BONUS + min(business_score, _MAX_BUSINESS_WORD_BONUS)
        scores["listings"] += _NON_PERSON_BONUS
