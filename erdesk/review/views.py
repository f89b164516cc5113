"""Plain data types of review, and the backend protocol of the review page.

Each `alias` is a JSON key of the pack format, and must not change.
"""

import random
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from datetime import date, datetime
from string import ascii_uppercase
from typing import Annotated, Final, Literal, Protocol

import pyarrow as pa
from pydantic import Field

from erdesk.ledger.constraint_graph import RefPartition
from erdesk.ledger.entries import generate_entry_id
from erdesk.storage.journal import get_utc_now

VerdictKind = Literal["keep", "split", "related", "insufficient"]
LinkKind = Literal["match", "bridge", "doubt", "unlikely", "guard", "kept", "split"]
BulkVerdict = VerdictKind | Literal["suggested"]
CaseParts = tuple[tuple[int, ...], ...]

OWN_SUGGESTION: Final = "suggested"
"""A placeholder verdict kind, which each case replaces with its own suggested verdict."""
VERDICT_BY_SUGGESTION: dict[str, VerdictKind] = {
    "same": "keep",
    "separate": "split",
    "related": "related",
    "insufficient": "insufficient",
}


@dataclass(frozen=True)
class RecordView:
    """One record of a case.

    `values` has each field as written in the source, and `normalised_values` as it was compared.
    Multiple values of a field are separated by newlines.
    """

    ref: Annotated[int, Field(alias="ref")]
    title: Annotated[str, Field(alias="title")]
    source: Annotated[str, Field(alias="source")]
    key: Annotated[str, Field(alias="key")]
    line: Annotated[int, Field(alias="line")]
    entity_id: Annotated[str, Field(alias="entity_id")]
    part: Annotated[int, Field(alias="part")]
    values: Annotated[dict[str, str], Field(alias="values")]
    normalised_values: Annotated[dict[str, str], Field(alias="normal")]
    cells: Annotated[dict[str, str], Field(alias="cells")]


@dataclass(unsafe_hash=True)  # Not frozen, which would triple the cost of creating one.
class SignalView:
    """One comparison of two records, with its match weight in bits."""

    field: Annotated[str, Field(alias="field")]
    label: Annotated[str, Field(alias="label")]
    left_value: Annotated[str, Field(alias="left")]
    right_value: Annotated[str, Field(alias="right")]
    value_frequency: Annotated[int, Field(alias="shared_by")]
    agreement: Annotated[str, Field(alias="agreement")]
    weight: Annotated[float, Field(alias="weight")]
    kind: Annotated[str, Field(alias="kind")] = "field"
    """One of "field", "competing_class", "other_members" and "learned"."""


@dataclass(frozen=True)
class LinkView:
    """The evidence between two records, in bits. `prior` plus the signal weights is `score`."""

    left_ref: Annotated[int, Field(alias="a")]
    right_ref: Annotated[int, Field(alias="b")]
    kind: Annotated[LinkKind, Field(alias="kind")]
    score: Annotated[float, Field(alias="score")]
    probability: Annotated[float, Field(alias="probability")]
    prior: Annotated[float, Field(alias="prior")]
    non_match_label: Annotated[str, Field(alias="rival")]
    guard: Annotated[str, Field(alias="guard")]
    is_candidate: Annotated[bool, Field(alias="compared")]
    signals: Annotated[tuple[SignalView, ...], Field(alias="signals")]

    @property
    def ref_pair(self) -> frozenset[int]:
        return frozenset((self.left_ref, self.right_ref))


@dataclass(frozen=True)
class SharedValueView:
    """A value common to the records `refs`, with its frequency in the whole workspace."""

    field: Annotated[str, Field(alias="field")]
    value: Annotated[str, Field(alias="value")]
    refs: Annotated[tuple[int, ...], Field(alias="refs")]
    value_frequency: Annotated[int, Field(alias="shared_by")]
    filtered: Annotated[bool, Field(alias="filtered")]


@dataclass(frozen=True)
class PreviousDecision:
    """An earlier verdict on any of a case's records."""

    kind: Annotated[str, Field(alias="kind")]
    reviewer: Annotated[str, Field(alias="reviewer")]
    time: Annotated[str, Field(alias="time")]
    note: Annotated[str, Field(alias="note")]
    is_live: Annotated[bool, Field(alias="live")]
    subject: Annotated[str, Field(alias="subject")] = ""

    def format_summary(self) -> str:
        note = f" “{self.note}”" if self.note else ""
        status = "" if self.is_live else " (undone or replaced)"
        return f"{self.kind} {self.subject}, by {self.reviewer} on {self.time}{note}{status}"


