"""Candidate fields for each column, evaluated one column at a time."""

import math
from dataclasses import dataclass
from enum import IntEnum
from itertools import chain

from erdesk.fields.presets import Preset
from erdesk.recipe.inference.column_predicates import (
    MAX_CATEGORY_DISTINCT_RATIO,
    SINGLE_WORD_LIMIT,
    has_old_dates,
    is_url,
)
from erdesk.recipe.inference.column_profile import MAJORITY_FRACTION, ColumnProfile, SourceProfile
from erdesk.recipe.inference.consent import infer_consent_field
from erdesk.recipe.inference.content_inference import (
    AMBIGUOUS_TYPES,
    UNAMBIGUOUS_TYPES,
    infer_types_from_content,
)
from erdesk.recipe.inference.header_confirmation import confirms_semantic_type
from erdesk.recipe.inference.name_scores import holds_person_names
from erdesk.recipe.inference.row_name import describes_other_party, is_outranked_name

PRIMARY_FIELDS = ("name", "company", "display_name", "title")
# Headers count as recognised if one column in ten has a known header, up to three columns.
_COLUMNS_PER_RECOGNISED_HEADER = 10
_MAX_REQUIRED_HEADERS = 3
# Types that describe the person even when the header also names an organisation.
_PERSON_LEVEL_TYPES = frozenset(
    ("employer", "registration_id", "vat_id", "consent", "consent_date")
)
# Each semantic type maps to the first of its fields that the preset has.
_FIELD_PREFERENCES = {
    "last_seen": ("updated_at",),
    "created": ("updated_at",),
    "county": ("region",),
    "authors": ("name", "display_name"),
    "artist": ("name", "display_name"),
    "national_id": ("national_id", "tax_id"),
    "tax_id": ("national_id", "tax_id"),
    "vat_id": ("tax_id", "registration_id"),
    "trade_name": ("trade_name", "company"),
    "social": ("handle", "website"),
    "handle": ("handle", "website"),
    "place": ("company", "title"),
    "company": ("company",),
    "name": ("name", "display_name", "company", "title"),
    "display_name": ("display_name", "name", "company", "title"),
    "title": ("title", "headline", "company", "display_name"),
}


class CandidateStrength(IntEnum):
    """The evidence for a candidate, from weakest to strongest."""

    CONTENT_ONLY = 1
    PARTIAL_HEADER = 2  # The header has other words, which may change its meaning.
    EXACT_HEADER = 3


@dataclass(frozen=True)
class FieldCandidate:
    """A proposal to map `column` to `field`."""

    column: ColumnProfile
    field: str
    semantic_type: str
    strength: CandidateStrength

    @property
    def is_secondary(self) -> bool:
        return "secondary" in self.column.header.qualifiers


def get_primary_field(preset: Preset) -> str:
    """Return the field that names a record of `preset`."""
    return next(field for field in preset.fields if field in PRIMARY_FIELDS)


def get_confirmed_types(column: ColumnProfile) -> list[str]:
    """Return the semantic types of the header of `column` that its contents confirm."""
    if field := infer_consent_field(column):
        return [field]
    semantic_types = [
        semantic_type
        for semantic_type in column.header.semantic_types
        if semantic_type != "consent"
    ]
    confirmed_types = [
        semantic_type
        for semantic_type in semantic_types
        if confirms_semantic_type(column, semantic_type)
        and not _is_context_name(column, semantic_type)
    ]
    content_types = infer_types_from_content(column) if len(confirmed_types) > 1 else []
    return sorted(confirmed_types, key=lambda semantic_type: semantic_type not in content_types)


def _is_context_name(column: ColumnProfile, semantic_type: str) -> bool:
    """Return True for a header such as "Ward name" over a value that groups the rows."""
    return (
        semantic_type in ("main", "title")
        and not column.header.is_exact
        and is_outranked_name(column)
    )


