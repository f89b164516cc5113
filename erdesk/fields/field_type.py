"""The interface of a field type: normalisation, blocking rules and comparisons."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pyarrow as pa

from erdesk.columnar.encoded_array import EncodedArray, join_cells
from erdesk.columnar.frame import Frame, NormalisedParts
from erdesk.columnar.tfidf import TfidfVectors
from erdesk.common.array_types import BoolArray, FloatArray, IntArray
from erdesk.common.level_masks import assign_where

Agreement = Literal["same", "close", "different"]
Role = Literal["identifying", "descriptive", "context", "ignored"]
"""How a field's agreement counts. Only an identifying field can make a merge."""
EQUAL_LEVEL, UNEQUAL_LEVEL = 1, 2
"""The level numbers of an exact comparison."""
MIN_INFORMATIVE_RATIO = 1.5
"""The minimum ratio of a level's prior m to its prior u for its agreement to identify."""


@dataclass(frozen=True)
class FieldSpec:
    """The description of a field that source columns can be mapped to."""

    name: str
    label: str
    type_name: str
    pattern: str | None = None
    """A regex that most cells of this field match in full, used to infer the mapping."""
    multi_valued: bool = False
    """If True, several mapped columns give several values. Otherwise they are concatenated."""
    parts: tuple[str, ...] = ()
    """The names of the normalised parts. Empty means `(name,)`."""
    spelling_parts: tuple[str, ...] = ()
    """Overrides `display_parts`."""
    is_subfield: bool = False
    """If True, another field's comparison covers it, as the address covers the postcode."""
    max_distinct_names: int = 0
    """For an identifier, the most distinct names that may share a value before it is ignored."""

    @property
    def stored_parts(self) -> tuple[str, ...]:
        return self.parts or (self.name,)

    @property
    def display_parts(self) -> tuple[str, ...]:
        """The parts whose concatenation displays the normalised value."""
        return self.spelling_parts or self.stored_parts[:1]


@dataclass(frozen=True)
class FieldCells:
    """The raw cells of one load. `read_field` returns the columns mapped to a field."""

    row_count: int
    read_field: Callable[[str], Sequence[pa.Array]]
    date_order: str = "auto"
    phone_region: str | None = None
    load_starts: Sequence[int] = ()
    """If the cells are those of several loads, the first row of each but the first load."""

    def encode_field(self, field: str) -> EncodedArray:
        """Return the columns of `field`, joined by spaces and dictionary-encoded."""
        columns = self.read_field(field)
        return (
            EncodedArray.from_strings(join_cells(columns))
            if columns
            else EncodedArray.create_empty(self.row_count)
        )


@dataclass(frozen=True)
class TermFrequencyAdjustment:
    """Adjusts a level's match weight by the number of entities with the value of `part`."""

    part: str
    value_multiplier: float = 1.0
    """The expected number of distinct values that reach this level with a given value."""
    pseudo_count: float = 1.0
    """The expected number of non-matching entities with a value that is observed only once."""


@dataclass(frozen=True)
class ComparisonLevel:
    """One outcome of a comparison, with its prior m (match) and u (non-match) probabilities."""

    key: str
    label: str
    agreement: Agreement
    m_probability: float
    u_probability: float
    term_frequency: TermFrequencyAdjustment | None = None
    lookalike_probability: float | None = None
    """The prior probability among non-matches with similar text."""
    contradictory: bool = False
    """If True, agreement with a less specific cluster member cannot override this level."""
    weak_agreement: bool = False
    """If True, other entities would agree at this level too, as with a nickname."""
    omit_from_summary: bool = False
    """If True, the level is scored but left out of the one-sentence summary."""
    missingness_group: int = 0
    """Probabilities are normalised separately per group, one for each pattern of missing parts."""

    @property
    def is_disagreement(self) -> bool:
        return self.agreement == "different"

    @property
    def is_informative_agreement(self) -> bool:
        """Whether the values agree, and by the priors do so far more often among matches."""
        return (
            not self.is_disagreement
            and self.m_probability >= MIN_INFORMATIVE_RATIO * self.u_probability
        )

    @property
    def is_strong_agreement(self) -> bool:
        """Whether informative agreement is also likelier for matches than for similar text."""
        return self.is_informative_agreement and (
            self.agreement == "same" or self.m_probability > (self.lookalike_probability or 0)
        )