@dataclass(frozen=True)
class CaseView:
    """Everything that a reviewer sees of a case.

    `links[0]` is the link under review. If a part has several records, `cluster_link` is the
    evidence between the two whole parts. `case_id` is blank for manually selected records.
    """

    question: Annotated[str, Field(alias="question")]
    match_threshold: Annotated[float, Field(alias="merge_line")]
    field_labels: Annotated[dict[str, str], Field(alias="fields")]
    records: Annotated[tuple[RecordView, ...], Field(alias="records")]
    links: Annotated[tuple[LinkView, ...], Field(alias="links")]
    case_id: Annotated[str, Field(alias="case_id")] = ""
    sentence: Annotated[str, Field(alias="sentence")] = ""
    reasons: Annotated[str, Field(alias="reasons")] = ""
    suggestion: Annotated[str, Field(alias="suggestion")] = ""
    state: Annotated[str, Field(alias="state")] = ""
    pattern: Annotated[str, Field(alias="pattern")] = ""
    hidden_count: Annotated[int, Field(alias="hidden")] = 0
    shared_values: Annotated[tuple[SharedValueView, ...], Field(alias="shared")] = ()
    golden_record: Annotated[dict[str, str], Field(alias="cleaned")] = field(default_factory=dict)
    previous_decisions: Annotated[tuple[PreviousDecision, ...], Field(alias="earlier")] = ()
    unscored_fields: Annotated[tuple[str, ...], Field(alias="unweighed")] = ()
    cluster_link: Annotated[LinkView | None, Field(alias="pooled")] = None
    relationship_types: Annotated[dict[str, str], Field(alias="relationships")] = field(
        default_factory=dict
    )
    pinned_fields: Annotated[tuple[str, ...], Field(alias="pinned")] = ()
    choosable_fields: Annotated[tuple[str, ...], Field(alias="choosable")] = ()

    def parts(self) -> CaseParts:
        """Return the refs of each part, as a split would divide them by default."""
        return build_parts({record.ref: record.part for record in self.records})

    def to_row(self) -> CaseRow:
        title = format_case_title([record.title for record in self.records])
        return CaseRow(
            self.case_id, title, self.reasons, self.suggestion, len(self.records), self.state
        )


@dataclass(frozen=True)
class CaseRow:
    """The summary of a case in the queue."""

    case_id: str
    title: str
    reasons: str
    suggestion: str
    size: int
    state: str
    pattern_name: str = ""
    is_new: bool = False
    """True if the case was not open before the last run. After a first run, always False."""
    pack_name: str = ""
    """The file name of the latest pack that the case was sent out in."""

    def format_marks(self) -> str:
        marks = {"New": self.is_new, f"Sent in {self.pack_name}": self.pack_name}
        return " · ".join(label for label, applies in marks.items() if applies)


@dataclass(frozen=True)
class CaseFilter:
    """Selects and sorts cases. A blank or zero attribute does not filter.

    `reason` is a code or a label of the queue, `pattern` is an id, and `mark` is "new", "sent" or
    "unsent". `opinion` is the verdict in a language model's newest opinion.
    """

    state: str = "open"
    reason: str = ""
    source: str = ""
    suggestion: str = ""
    pattern: str = ""
    text: str = ""
    smallest: int = 0
    largest: int = 0
    sort: str = "priority"
    mark: str = ""
    opinion: str = ""


@dataclass(frozen=True)
class Pattern:
    """The cases that share a summary of their evidence."""

    id: str
    name: str
    suggestion_counts: dict[str, int]
    guard: str
    """The name of the guard that all its cases trigger, if the recipe can disable it."""
    allows_rule: bool
    """False if its cases are not open for one kind of evidence."""

    @property
    def case_count(self) -> int:
        return sum(self.suggestion_counts.values())

    @property
    def main_suggestion(self) -> str:
        return max(self.suggestion_counts, key=self.suggestion_counts.__getitem__)

    def format_suggestion(self) -> str:
        """Return the most frequent suggested verdict, with its share unless it is the only one."""
        verdict = VERDICT_BY_SUGGESTION[self.main_suggestion].capitalize()
        percent = 100 * self.suggestion_counts[self.main_suggestion] // self.case_count
        return verdict if percent == 100 else f"{verdict} ({percent}%)"


