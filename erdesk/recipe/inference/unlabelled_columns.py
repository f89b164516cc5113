"""Inference of fields that have no recognised header or format, such as names and cities."""

import math
from collections.abc import Iterable
from functools import partial

from erdesk.fields.presets import Preset
from erdesk.recipe.inference.column_predicates import is_text
from erdesk.recipe.inference.column_profile import ColumnProfile, SourceProfile
from erdesk.recipe.inference.column_relations import measure_word_overlap
from erdesk.recipe.inference.field_candidates import allows_content_inference, get_primary_field
from erdesk.recipe.inference.field_selection import ColumnsByField
from erdesk.recipe.inference.header_confirmation import confirms_semantic_type
from erdesk.recipe.inference.location_columns import infer_listed_city, infer_location_fields
from erdesk.recipe.inference.missing_fields import MissingFieldMapper, get_unmapped_columns
from erdesk.recipe.inference.name_scores import holds_person_names, score_as_name, score_as_title
from erdesk.recipe.inference.person_columns import NAME_PARTS, infer_person_fields
from erdesk.recipe.inference.row_name import score_as_row_name

__all__ = [
    "MIN_TOKEN_SIMILARITY",
    "compute_token_similarity",
    "get_unmapped_columns",
    "infer_missing_fields",
    "map_by_similar_columns",
]

MIN_TOKEN_SIMILARITY = 0.25
_TEXT_FIELDS = ("brand", "category", "employer", "headline")
_MIN_WORD_COUNT_RATIO, _MAX_WORD_COUNT_RATIO = 0.6, 1.6

# The minimum score at which a column is mapped to each field.
_MIN_HANDLE_SCORE = 0.3
_MIN_PRIMARY_SCORE = 0.1
_MIN_FALLBACK_PRIMARY_SCORE = 0.05
_MIN_MODEL_SCORE = 0.2
_MIN_BRAND_SCORE = 0.5
_MIN_DESCRIPTION_SCORE = 0.5
_MIN_YEAR_SCORE = 0.8

# Preconditions of the scores.
_MIN_ALPHANUMERIC_FRACTION = 0.7
_MAX_BRAND_DISTINCT_RATIO = 0.5

# Weights within the scores.
_DESCRIPTION_SCORE_FACTOR = 0.5
_CONTACT_SCORE_FACTOR = 0.4
_FILL_RATE_TIE_BREAK = 0.01


def compute_token_similarity(left_column: ColumnProfile, right_column: ColumnProfile) -> float:
    """Return the cosine similarity of two columns' token sets; 0 if they share under two tokens."""
    shared_count = len(left_column.tokens & right_column.tokens)
    return (
        shared_count / math.sqrt(len(left_column.tokens) * len(right_column.tokens))
        if shared_count > 1
        else 0
    )


def map_by_similar_columns(
    profile: SourceProfile, mapping: ColumnsByField, other_mappings: Iterable[ColumnsByField]
) -> None:
    """Add to `mapping` each unmapped column whose tokens resemble a field's in `other_mappings`."""
    unmapped_columns = [
        column
        for column in get_unmapped_columns(profile, mapping)
        if allows_content_inference(column) and is_text(column)
    ]
    matches = [
        (compute_token_similarity(column, columns[0]), field, column)
        for other_mapping in other_mappings
        for field, columns in other_mapping.items()
        if field not in mapping and not _has_other_name_form(field, mapping)
        for column in unmapped_columns
        if confirms_semantic_type(column, field)
        and _MIN_WORD_COUNT_RATIO
        < column.mean_word_count / (columns[0].mean_word_count or 1)
        < _MAX_WORD_COUNT_RATIO
    ]
    for similarity, field, column in sorted(
        matches, key=lambda match: (-match[0], match[1], match[2].index)
    ):
        if (
            similarity >= MIN_TOKEN_SIMILARITY
            and field not in mapping
            and column in unmapped_columns
        ):
            mapping[field] = [column]
            unmapped_columns.remove(column)


def _has_other_name_form(field: str, mapping: ColumnsByField) -> bool:
    """Return True if `field` is a full name and `mapping` has name parts, or the reverse.

    A second name column then belongs to another person.
    """
    has_name_parts = any(part in mapping for part in NAME_PARTS)
    return has_name_parts if field == "name" else field in NAME_PARTS and "name" in mapping


