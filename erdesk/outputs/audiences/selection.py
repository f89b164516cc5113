"""Audience selection: a funnel of stages, each of which excludes some entities."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa

from erdesk.columnar.cells import dictionary_encode, find_string_indices
from erdesk.columnar.encoded_array import EncodedArray
from erdesk.columnar.strings import to_string_array
from erdesk.common.array_types import BoolArray, IntArray
from erdesk.fields.registry import normalise_cells
from erdesk.fields.types.phone_countries import strip_calling_codes
from erdesk.ledger.entries import CONTACT_HOLD
from erdesk.outputs.audiences.conditions import describe_condition, evaluate_condition
from erdesk.outputs.audiences.possible_matches import mark_possible_matches, mark_uncertain_merges
from erdesk.outputs.audiences.recipients import find_recipients
from erdesk.outputs.consent.effective_consent import CONTACT_PARTS
from erdesk.outputs.consent.statement_addresses import ADDRESS_CHANNELS
from erdesk.outputs.relationships.projections import HOUSEHOLD, project_entities
from erdesk.outputs.snapshot import OutputSnapshot
from erdesk.recipe.consent.cells import ConsentValue
from erdesk.recipe.outputs import Audience
lazy from erdesk.sources.suppression.fingerprints import RowIdentities

_CONTACT_LABELS = {"email": "email address", "phone": "phone number", "post": "postal address"}
_SHARED_CONTACT_LABELS = {"email": "an inbox", "phone": "a phone"}


@dataclass(frozen=True)
class FunnelStage:
    """One stage of a funnel, with the number of entities excluded by it and remaining."""

    name: str
    reason: str
    excluded_count: int
    remaining_count: int


@dataclass(frozen=True)
class Funnel:
    """The stages of an audience's selection. `size` is the number of entities selected."""

    entity_count: int
    channel: str
    stages: tuple[FunnelStage, ...]
    notes: tuple[str, ...]

    @property
    def size(self) -> int:
        return self.stages[-1].remaining_count


@dataclass(frozen=True)
class AudienceSelection:
    funnel: Funnel
    exclusion_stages: IntArray
    """For each entity, the index of the first stage that excludes it, or -1 if none does."""


def select_audience(snapshot: OutputSnapshot, audience: Audience) -> AudienceSelection:
    """Return the funnel of `audience` and each entity's outcome, cached on `snapshot`."""
    return snapshot.get_or_compute(
        (select_audience, audience.model_dump_json()),
        lambda: _compute_selection(snapshot, audience),
    )


def _compute_selection(snapshot: OutputSnapshot, audience: Audience) -> AudienceSelection:
    channel = audience.channel or snapshot.golden_builder.primary_channel
    exclusion_stages = np.full(snapshot.entities.entity_count, -1, np.int16)
    stages: list[FunnelStage] = []
    for name, reason, stage_mask in _iter_stages(snapshot, audience, channel, exclusion_stages):
        newly_excluded = stage_mask & (exclusion_stages < 0)
        exclusion_stages[newly_excluded] = len(stages)
        stages.append(
            FunnelStage(name, reason, int(newly_excluded.sum()), int((exclusion_stages < 0).sum()))
        )
    notes = tuple(snapshot.golden_builder.get_consent().notes)
    return AudienceSelection(
        Funnel(len(exclusion_stages), channel, tuple(stages), notes), exclusion_stages
    )


def _iter_stages(
    snapshot: OutputSnapshot, audience: Audience, channel: str, exclusion_stages: IntArray
) -> Iterator[tuple[str, str, BoolArray]]:
    """Yield each stage's name, reason and mask of excluded entities.

    The caller updates `exclusion_stages` after each stage; the household stage reads it.
    """
    is_excluded = np.zeros(len(exclusion_stages), bool)
    for number, condition in enumerate(audience.include, 1):
        yield (
            f"include_{number}",
            f"Lacks {describe_condition(condition)}",
            ~evaluate_condition(snapshot, condition),
        )
    for number, condition in enumerate(audience.exclude, 1):
        is_excluded |= (condition_mask := evaluate_condition(snapshot, condition))
        yield f"exclude_{number}", f"Has {describe_condition(condition)}", condition_mask
    effective_statements = get_entity_consent(snapshot, channel)
    consent = snapshot.golden_builder.get_consent()
    is_refusing = consent.is_refusal(effective_statements)
    is_unclear = consent.get_stances(effective_statements) == ConsentValue.UNCLEAR
    yield "refused", "Opted out or deceased", is_refusing & ~is_unclear
    recipients = find_recipients(snapshot, channel) if channel in ADDRESS_CHANNELS else None
    if recipients:
        yield "bounced", f"Their {_CONTACT_LABELS[channel]} bounced", recipients.is_bounced
    yield "no_consent", "Never opted in", effective_statements < 0
    # In an uncertain merge, the later opt-in may belong to a different person.
    has_uncertain_opt_in = mark_uncertain_merges(snapshot) & snapshot.entities.mark_entities(
        consent.mark_refusing_records(channel)
    )
    may_be_refusing = mark_possible_matches(snapshot, is_refusing) | (
        has_uncertain_opt_in & ~consent.is_overridden(effective_statements)
    )
    yield "maybe_refused", "Possible duplicate of an opt-out", may_be_refusing
    if len(erased_indices := _find_erased_records(snapshot)):
        reason = "Matches someone who was erased"
        yield "erased", reason, snapshot.entities.mark_entities(erased_indices)
    if len(held_indices := _find_held_records(snapshot, channel)):
        yield (
            "erased_refusal",
            "Linked to the opt-out of someone who was erased",
            snapshot.entities.mark_entities(held_indices),
        )
    if audience.exclude:
        yield (
            "maybe_excluded",
            "Possible duplicate of someone excluded",
            mark_possible_matches(snapshot, is_excluded),
        )
    contacts = _ContactIndex(snapshot, channel)
    if recipients:
        contact_label = _SHARED_CONTACT_LABELS[channel]
        removed_codes = consent.iter_removed_contacts(
            channel, ((effective_statements >= 0) & ~is_refusing)[snapshot.entities.entity_indices]
        )
        is_sharing = (
            contacts.mark_sharing_entities(is_refusing, removed_codes)
            | recipients.is_refused_address
        )
        yield "shared_refused", f"Shares {contact_label} with someone who opted out", is_sharing
        if audience.exclude:
            yield (
                "shared_excluded",
                f"Shares {contact_label} with someone excluded",
                contacts.mark_sharing_entities(is_excluded),
            )
    yield "no_contact", f"No {_CONTACT_LABELS[channel]}", ~contacts.reachable_mask
    if recipients:
        reason = f"Opted in without this {_CONTACT_LABELS[channel]}"
        yield "other_address", reason, ~recipients.has_address
    if audience.one_per_household:
        yield (
            "household",
            "Household already included",
            _mark_other_household_members(snapshot, exclusion_stages < 0, effective_statements),
        )