@dataclass(frozen=True)
class Comparison:
    """Assigns record pairs to `levels`. `compare` returns 1-based level numbers, 0 if missing."""

    name: str
    label: str
    levels: tuple[ComparisonLevel, ...]
    compare: Callable[[IntArray, IntArray], IntArray]
    parts: tuple[str, ...] = ()
    """The parts to display with it. Empty means `(name,)`."""
    fields: tuple[str, ...] = ()
    """The fields that it compares. Empty means `(name,)`."""
    type_name: str = ""
    """A name by which a guard can refer to every comparison of this field type."""
    average_linkage: bool = False
    """If True, cluster scores use the mean over record pairs, not the best pair."""
    max_u_prior_ratio: float = 10
    """With average linkage, an agreeing level's u probability is at most this times its prior."""
    is_distance: bool = False
    """If True, the levels are ranges of one distance, so their weights must not increase."""
    prior_weight: float = 0.0
    """The fraction of each estimate that comes from the priors, whatever the record count."""
    observe_candidates: Callable[[IntArray, IntArray], None] | None = None
    """Called with all candidate pairs before `compare`."""
    role: Role = "descriptive"
    """The role of the compared field under the recipe, set by `collect_comparisons`."""
    custom_type: str | None = None
    """The type of the compared field if it is a custom field, set by `collect_comparisons`."""

    @property
    def primary_field(self) -> str:
        return self.fields[0] if self.fields else self.name

    def mark_levels(self, predicate: Callable[[ComparisonLevel], bool]) -> BoolArray:
        """Return `predicate` by level number, with False for the missing level 0."""
        return np.array([False, *map(predicate, self.levels)])


@dataclass(frozen=True)
class BlockingKey:
    """A blocking rule: records that share a code are candidate pairs."""

    name: str
    codes: IntArray | Callable[[], IntArray]
    """Shaped like `EncodedColumn.codes`. A callable defers codes that are costly to compute."""
    family: str
    """Keys of one family are correlated, so they are not combined with each other."""
    standalone: bool = False
    """If True, the key is selective enough to use alone, whatever the record count."""
    optional: bool = False
    """If True, it is a typo-tolerant key, used only if the pair budget allows."""


@dataclass(frozen=True)
class NeighbourSearch:
    """A blocking rule: each record is paired with its nearest neighbours in `vectors`."""

    name: str
    vectors: TfidfVectors
    neighbour_count: int


class FieldType:
    """Base class of field types. A type is active if a source maps any of its `fields`."""

    fields: tuple[FieldSpec, ...] = ()
    input_fields: tuple[str, ...] = ()
    """Fields of other types that also activate this type, which derives parts from them."""
    is_row_wise = False
    """True if loads can be normalised together: any inference respects `load_starts`."""

    def normalise_cells(self, cells: FieldCells) -> NormalisedParts:
        """Return the normalised parts of one load's `cells`."""
        raise NotImplementedError

    def refine_parts(self, frame: Frame, names: IntArray) -> None:
        """Update `frame` in place from statistics over all records.

        `names` has a code per record, which differs between unrelated names.
        """

    def build_blocking_rules(self, frame: Frame) -> list[BlockingKey | NeighbourSearch]:
        return []

    def build_comparisons(self, frame: Frame) -> list[Comparison]:
        return []


def select_levels(
    levels: Sequence[ComparisonLevel], otherwise: str | None, conditions: dict[str, BoolArray]
) -> IntArray:
    """Return, per pair, the 1-based number of the first level in `conditions` that holds.

    If none holds, the result is the level `otherwise`, or 0 (missing) if that is None.
    """
    level_numbers = {level.key: number for number, level in enumerate(levels, 1)}
    pair_count = len(next(iter(conditions.values())))
    result = np.full(pair_count, level_numbers[otherwise] if otherwise else 0, np.uint8)
    for key, condition in reversed(conditions.items()):
        assign_where(result, condition, level_numbers[key])
    return result


def assign_unequal_level(left_codes: IntArray, right_codes: IntArray) -> IntArray:
    """Return `UNEQUAL_LEVEL` for every pair: the `compare_unequal` of an exact comparison."""
    return np.full(len(left_codes), UNEQUAL_LEVEL)


def select_similarity_levels(similarities: FloatArray, thresholds: Sequence[float]) -> IntArray:
    """Return levels for unequal values: 2, plus 1 per descending threshold that is not reached."""
    return UNEQUAL_LEVEL + np.searchsorted(np.negative(thresholds), -similarities)


def get_level_number(levels: Sequence[ComparisonLevel], key: str) -> int:
    return [level.key for level in levels].index(key) + 1
