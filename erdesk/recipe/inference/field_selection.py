"""Selection among one source's field candidates, so that each value is mapped only once."""

from collections import defaultdict
from dataclasses import replace

from erdesk.fields.presets import Preset
from erdesk.fields.registry import FIELDS
from erdesk.recipe.inference.address_selection import remove_foreign_parts, separate_addresses
from erdesk.recipe.inference.column_profile import MAJORITY_FRACTION, ColumnProfile, SourceProfile
from erdesk.recipe.inference.field_candidates import (
    PRIMARY_FIELDS,
    CandidateStrength,
    FieldCandidate,
    find_field_candidates,
    get_primary_field,
    has_misleading_header,
)
from erdesk.recipe.inference.name_scores import score_as_person_name, score_as_title, score_coverage

# The columns mapped to each field in one source.
ColumnsByField = dict[str, list[ColumnProfile]]
MappingsBySource = dict[SourceProfile, ColumnsByField]

_CONSENT_FIELDS = ("consent", "consent_date")
_IDENTIFIER_FIELDS = (
    "email",
    "phone",
    "website",
    "handle",
    "national_id",
    "registration_id",
    "tax_id",
    "bank_account",
    "trade_name",
    "barcode",
)
# Several columns of these fields are parts of one value, such as two surnames.
_MULTIPART_FIELDS = ("first_name", "last_name", "address_2")
_TIMESTAMP_TYPES = ("created", "last_seen", "updated_at")  # In increasing preference.

# Columns that are rarely non-empty in the same row are alternative locations of one value.
MAX_EXCLUSIVE_COOCCURRENCE = 0.05
_MIN_CONTACT_NAME_SCORE = 0.75
_SAME_TYPE_BONUS = 0.2  # For a candidate whose semantic type is the field itself.
_MIN_COPY_CONTAINMENT = 0.9
_MIN_PLACE_DISTINCT_RATIO = 0.95  # A repeated place is a branch or parent, not the record's name.
_MIN_FULL_NAME_FRACTION = 0.8
_MIN_CELLS_FOR_SWAP = 20
_MIN_SWAP_MARGIN = 0.2
_MIN_REDUNDANT_COOCCURRENCE = 0.98


def select_field_columns(profile: SourceProfile, preset: Preset) -> ColumnsByField:
    """Return the columns of `profile` that map to each field of `preset`."""
    candidates_by_field: dict[str, list[FieldCandidate]] = defaultdict(list)
    for candidate in find_field_candidates(profile, preset):
        candidates_by_field[candidate.field].append(candidate)
    if get_primary_field(preset) == "name":
        _assign_company_fields(candidates_by_field)
    if len(candidates_by_field["company"]) > 1:
        companies = [
            candidate for candidate in candidates_by_field["company"] if not _is_contact(candidate)
        ]
        candidates_by_field["company"] = companies or candidates_by_field["company"]
    if candidates_by_field["first_name"] and candidates_by_field["last_name"]:
        candidates_by_field["name"] = [
            candidate
            for candidate in candidates_by_field["name"]
            if candidate.strength == CandidateStrength.EXACT_HEADER
        ]
    if not candidates_by_field["company"]:
        candidates_by_field["company"] = [
            replace(candidate, field="company")
            for candidate in candidates_by_field.pop("trade_name", [])
        ]
    second_address_columns = []
    if address_candidates := candidates_by_field["address"]:
        second_address_columns = separate_addresses(
            candidates_by_field, _select_columns(address_candidates)
        )
    remove_foreign_parts(candidates_by_field, _select_columns)
    mapping = {
        field: _select_columns(candidates)
        for field, candidates in candidates_by_field.items()
        if candidates
    }
    if second_address_columns and "second_address" in preset.fields:
        mapping.setdefault("second_address", second_address_columns)
    _reconcile_name_fields(mapping)
    return mapping


def _is_contact(candidate: FieldCandidate) -> bool:
    """Return True if a `candidate` for the company field holds people's names."""
    holds_people = (
        "contact" in candidate.column.header.tokens
        or score_as_person_name(candidate.column) >= _MIN_CONTACT_NAME_SCORE
    )
    return candidate.semantic_type == "name" or (candidate.semantic_type == "main" and holds_people)


def _assign_company_fields(candidates_by_field: dict[str, list[FieldCandidate]]) -> None:
    """Move each company candidate to "employer" if its rows also have a person's name."""
    name_columns = [
        candidate.column
        for field in ("name", "first_name", "last_name")
        for candidate in candidates_by_field[field]
    ]
    for candidate in candidates_by_field.pop("company", []):
        cooccurrence = max(
            (candidate.column.measure_cooccurrence(name_column) for name_column in name_columns),
            default=0,
        )
        field = (
            "employer"
            if cooccurrence >= MAJORITY_FRACTION or not candidate.column.non_empty_count
            else "company"
        )
        candidates_by_field[field].append(replace(candidate, field=field))