def is_excluded_by_header(column: ColumnProfile) -> bool:
    """Return True if the header marks `column` as a fax, metadata or another party's values."""
    header = column.header
    if {"consent", "consent_date"} & set(header.semantic_types) or infer_consent_field(column):
        # In "do not contact by phone", "by" does not introduce another person.
        return "someone_else" in header.qualifiers and "by" not in header.tokens
    is_fax = "fax" in header.semantic_types or "fax" in header.modifier_types
    if is_fax or describes_other_party(column):
        return True
    return "about" in header.qualifiers or bool(header.modifier_types and not header.semantic_types)


def has_misleading_header(column: ColumnProfile) -> bool:
    """Return True if the contents of `column` contradict every semantic type of its header."""
    if "consent" in column.header.semantic_types and not infer_types_from_content(column):
        return False  # A counter or a billing flag, which no other field should take.
    return (
        bool(column.header.semantic_types)
        and not get_confirmed_types(column)
        and not is_excluded_by_header(column)
    )


def allows_content_inference(column: ColumnProfile) -> bool:
    """Return True if the header of `column` does not rule out inference from its contents."""
    header = column.header
    if column.is_key or not column.non_empty_count or is_excluded_by_header(column):
        return False
    if header.is_unnamed or has_misleading_header(column):
        return True
    return not header.semantic_types and not header.tags & {"bookkeeping", "passing", "identifier"}


def is_unlabelled(column: ColumnProfile) -> bool:
    """Return True if the header of `column` is a placeholder, wrong or in an unknown language."""
    return (
        column.header.is_unnamed
        or has_misleading_header(column)
        or not has_recognised_headers(column.source_profile)
    )


def has_recognised_headers(profile: SourceProfile) -> bool:
    """Return True if the headers of `profile` are in a known language.

    Types that contents alone reveal do not count, as words such as "email" are in every language.
    """
    recognised_columns = (
        column
        for column in profile.columns
        if get_confirmed_types(column) and not infer_types_from_content(column)
    )
    required_count = min(
        _MAX_REQUIRED_HEADERS, math.ceil(len(profile.columns) / _COLUMNS_PER_RECOGNISED_HEADER)
    )
    # Labels such as "Category" are often appended to a file whose own headers are unknown.
    has_varied_column = False
    for count, column in enumerate(recognised_columns, 1):
        has_varied_column |= column.distinct_ratio >= MAX_CATEGORY_DISTINCT_RATIO
        if has_varied_column and count >= required_count:
            return True
    return False


def find_field_candidates(profile: SourceProfile, preset: Preset) -> list[FieldCandidate]:
    """Return at most one candidate per column of `profile`: from its header, else its contents."""
    columns = [column for column in profile.columns if not _belongs_to_organisation(column, preset)]
    candidates = [
        candidate for column in columns if (candidate := _match_by_header(column, preset))
    ]
    matched_columns = {candidate.column for candidate in candidates}
    shifted_types = _find_shifted_types(profile)
    for column in columns:
        if column not in matched_columns and (
            candidate := _match_by_contents(column, preset, shifted_types)
        ):
            candidates.append(candidate)
    return candidates


def _find_shifted_types(profile: SourceProfile) -> set[str]:
    """Return the types of exact headers that contents contradict, if there are several.

    Several such headers indicate that the columns have shifted relative to the header row.
    """
    contradicted_types = [
        column.header.semantic_types
        for column in profile.columns
        if has_misleading_header(column) and column.header.is_exact
    ]
    return set(chain.from_iterable(contradicted_types)) if len(contradicted_types) > 1 else set()


def _belongs_to_organisation(column: ColumnProfile, preset: Preset) -> bool:
    """Return True if `column` describes a person's organisation, as "company phone" does.

    "Business phone" is the person's direct line, so it is exempt.
    """
    header = column.header
    if get_primary_field(preset) != "name" or "business" in header.tokens:
        return False
    personal_types = _PERSON_LEVEL_TYPES.intersection(header.semantic_types)
    has_organisation_modifier = (
        header.modifier_types & {"company", "place", "employer"}
        or "dealt_with" in header.qualifiers
    )
    return (
        bool(has_organisation_modifier) and not personal_types and not infer_consent_field(column)
    )


