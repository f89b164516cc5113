"""Keeps out of audiences the entities that only an erased record's refusal kept out."""

from collections.abc import Iterator

import numpy as np

from erdesk.common.array_types import BoolArray, IntArray
from erdesk.ledger import LedgerEntry
from erdesk.ledger.entries import CONTACT_HOLD
from erdesk.outputs.audiences.selection import select_audience
from erdesk.outputs.audiences.service import has_consent
from erdesk.outputs.consent.statements import CHANNELS
from erdesk.outputs.snapshot import OutputSnapshot
from erdesk.recipe.consent.cells import ConsentValue
from erdesk.recipe.outputs import Audience
from erdesk.services import Services


def find_withheld_refs(services: Services, erased_refs: IntArray) -> dict[str, IntArray]:
    """Return the refs outside the audience of each channel that one of `erased_refs` refuses."""
    if not services.resolver.is_resolved or not has_consent(
        snapshot := services.snapshots.get_current()
    ):
        return {}
    consent = snapshot.golden_builder.get_consent()
    erased_mask = np.isin(consent.get_column("ref"), erased_refs)
    erased_mask &= consent.consent_values != ConsentValue.OPT_IN
    return {
        channel: snapshot.record_set.refs[~_mark_contacted_records(snapshot, channel)]
        for channel in CHANNELS
        if consent.get_column(channel)[erased_mask].any()
    }


def iter_contact_holds(
    staged: Services, withheld_refs: dict[str, IntArray]
) -> Iterator[LedgerEntry]:
    """Yield an entry for each channel and entity in which `staged` contacts `withheld_refs`."""
    for channel, refs in withheld_refs.items():
        snapshot = staged.snapshots.get_current()
        record_indices = snapshot.record_set.find_indices(refs)
        record_indices = record_indices[record_indices >= 0]
        released = record_indices[_mark_contacted_records(snapshot, channel)[record_indices]]
        for entity in np.unique(snapshot.entities.entity_indices[released]):
            members = snapshot.entities.get_entity_records(np.array([entity]))[0]
            records = snapshot.read_record_snapshots(members)
            yield LedgerEntry(CONTACT_HOLD, records, {"channel": channel})


def _mark_contacted_records(snapshot: OutputSnapshot, channel: str) -> BoolArray:
    selection = select_audience(snapshot, Audience.model_validate({"channel": channel}))
    return selection.exclusion_stages[snapshot.entities.entity_indices] < 0
