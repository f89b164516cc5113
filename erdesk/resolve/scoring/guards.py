"""Guards: rules on comparison levels that flag, question or forbid a merge at any score."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import replace

import numpy as np

from erdesk.common.array_types import BoolArray, IntArray
from erdesk.common.level_masks import look_up_flags
from erdesk.fields.field_type import Comparison, ComparisonLevel
from erdesk.fields.presets import Guard

EFFECT_NONE, EFFECT_FLAG, EFFECT_DOUBT, EFFECT_SEPARATE = range(4)
EFFECTS_BY_NAME = {"flags": EFFECT_FLAG, "doubts": EFFECT_DOUBT, "separates": EFFECT_SEPARATE}
MAX_FIELD_GUARDS = 100
"""Limits the guards of one expansion, since a guard number is stored in one byte."""
UNIDENTIFIED_GUARD = Guard(
    name="unidentified",
    label="no identifying field agrees",
    effect="doubts",
    short_label="no identifier in common",
    suggestion="insufficient",
    used_in_training=False,
)
FAILED_FIT_GUARD = replace(
    UNIDENTIFIED_GUARD,
    name="failed_fit",
    label="no identifying field agrees closely",
    short_label="not beyond doubt",
)


class GuardSet:
    """The active guards, numbered from 1 with the strongest effect first. 0 means no guard."""

    def __init__(self, active: Iterable[Guard], disabled_by_fit: Collection[str]) -> None:
        self.active = sorted(active, key=lambda guard: -EFFECTS_BY_NAME[guard.effect])
        self.disabled_by_fit = disabled_by_fit
        """The names of the guards that fitting found to reject too many matches."""
        self.effects = np.array(
            [EFFECT_NONE, *(EFFECTS_BY_NAME[guard.effect] for guard in self.active)], np.uint8
        )
        """The effect code, indexed by guard number."""

    def get_guard(self, number: int) -> Guard | None:
        return self.active[number - 1] if number else None


def _select_level_keys(
    comparison: Comparison, predicate: Callable[[ComparisonLevel], bool]
) -> list[str]:
    return [level.key for level in comparison.levels if predicate(level)]


def _build_field_guard(template: Guard, comparison: Comparison, level_keys: list[str]) -> Guard:
    """Return a copy of `template` that is triggered by `level_keys` of `comparison`."""
    return replace(
        template,
        name=f"{template.name}:{comparison.name}",
        label=f"different {comparison.label.lower()}",
        short_label="",
        when={comparison.name: level_keys},
        used_in_training=True,
    )


def expand_guards(guards: Iterable[Guard], comparisons: Sequence[Comparison]) -> list[Guard]:
    """Replace each guard that has `conflicts` by one guard per custom field that it covers."""
    expanded: list[Guard] = []
    field_guards: list[Guard] = []
    for guard in guards:
        if not guard.conflicts:
            expanded.append(guard)
        field_guards += [
            _build_field_guard(guard, comparison, guard.conflicts[comparison.custom_type])
            for comparison in comparisons
            if comparison.custom_type in guard.conflicts and comparison.role != "context"
        ]
    return expanded + field_guards[:MAX_FIELD_GUARDS]


def build_mandatory_guards(
    comparisons: Sequence[Comparison], *, has_fit_failed: bool
) -> list[Guard]:
    """Return the guards of every preset, which neither the fit nor a recipe can disable.

    A merge needs identifying agreement. After a failed fit, that agreement must be strong, and
    only context may disagree.
    """

    def require_agreement(guard: Guard, predicate: Callable[[ComparisonLevel], bool]) -> Guard:
        unless = {
            comparison.name: _select_level_keys(comparison, predicate)
            for comparison in comparisons
            if comparison.role == "identifying"
        }
        return replace(guard, unless=unless)

    guards = [require_agreement(UNIDENTIFIED_GUARD, lambda level: level.is_informative_agreement)]
    if has_fit_failed:
        guards.append(require_agreement(FAILED_FIT_GUARD, lambda level: level.is_strong_agreement))
        guards += [
            _build_field_guard(
                FAILED_FIT_GUARD,
                comparison,
                _select_level_keys(comparison, lambda level: level.is_disagreement),
            )
            for comparison in comparisons
            if comparison.role != "context"
        ][:MAX_FIELD_GUARDS]
    return guards


def is_guard_triggered(
    guard: Guard, comparisons: Sequence[Comparison | None], levels: IntArray
) -> BoolArray:
    """Mark the columns of `levels` that trigger `guard`. An ignored comparison is None.

    Agreement in a context comparison never suppresses a guard.
    """

    def mark_levels(name: str, keys: list[str], *, skip_context: bool = False) -> BoolArray:
        """Mark the pairs at one of the level `keys` in a comparison that `name` selects."""
        masks = []
        for row, comparison in zip(levels, comparisons, strict=False):
            if not comparison or (skip_context and comparison.role == "context"):
                continue
            if name in (comparison.name, f"any {comparison.type_name}"):
                level_keys = ["missing", *(level.key for level in comparison.levels)]
                masks.append(look_up_flags([key in keys for key in level_keys], row))
        return np.logical_or.reduce(masks) if masks else np.full(levels.shape[1], "missing" in keys)

    triggered_mask = np.ones(levels.shape[1], bool)
    for name, keys in guard.when.items():
        triggered_mask &= mark_levels(name, keys)
        if not triggered_mask.any():
            return triggered_mask
    for name, keys in guard.unless.items():
        triggered_mask &= ~mark_levels(name, keys, skip_context="missing" not in keys)
    if guard.only_agreeing:
        for row, comparison in zip(levels, comparisons, strict=False):
            if (
                comparison
                and comparison.role != "context"
                and comparison.name not in guard.only_agreeing
            ):
                lacks_agreement = [
                    level.weak_agreement or level.agreement == "different"
                    for level in comparison.levels
                ]
                triggered_mask &= look_up_flags([True, *lacks_agreement], row)
    return triggered_mask