def _match_by_header(column: ColumnProfile, preset: Preset) -> FieldCandidate | None:
    header = column.header
    # An opt-out column may be empty in every sampled row.
    if is_excluded_by_header(column) or not (
        column.non_empty_count or header.is_exact or infer_consent_field(column)
    ):
        return None
    # A person's home address outranks their business address.
    is_exact = header.is_exact and not (
        get_primary_field(preset) == "name" and "company" in header.modifier_types
    )
    for semantic_type in get_confirmed_types(column):
        if (field := _get_preset_field(column, semantic_type, preset)) and not (
            column.is_key and not header.is_exact
        ):
            return FieldCandidate(
                column,
                field,
                semantic_type,
                CandidateStrength.EXACT_HEADER if is_exact else CandidateStrength.PARTIAL_HEADER,
            )
    return None


def _match_by_contents(
    column: ColumnProfile, preset: Preset, shifted_types: set[str]
) -> FieldCandidate | None:
    """Return a candidate from the cells. `shifted_types` have their header on another column."""
    semantic_types = [
        semantic_type
        for semantic_type in infer_types_from_content(column)
        if semantic_type != "consent" and _get_preset_field(column, semantic_type, preset)
    ]
    # Notes often quote the email address of someone else.
    is_prose = "passing" in column.header.tags and column.mean_word_count >= SINGLE_WORD_LIMIT
    if not semantic_types or column.is_key or (is_prose and semantic_types[0] == "email"):
        return None
    semantic_type = semantic_types[0]
    if semantic_type == "name_prefix" and "someone_else" not in column.header.qualifiers:
        return FieldCandidate(column, semantic_type, semantic_type, CandidateStrength.CONTENT_ONLY)
    is_ambiguous = semantic_type in AMBIGUOUS_TYPES or (
        semantic_type == "address" and preset.compares_other_columns
    )
    # A header such as "Hire date" names another event, however old the dates are.
    is_birth_date = (
        semantic_type == "birth_date" and has_old_dates(column) and "when" not in column.header.tags
    )
    if is_ambiguous and not (is_unlabelled(column) or is_birth_date):
        return None
    is_unambiguous = (
        semantic_type in UNAMBIGUOUS_TYPES and "fax" not in column.header.semantic_types
    )
    header_allows = not is_excluded_by_header(column) and (
        semantic_type == "email" or "identifier" not in column.header.tags
    )
    is_shifted = (
        semantic_type in shifted_types and semantic_type not in column.header.semantic_types
    )
    if allows_content_inference(column) or (is_unambiguous and (header_allows or is_shifted)):
        return FieldCandidate(
            column,
            _get_preset_field(column, semantic_type, preset) or semantic_type,
            semantic_type,
            CandidateStrength.CONTENT_ONLY,
        )
    return None


def _get_preset_field(column: ColumnProfile, semantic_type: str, preset: Preset) -> str | None:
    """Return the field of `preset` for `column` with `semantic_type`, or None."""
    primary_field = get_primary_field(preset)
    if semantic_type == "main":
        return primary_field
    if (
        semantic_type == "website"
        and "handle" in preset.fields
        and column.get_pattern_fraction("profile") >= MAJORITY_FRACTION
    ):
        return "handle"
    if semantic_type == "place" and primary_field == "name":
        # In a CRM export, a contact's account name is their organisation.
        is_account_name = column.header.tokens[-2:] == ("account", "name")
        return "company" if is_account_name and not holds_person_names(column) else None
    if semantic_type == "created" and preset.compares_other_columns:
        return None
    fields = _FIELD_PREFERENCES.get(semantic_type, (semantic_type,))
    field = next((name for name in fields if name in preset.fields), None)
    if field == "website" and semantic_type != field and not is_url(column):
        return None
    if field == "headline" and not (
        column.header.is_exact and confirms_semantic_type(column, field)
    ):
        return None
    return field