def _find_erased_records(snapshot: OutputSnapshot) -> IntArray:
    """Return the erased entities' records that were loaded while their columns were unmapped."""

    def match_records() -> IntArray:
        parts = {
            part: [EncodedArray(codes, column.values) for codes in column.codes]
            for part, column in snapshot.frame.columns.items()
        }
        identities = RowIdentities.from_parts(
            parts, snapshot.frame.row_count, snapshot.recipe.fields
        )
        return np.fromiter(snapshot.suppression_list.find_rows(identities), np.int64)

    if not snapshot.suppression_list:
        return np.zeros(0, np.int64)
    return snapshot.get_or_compute(_find_erased_records, match_records)


def _find_held_records(snapshot: OutputSnapshot, channel: str) -> IntArray:
    entries = snapshot.list_live_entries(CONTACT_HOLD)
    refs = [ref for entry in entries if entry.payload["channel"] == channel for ref in entry.refs]
    record_indices = snapshot.record_set.find_indices(refs)
    return record_indices[record_indices >= 0]


def get_entity_consent(snapshot: OutputSnapshot, channel: str) -> IntArray:
    """Return the index of each entity's effective statement for `channel`, or -1."""
    entities = snapshot.entities
    effective_statements = partial(
        snapshot.golden_builder.get_consent().find_effective_statements,
        channel,
        entities.members,
        entities.groups,
    )
    return snapshot.get_or_compute((get_entity_consent, channel), effective_statements)


def _mark_other_household_members(
    snapshot: OutputSnapshot, is_remaining: BoolArray, effective_statements: IntArray
) -> BoolArray:
    """Mark all entities except each household's remaining member with the latest opt-in."""
    households = project_entities(snapshot, HOUSEHOLD)
    best = households.groups.select_best(
        is_remaining[households.members], [effective_statements[households.members]]
    )
    mask = np.ones(len(is_remaining), bool)
    mask[households.members[best[best >= 0]]] = False
    return mask


class _ContactIndex:
    """Each entity's contact values for one channel, from its records and overrides."""

    def __init__(self, snapshot: OutputSnapshot, channel: str) -> None:
        field = CONTACT_PARTS[channel]
        entities = snapshot.entities
        column = snapshot.frame.get_column("street" if channel == "post" else field)
        is_present = column.codes >= 0
        self.reachable_mask = entities.mark_entities(np.nonzero(is_present)[1])
        overrides = snapshot.golden_builder.find_latest_overrides(
            field, entities.members, entities.groups.group_ids
        )
        override_values = normalise_cells(
            field, to_string_array(entry.payload["value"] for entry in overrides.values())
        )
        override_codes = dictionary_encode(override_values)[0]
        overridden = np.array(list(overrides), np.int64)
        self.reachable_mask[overridden] = override_codes >= 0
        existing_codes = find_string_indices(
            override_values,
            strip_calling_codes(column.values) if field == "phone" else column.values,
        )
        codes = np.where(existing_codes >= 0, existing_codes, len(column.values) + override_codes)[
            override_codes >= 0
        ]
        self._codes = np.append(column.codes[is_present], codes)
        entity_indices = np.broadcast_to(entities.entity_indices, is_present.shape)[is_present]
        self._entity_indices = np.append(entity_indices, overridden[override_codes >= 0])

    def mark_sharing_entities(
        self, marked: BoolArray, extra_codes: Iterable[IntArray] = ()
    ) -> BoolArray:
        """Mark the entities with a value of an entity in `marked`, or one in `extra_codes`."""
        marked_codes = np.concatenate([self._codes[marked[self._entity_indices]], *extra_codes])
        is_sharing = np.zeros(len(marked), bool)
        is_sharing[self._entity_indices[np.isin(self._codes, marked_codes)]] = True
        return is_sharing


def get_exclusion_reasons(selection: AudienceSelection, entities: IntArray) -> pa.Array:
    """Return the exclusion reason for each of `entities`, or "" for one that is selected."""
    reasons = to_string_array(["", *(stage.reason for stage in selection.funnel.stages)])
    return reasons.take(selection.exclusion_stages[entities] + 1)
