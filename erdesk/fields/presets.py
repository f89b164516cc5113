"""Presets from resources/presets: the fields, non-match classes and guards of a record type."""

import math
import tomllib
from dataclasses import dataclass, field, replace
from functools import cache
from importlib.resources import files
from typing import Any, Literal

EntityLevel = Literal["site", "organisation"]
LevelCondition = dict[str, list[str]]
"""The level keys that satisfy the condition, by comparison name. "missing" is a valid key."""


@dataclass(frozen=True)
class Guard:
    """A rule on comparison levels that overrides the match score."""

    name: str
    label: str
    effect: Literal["separates", "doubts", "flags"]
    """Prevent the merge; prevent it and open a case; or allow it and open a case."""
    short_label: str = ""
    """An abbreviation of `label` for the review queue."""
    when: LevelCondition = field(default_factory=dict)
    unless: LevelCondition = field(default_factory=dict)
    """The guard is not triggered if any one of these conditions holds."""
    only_agreeing: list[str] = field(default_factory=list)
    """If not empty, strong agreement in any other comparison suppresses the guard."""
    conflicts: LevelCondition = field(default_factory=dict)
    """By custom field type, the levels of a conflict. Each such field gets its own guard."""
    suggestion: str = "separate"
    disable_threshold: float | None = None
    """The guard is disabled if it would be triggered by this fraction of true matches."""
    stays_if_non_matches_dominate: bool = True
    """If True, it stays enabled while it is triggered by more non-matches than matches."""
    disabled_for_linkage: bool = False
    """If True, it is disabled between duplicate-free sources, where a tie reveals the risk."""
    reason: str = "guard"
    used_in_training: bool = True
    """If True, it detects a disagreement, not missing evidence, so training can use it."""
    learnable: bool = True
    """If False, answers never lift it."""
    entity_level: EntityLevel | None = None
    """The only entity level at which it applies; None for all."""

    @property
    def is_separating(self) -> bool:
        return self.effect == "separates"


@dataclass(frozen=True)
class NonMatchClass:
    """A latent class of non-matching pairs that agree on many fields, such as relatives."""

    name: str
    label: str
    agreement_ranges: dict[str, list[float]] = field(default_factory=dict)
    """By comparison: the minimum, prior and maximum fraction of pairs that agree like matches."""
    unconstrained: bool = False
    """If True, each level's probability is estimated independently of the match class."""
    related: bool = True
    prior_pair_ratio: float = 1.0
    """The expected number of pairs in this class per matching pair."""
    max_pair_ratio: float = math.inf
    """The upper bound on that ratio."""
    similar_comparisons: list[str] = field(default_factory=list)
    """Comparisons in which its pairs often have similar but unequal values."""
    dominant_levels: dict[str, str] = field(default_factory=dict)
    """By comparison: the level of nearly all its pairs."""
    required_comparisons: list[str] = field(default_factory=list)
    """The class is omitted if these are unavailable, as it would be identical to matches."""
    frequency_parts: list[str] = field(default_factory=list)
    """Parts whose value frequency raises the class prior, as with a chain's name.

    The adjustment is attributed to the comparison named first.
    """
    entity_level: EntityLevel | None = None
    """The only entity level at which it applies; None for all."""


@dataclass(frozen=True)
class Preset:
    """The matching configuration of one record type, such as people or businesses."""

    name: str
    label: str
    noun: str
    fields: tuple[str, ...]
    name_parts: tuple[str, ...]
    """The parts that make up a record's name."""
    non_match_label: str
    non_match_classes: tuple[NonMatchClass, ...]
    guards: tuple[Guard, ...]
    match_threshold: float
    review_threshold: float
    compares_other_columns: bool = False
    min_exact_duplicate_values: int = 3
    """Identical records with at least this many values count once in value frequencies."""
    phrases: list[list[str]] = field(default_factory=list)
    """Each is a summary phrase, followed by the level labels that it replaces together."""