def _rank_candidate(candidate: FieldCandidate) -> tuple[float, ...]:
    """Return the sort key of `candidate`; the greatest key is the best."""
    column = candidate.column
    if candidate.field == "updated_at":
        return (
            column.fill_rate >= MAJORITY_FRACTION,
            _TIMESTAMP_TYPES.index(candidate.semantic_type),
            column.fill_rate,
            -column.index,
        )
    priority = column.fill_rate if candidate.strength == CandidateStrength.CONTENT_ONLY else 0.0
    if candidate.field in PRIMARY_FIELDS:
        priority = score_as_title(column) if candidate.field == "title" else score_coverage(column)
    # Rounding leaves near ties to the later criteria.
    priority = round(priority + _SAME_TYPE_BONUS * (candidate.semantic_type == candidate.field), 1)
    is_unambiguous = not column.header.ambiguous
    return (
        bool(column.non_empty_count),
        not candidate.is_secondary,
        candidate.strength,
        "mobile" not in column.header.tags,
        # A sole trader's personal number comes after a VAT number.
        (candidate.field, candidate.semantic_type) != ("tax_id", "national_id"),
        priority,
        is_unambiguous,
        -len(column.header.context_tokens),
        round(column.fill_rate, 1),
        -column.index,
    )


def _select_columns(candidates: list[FieldCandidate]) -> list[ColumnProfile]:
    """Return the column of the best of `candidates`, and those that complement it."""
    best, *alternatives = sorted(candidates, key=_rank_candidate, reverse=True)
    selected_columns = [best.column]
    for candidate in alternatives:
        if candidate.field in _CONSENT_FIELDS or (
            _is_complementary(candidate, selected_columns)
            and all(
                candidate.column.measure_containment(other_column) < _MIN_COPY_CONTAINMENT
                for other_column in selected_columns
            )
        ):
            selected_columns.append(candidate.column)
    if best.field in _MULTIPART_FIELDS:
        selected_columns.sort(key=lambda column: ("final_part" in column.header.tags, column.index))
    return selected_columns


def _is_complementary(candidate: FieldCandidate, selected_columns: list[ColumnProfile]) -> bool:
    """Return True if `candidate` adds values that `selected_columns` lack."""
    column, field = candidate.column, candidate.field
    is_unlabelled = column.is_unnamed or has_misleading_header(column)
    if field in _IDENTIFIER_FIELDS and FIELDS[field].multi_valued:
        return candidate.strength > CandidateStrength.CONTENT_ONLY or is_unlabelled
    if not column.non_empty_count or (
        candidate.strength < CandidateStrength.EXACT_HEADER and not is_unlabelled
    ):
        return False
    if field in PRIMARY_FIELDS and FIELDS[field].multi_valued and candidate.is_secondary:
        return field != "name" or column.get_pattern_fraction("person") >= MAJORITY_FRACTION
    if candidate.is_secondary or (
        candidate.semantic_type == "place" and column.distinct_ratio < _MIN_PLACE_DISTINCT_RATIO
    ):
        return False
    # "Surname 2" continues "Surname 1". "Buyer surname" does not continue "Surname".
    is_continuation = (
        field in _MULTIPART_FIELDS
        and column.header.context_tokens == selected_columns[0].header.context_tokens
    )
    return is_continuation or all(
        column.measure_cooccurrence(other_column) < MAX_EXCLUSIVE_COOCCURRENCE
        for other_column in selected_columns
    )


def _reconcile_name_fields(mapping: ColumnsByField) -> None:
    for part, missing_part in ("first_name", "last_name"), ("last_name", "first_name"):
        if part not in mapping or missing_part in mapping:
            continue
        column = mapping[part][0]
        # Beside "Vorname", "Name" is the surname; beside "Apellido", "Nombre" is the given name.
        if "name" in mapping and column.measure_containment(mapping["name"][0]) < MAJORITY_FRACTION:
            mapping[missing_part] = mapping.pop("name")[:1]
        elif (
            "name" not in mapping
            and column.get_pattern_fraction("person") >= _MIN_FULL_NAME_FRACTION
        ):
            mapping["name"] = mapping.pop(part)
    if "first_name" in mapping and "last_name" in mapping:
        _fix_swapped_names(mapping)
        _drop_repeated_names(mapping)


def _fix_swapped_names(mapping: ColumnsByField) -> None:
    first_column, last_column = mapping["first_name"][0], mapping["last_name"][0]
    given_name_excess = last_column.get_pattern_fraction("given_name")
    given_name_excess -= first_column.get_pattern_fraction("given_name")
    if (
        first_column.non_empty_count >= _MIN_CELLS_FOR_SWAP
        and given_name_excess > _MIN_SWAP_MARGIN
        and first_column.get_pattern_fraction("surname")
        >= last_column.get_pattern_fraction("surname")
    ):
        mapping["first_name"], mapping["last_name"] = mapping["last_name"], mapping["first_name"]


def _drop_repeated_names(mapping: ColumnsByField) -> None:
    """Unmap each full name column, unless it holds aliases or covers rows without name parts."""
    parts = mapping["first_name"][0], mapping["last_name"][0]
    retained_columns = [
        column
        for column in mapping.pop("name", [])
        if "secondary" in column.header.qualifiers
        or max(map(column.measure_cooccurrence, parts)) < _MIN_REDUNDANT_COOCCURRENCE
    ]
    if retained_columns:
        mapping["name"] = retained_columns