def infer_missing_fields(profile: SourceProfile, mapping: ColumnsByField, preset: Preset) -> None:
    """Add to `mapping` the fields of `preset` that word lists, ranges and relations identify."""
    mapper = MissingFieldMapper(profile, mapping, preset)
    primary_field = get_primary_field(preset)
    if primary_field == "name":
        infer_person_fields(mapper)
    infer_listed_city(mapper)
    if primary_field != "name":
        mapper.infer_field("handle", _score_as_handle, _MIN_HANDLE_SCORE)
    if set(mapping) <= set(_TEXT_FIELDS) or (
        primary_field != "name" and primary_field not in mapping
    ):
        _infer_primary_field(mapper, primary_field)
    infer_location_fields(mapper)
    if "title" in mapping:
        _infer_title_attributes(mapper, mapping["title"][0])


def _infer_primary_field(mapper: MissingFieldMapper, field: str) -> None:
    """Map the primary `field`, falling back to weaker columns so that a source has a field."""
    mapping = mapper.mapping
    scorer = {"title": score_as_title, "company": _score_as_company}.get(field, score_as_row_name)
    description_score = max(map(scorer, mapping.get("description", ())), default=0)
    min_score = max(description_score * _DESCRIPTION_SCORE_FACTOR, _MIN_PRIMARY_SCORE)
    mapper.infer_field(field, scorer, min_score)
    if field in mapping:
        return
    non_key_columns = [column for column in mapper.get_unmapped_columns() if not column.is_key]
    sole_field = next(iter(mapping)) if len(mapping) == 1 else None
    if description_score:
        mapping[field] = mapping.pop("description")
    elif sole_field and sole_field in _TEXT_FIELDS:
        mapping[field] = mapping.pop(sole_field)
    elif mapper.preset.compares_other_columns:
        mapper.map_best_column(field, non_key_columns, score_as_name, _MIN_FALLBACK_PRIMARY_SCORE)
    if not mapping:
        columns = non_key_columns or mapper.get_unmapped_columns()
        mapper.map_best_column(field, columns, _score_as_last_resort, min_score=0)


def _infer_title_attributes(mapper: MissingFieldMapper, title_column: ColumnProfile) -> None:
    """Map the year, and the model, brand and description, which share words with the title."""
    mapper.infer_field("model", partial(_score_as_model, title_column), _MIN_MODEL_SCORE)
    mapper.infer_field("brand", partial(_score_as_brand, title_column), _MIN_BRAND_SCORE)
    mapper.infer_unlabelled_field(
        "description", partial(_score_as_description, title_column), _MIN_DESCRIPTION_SCORE
    )
    mapper.infer_unlabelled_field(
        "year", lambda column: column.get_pattern_fraction("year_format"), _MIN_YEAR_SCORE
    )


def _score_as_company(column: ColumnProfile) -> float:
    """Return `score_as_row_name`, reduced for people, who are usually the company's contacts."""
    return score_as_row_name(column) * (_CONTACT_SCORE_FACTOR if holds_person_names(column) else 1)


def _score_as_description(title_column: ColumnProfile, column: ColumnProfile) -> float:
    if column.mean_word_count <= title_column.mean_word_count:
        return 0
    return measure_word_overlap(column, title_column)


def _score_as_handle(column: ColumnProfile) -> float:
    distinct_token_score = column.get_pattern_fraction("token") * column.distinct_ratio
    return distinct_token_score * column.get_pattern_fraction("letters")


def _score_as_last_resort(column: ColumnProfile) -> float:
    return score_as_name(column) + column.fill_rate * _FILL_RATE_TIE_BREAK


def _score_as_model(title_column: ColumnProfile, column: ColumnProfile) -> float:
    code_fraction = column.get_pattern_fraction("code")
    if code_fraction * column.get_pattern_fraction("letters") <= _MIN_ALPHANUMERIC_FRACTION:
        return 0
    return column.measure_containment(title_column)


def _score_as_brand(title_column: ColumnProfile, column: ColumnProfile) -> float:
    if column.distinct_ratio >= _MAX_BRAND_DISTINCT_RATIO:
        return 0
    return column.measure_prefix_overlap(title_column)