def _parse_guard(table: dict[str, Any]) -> Guard:
    guard = Guard(
        name=table.pop("name"),
        label=table.pop("label"),
        effect=table.pop("effect"),
        short_label=table.pop("brief", Guard.short_label),
        when=table.pop("when", {}),
        unless=table.pop("unless", {}),
        only_agreeing=table.pop("only", []),
        conflicts=table.pop("conflicts", {}),
        suggestion=table.pop("suggests", Guard.suggestion),
        disable_threshold=table.pop("yields_at", Guard.disable_threshold),
        stays_if_non_matches_dominate=table.pop(
            "fears_rivals", Guard.stays_if_non_matches_dominate
        ),
        disabled_for_linkage=table.pop("yields_to_linking", Guard.disabled_for_linkage),
        reason=table.pop("reason", Guard.reason),
        used_in_training=table.pop("teaches", Guard.used_in_training),
        learnable=table.pop("learnable", Guard.learnable),
        entity_level=table.pop("entity_level", None),
    )
    _reject_unknown_keys(guard.name, table)
    return guard


def _parse_non_match_class(table: dict[str, Any]) -> NonMatchClass:
    non_match_class = NonMatchClass(
        name=table.pop("name"),
        label=table.pop("label"),
        agreement_ranges=table.pop("shares", {}),
        unconstrained=table.pop("free", NonMatchClass.unconstrained),
        related=table.pop("related", NonMatchClass.related),
        prior_pair_ratio=table.pop("pairs", NonMatchClass.prior_pair_ratio),
        max_pair_ratio=table.pop("most_pairs", NonMatchClass.max_pair_ratio),
        similar_comparisons=table.pop("alike", []),
        dominant_levels=table.pop("mostly", {}),
        required_comparisons=table.pop("needs", []),
        frequency_parts=table.pop("grows_with", []),
        entity_level=table.pop("entity_level", None),
    )
    _reject_unknown_keys(non_match_class.name, table)
    return non_match_class


def _parse_preset(name: str, table: dict[str, Any]) -> Preset:
    preset = Preset(
        name=name,
        label=table.pop("label"),
        noun=table.pop("noun"),
        fields=tuple(table.pop("fields").split()),
        name_parts=tuple(table.pop("names").split()),
        non_match_label=table.pop("strangers"),
        non_match_classes=tuple(map(_parse_non_match_class, table.pop("rivals"))),
        guards=tuple(map(_parse_guard, table.pop("guards"))),
        match_threshold=table.pop("merge_line"),
        review_threshold=table.pop("review_line"),
        compares_other_columns=table.pop("other_columns", Preset.compares_other_columns),
        min_exact_duplicate_values=table.pop("copy_values", Preset.min_exact_duplicate_values),
        phrases=table.pop("phrases", []),
    )
    _reject_unknown_keys(preset.name, table)
    return preset


def _reject_unknown_keys(name: str, remaining: dict[str, Any]) -> None:
    if remaining:
        raise ValueError(f"The preset table {name!r} has unknown keys: {sorted(remaining)}.")


def _load_presets() -> dict[str, Preset]:
    directory = files("erdesk.resources") / "presets"
    tables = {
        path.name.removesuffix(".toml"): tomllib.loads(path.read_text("utf-8"))
        for path in directory.iterdir()
        if path.name.endswith(".toml")
    }
    order = sorted(tables, key=lambda name: (tables[name].pop("order"), name))
    return {name: _parse_preset(name, tables[name]) for name in order}


PRESETS = _load_presets()


@cache
def get_preset(name: str, entity_level: EntityLevel) -> Preset:
    """Return the preset `name` with only the classes and guards that apply at `entity_level`."""
    preset, levels = PRESETS[name], (None, entity_level)
    return replace(
        preset,
        non_match_classes=tuple(
            non_match_class
            for non_match_class in preset.non_match_classes
            if non_match_class.entity_level in levels
        ),
        guards=tuple(guard for guard in preset.guards if guard.entity_level in levels),
    )