@dataclass(frozen=True)
class FilterCounts:
    """By criterion of a `CaseFilter`, the number of cases that each value would list."""

    states: dict[str, int]
    patterns: list[Pattern]
    reasons: dict[str, int]
    suggestions: dict[str, int]
    sources: dict[str, int]
    sizes: dict[tuple[int, int], int]
    marks: dict[str, int]
    opinions: dict[str, int]


@dataclass(frozen=True)
class ReviewOverview:
    """Review progress."""

    open_count: int
    decided_count: int


@dataclass(frozen=True)
class ValueChoice:
    """Makes the value of `column` in the record `ref` survive.

    `column` is a field or a source header. `index` selects among a record's several values of one
    field, such as two phones.
    """

    column: str
    ref: int
    index: int | None = None


@dataclass(frozen=True)
class Verdict:
    """A reviewer's decision on records, from the window, the API, a CSV file or a pack.

    `parts` has the refs of each part. A `relationship` runs from the first part to the others.
    `case_view` is what the reviewer saw, and is saved as evidence. `id` becomes the id of the
    ledger entry.
    """

    kind: BulkVerdict
    parts: RefPartition
    case_id: str = ""
    note: str = ""
    relationship: str | None = None
    effective: date | None = None
    surviving_id: str | None = None
    case_view: CaseView | None = None
    _: KW_ONLY
    choices: tuple[ValueChoice, ...] = ()
    reviewer: str = ""
    id: str = field(default_factory=generate_entry_id)
    time: datetime = field(default_factory=get_utc_now)
    bulk: bool = False
    from_sheet: bool = False  # Imported from review.csv.
    replaced_ids: tuple[str, ...] = ()  # The verdicts in the same pack that this one supersedes.

    @property
    def refs(self) -> list[int]:
        return [int(ref) for part in self.parts for ref in part]

    def apply_suggestion(self, suggestion: str) -> Verdict:
        """Replace the kind "suggested" with the kind for `suggestion`. Other kinds are kept."""
        if self.kind != OWN_SUGGESTION:
            return self
        kind = VERDICT_BY_SUGGESTION[suggestion]
        relationship = self.relationship if kind == "related" else None
        return replace(self, kind=kind, relationship=relationship)


class ReviewBackend(Protocol):
    """The review page's interface to a workspace or a review pack. Thread-safe."""

    def get_overview(self) -> ReviewOverview: ...

    def list_case_ids(self, case_filter: CaseFilter) -> pa.Array:
        """Return the sorted ids of the matching cases. A pack may ignore all but the state."""

    def get_case_rows(self, case_ids: list[str]) -> list[CaseRow]:
        """Return the rows of those `case_ids` that still exist."""

    def case(self, case_id: str) -> CaseView:
        """Return the view of a case. Raise DecisionError if it no longer exists."""

    def record_verdict(self, verdict: Verdict, *, supersede: bool = False) -> str:
        """Write `verdict` durably, within a few milliseconds, and return its batch id."""

    def undo(self, batch: str) -> None: ...

    def redo(self, batch: str) -> str:
        """Restore the undone `batch`, and return the batch id that would undo it again."""


def sample_rows(
    backend: ReviewBackend, case_ids: Sequence[str], size: int = 10, seed: int = 0
) -> list[CaseRow]:
    """Return the rows of a random sample of up to `size` of `case_ids`."""
    return backend.get_case_rows(random.Random(seed).sample(case_ids, min(size, len(case_ids))))


def build_parts(part_by_ref: dict[int, int]) -> CaseParts:
    """Return the refs of each part, in order of part number."""
    return tuple(
        tuple(ref for ref, ref_part in part_by_ref.items() if ref_part == part)
        for part in sorted(set(part_by_ref.values()))
    )


def format_case_title(titles: list[str]) -> str:
    """Join the case-insensitively distinct `titles`, each in its first spelling."""
    spellings: dict[str, str] = {}
    for title in titles:
        spellings.setdefault(title.casefold(), title)
    return " · ".join(spellings.values())


def format_record_letter(index: int) -> str:
    """Return the label (A, B, ..., Z, AA, ...) of the record at `index` in a case."""
    quotient, remainder = divmod(index, len(ascii_uppercase))
    return (format_record_letter(quotient - 1) if quotient else "") + ascii_uppercase[remainder]
