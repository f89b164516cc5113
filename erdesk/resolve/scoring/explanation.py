"""The breakdown of a score that every scorer returns."""

from dataclasses import dataclass
from typing import Literal

from erdesk.fields.presets import Guard

SignalKind = Literal["field", "competing_class", "other_members", "learned", "rule"]
_MAX_PROBABILITIES = {"same": 1.0, "insufficient": 0.5, "related": 0.3, "separate": 0.3}


def limit_probability(probability: float, suggestion: str) -> float:
    """Cap `probability` by `suggestion`, which also reflects guards and competing entities."""
    return min(probability, _MAX_PROBABILITIES[suggestion])


def is_probability_limited(probability: float) -> bool:
    """Return True if `probability` is a cap of `limit_probability`, and so an upper bound."""
    return probability < 1 and probability in _MAX_PROBABILITIES.values()


@dataclass(slots=True)  # Not frozen, which would triple the cost of a pack's many signals.
class FieldSignal:
    """One comparison's level and match weight, in bits, for a pair."""

    field: str
    label: str
    left_value: str
    right_value: str
    value_frequency: int
    """How many records hold the value, if the two have one in common."""
    agreement: str
    weight: float
    kind: SignalKind = "field"
    """Only a "field" signal has a field and values."""


@dataclass(frozen=True)
class LinkExplanation:
    """`prior` and the signals' weights add up to `score`."""

    left_index: int
    right_index: int
    score: float
    probability: float
    prior: float
    non_match_label: str
    """The class of random non-matches, against which the weights are measured."""
    guard: Guard | None
    is_candidate: bool
    signals: tuple[FieldSignal, ...]


@dataclass(frozen=True)
class LevelWeight:
    """The typical match weight of a comparison level, with its m probability."""

    field: str
    label: str
    weight: float
    m_probability: float
