"""Custom fields for the informative columns outside the built-in fields, aligned across sources."""

import re

from erdesk.fields.presets import Preset
from erdesk.fields.registry import FIELDS
from erdesk.recipe.inference.column_predicates import is_text
from erdesk.recipe.inference.column_profile import ColumnProfile, SourceProfile
from erdesk.recipe.inference.column_roles import (
    ColumnRole,
    ColumnRoles,
    get_known_type,
    infer_column_roles,
)
from erdesk.recipe.inference.field_candidates import (
    get_confirmed_types,
    get_primary_field,
    has_recognised_headers,
    is_excluded_by_header,
)
from erdesk.recipe.inference.field_selection import ColumnsByField, MappingsBySource
from erdesk.recipe.inference.header_parser import get_custom_field_type
from erdesk.recipe.inference.numeric_columns import (
    find_shared_identifier_columns,
    has_identifier_header,
)
from erdesk.recipe.inference.unlabelled_columns import (
    MIN_TOKEN_SIMILARITY,
    compute_token_similarity,
    get_unmapped_columns,
)
from erdesk.recipe.model import RESERVED_FIELD_NAMES, Recipe

MAX_INFERRED_CUSTOM_FIELDS = 12
_MAX_DERIVED_NAME_LENGTH = 50  # Leaves room for suffixes within the limit on field names.
_DISTINCT_COUNT_CAP = 100  # Beyond this, columns are ranked by fill rate alone.
_MIN_COMPLETE_FILL_RATE = 0.9
_CONTEXT_TYPES = ("birth_region", "nationality")
_PERSONAL_TYPES = ("birth_place", "death_date", "occupation", "age", *_CONTEXT_TYPES)


def derive_field_name(header: str) -> str:
    """Return a valid, unreserved custom field name derived from `header`."""
    words = re.findall(r"[^\W_]+", header.casefold())
    name = "_".join(words)[:_MAX_DERIVED_NAME_LENGTH] or "column"
    return f"{name}_text" if name in FIELDS or name in RESERVED_FIELD_NAMES else name


class CustomFieldBuilder:
    """Adds custom fields to the `mappings` of `new_profiles`, and collects their settings."""

    def __init__(
        self, recipe: Recipe, mappings: MappingsBySource, new_profiles: list[SourceProfile]
    ) -> None:
        self._mappings, self._new_profiles = mappings, new_profiles
        self.field_types = dict(recipe.fields)
        self.roles: dict[str, str] = dict(recipe.matching.roles)
        self.passthrough_fields = list(recipe.outputs.passthrough)

    def add_entity_fields(self, preset: Preset, profiles: list[SourceProfile]) -> None:
        """Add a field for each informative column that the mappings of `profiles` lack."""
        mappings = {
            profile: mapping
            for profile, mapping in self._mappings.items()
            if profile in profiles or profile not in self._new_profiles
        }
        for columns in find_shared_identifier_columns(mappings):
            if any(column.source_profile in profiles for column in columns):
                self._add_identifier_field(columns)
        for profile in profiles:
            if get_primary_field(preset) == "name":
                self._add_personal_fields(profile)
            column_roles = infer_column_roles(profile, mappings[profile], preset)
            renamed_columns = [
                column
                for column in column_roles
                if not has_identifier_header(column)
                and (preset.compares_other_columns or not has_recognised_headers(profile))
            ]
            self.add_column_fields(column_roles, renamed_columns)

    def add_column_fields(
        self, column_roles: ColumnRoles, renamed_columns: list[ColumnProfile]
    ) -> None:
        """Map the most informative of `column_roles`, reusing the fields of other sources.

        `renamed_columns` are exported under their field's name, and the rest under their headers.
        """
        columns = sorted(
            column_roles,
            key=lambda column: (
                column_roles[column].role == "context",
                -column.fill_rate * min(column.distinct_count, _DISTINCT_COUNT_CAP),
            ),
        )
        names = {
            column: _choose_field_name(column) for column in columns[:MAX_INFERRED_CUSTOM_FIELDS]
        }
        existing_fields = {
            field: field_columns[0]
            for source_mapping in self._mappings.values()
            for field, field_columns in source_mapping.items()
            if field in self.field_types
        }
        reserved_names = {name for column, name in names.items() if not column.is_unnamed}
        available_fields = {
            field: column
            for field, column in existing_fields.items()
            if field not in reserved_names
        }
        for column, name in names.items():
            mapping = self._mappings[column.source_profile]
            if name not in existing_fields or column.is_unnamed:
                name = _find_similar_field(column, available_fields, mapping) or name
            while name in mapping or (
                name in existing_fields and _has_name_conflict(column, existing_fields[name])
            ):
                name += "_2"
            mapping[name] = [column]
            if name not in self.field_types and column not in renamed_columns:
                self.passthrough_fields.append(name)
            self._declare_field(name, column_roles[column])

    def _declare_field(self, name: str, column_role: ColumnRole) -> None:
        """Record the type and role of the field `name`, unless it already exists."""
        if name not in self.field_types:
            self.field_types[name], self.roles[name] = column_role.field_type, column_role.role

    def _add_personal_fields(self, profile: SourceProfile) -> None:
        mapping = self._mappings[profile]
        for column in get_unmapped_columns(profile, mapping):
            for name in set(get_confirmed_types(column)) & set(_PERSONAL_TYPES):
                is_redundant = name == "age" and any(
                    birth_column.fill_rate >= _MIN_COMPLETE_FILL_RATE
                    for field in ("birth_date", "birth_year")
                    for birth_column in mapping.get(field, ())
                )
                if column.distinct_count > 1 and not (
                    is_excluded_by_header(column) or is_redundant or name in mapping
                ):
                    mapping[name] = [column]
                    column_role = ColumnRole(
                        get_custom_field_type(name) or "text",
                        "context" if name in _CONTEXT_TYPES else "descriptive",
                    )
                    self._declare_field(name, column_role)

    def _add_identifier_field(self, columns: list[ColumnProfile]) -> None:
        """Map `columns`, which hold one identifier in different sources, to one code field."""
        mapped_fields = [
            field
            for column in columns
            for field, field_columns in self._mappings[column.source_profile].items()
            if column in field_columns
        ]
        name = mapped_fields[0] if mapped_fields else derive_field_name(columns[0].name)
        # An earlier source that does not map an existing field was configured so on purpose.
        if name in self.field_types:
            columns = [column for column in columns if column.source_profile in self._new_profiles]
        self._declare_field(name, ColumnRole("code", "identifying"))
        for column in columns:
            mapping = self._mappings[column.source_profile]
            if column in get_unmapped_columns(column.source_profile, mapping):
                mapping.setdefault(name, [column])


def _choose_field_name(column: ColumnProfile) -> str:
    known_type = get_known_type(column)
    if known_type and known_type not in FIELDS and column.header.is_exact:
        return known_type
    return derive_field_name(column.name)


def _find_similar_field(
    column: ColumnProfile, available_fields: dict[str, ColumnProfile], mapping: ColumnsByField
) -> str | None:
    """Return the one of `available_fields` whose tokens are most similar to `column`'s, or None."""
    similarities = [
        (compute_token_similarity(column, other_column), field)
        for field, other_column in available_fields.items()
        if field not in mapping and is_text(column) == is_text(other_column)
    ]
    similarity, field = max(similarities, default=(0, None))
    return field if similarity >= MIN_TOKEN_SIMILARITY else None


def _has_name_conflict(column: ColumnProfile, other_column: ColumnProfile) -> bool:
    return (
        column.is_unnamed and compute_token_similarity(column, other_column) < MIN_TOKEN_SIMILARITY
    )
