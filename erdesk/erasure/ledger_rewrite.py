"""Rewrites the ledger without the erased records, keeping every entry's id, order and state."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import batched
from typing import Any

from erdesk.common.labels import format_record_label
from erdesk.erasure.context import ErasureContext
from erdesk.erasure.redaction import map_json_leaves
from erdesk.ledger import UNDO, LedgerEntry, RecordSnapshot, schema
from erdesk.ledger.entries import ERASED, LIVE, MAX_PLACEHOLDER_REF, is_placeholder_ref
from erdesk.ledger.ledger import LEDGER_FILENAME
from erdesk.outputs.employers.linkage import EMPLOYER_ENTRY_KIND
from erdesk.outputs.golden.builder import OVERRIDE_ENTRY_KIND
from erdesk.review.cases.record_values import read_record_titles
from erdesk.review.decisions.undo import format_undo_target
from erdesk.review.views import format_case_title
from erdesk.sources import Record
from erdesk.sources.suppression.suppression_list import REDACTION_MARK

# The values of these payload keys are identifiers that the code compares, never free text.
_STRUCTURAL_KEYS = frozenset(
    (
        "channel",
        "chosen_in",
        "column",
        "draw",
        "erasure",
        "reasons",
        "relationship",
        "remains_of",
        "suggestion",
        "verdict",
    )
)
_MAX_TITLE_RECORDS = 4
_BATCH_SIZE = 2_000


def rewrite_ledger(context: ErasureContext) -> None:
    ledger, path = context.services.ledger, context.staged_store.directory / LEDGER_FILENAME
    changed_entries = list(_EntryRedactor(context).iter_changed_entries())
    context.staged_store.ensure_private_file(path.name)
    with ledger.journal.edit_copy(path) as connection:
        schema.update_entries(connection, changed_entries)
        new_entries = list(context.entry_by_subject.values())
        schema.insert_entries(connection, new_entries, ledger.get_position(), "", ledger.reviewer)


class _EntryRedactor:
    """An erased record becomes a placeholder, so a verdict constrains the others as before."""

    def __init__(self, context: ErasureContext) -> None:
        self._context, self._ledger = context, context.services.ledger
        [(last_placeholder,)] = self._ledger.journal.fetch_rows(
            "select coalesce(max(ref), 1) from records where ref < ?", MAX_PLACEHOLDER_REF
        )
        self._placeholders: dict[int | str, int | str] = {}
        for placeholder, ref in enumerate(context.search.refs, last_placeholder + 1):
            self._placeholders[ref] = placeholder
            self._placeholders[format_record_label(ref)] = format_record_label(placeholder)
        self._changed_by_id: dict[str, LedgerEntry] = {}
        self._subject_entry_ids = {entry.id for entry in context.search.entries}

    def iter_changed_entries(self) -> Iterator[LedgerEntry]:
        for seqs in batched(range(1, self._ledger.get_position() + 1), _BATCH_SIZE, strict=False):
            self._context.job.raise_if_cancelled()
            for entry in self._ledger.read_entries(seqs):
                if (new_entry := self._redact_entry(entry)) != entry:
                    self._changed_by_id[entry.id] = new_entry
                    yield new_entry

    def _redact_entry(self, entry: LedgerEntry) -> LedgerEntry:
        if entry.kind == UNDO:
            return self._redact_undo(entry)
        if entry.id in self._subject_entry_ids:
            return self._redact_subject_entry(entry)
        own_values = _list_own_values(entry)
        if entry.kind == OVERRIDE_ENTRY_KIND and entry.state == LIVE:
            own_values.append(entry.payload["value"])
        return replace(
            entry,
            note=self._context.redactor.redact_text(entry.note, own_values),
            payload=self._redact_payload(dict(entry.payload), own_values, include_shared=False),
        )

    def _redact_undo(self, entry: LedgerEntry) -> LedgerEntry:
        """Describe the redacted target again, since an undo quotes its target's subject."""
        payload = dict(entry.payload)
        if target := self._changed_by_id.get(entry.undoes[0]):
            payload["of"] = format_undo_target(target)
        if self._subject_entry_ids.isdisjoint(entry.undoes):
            note = self._context.redactor.redact_text(entry.note)
        else:
            self._subject_entry_ids.add(entry.id)
            note = entry.note and REDACTION_MARK
        return replace(entry, note=note, payload=payload)

    def _redact_subject_entry(self, entry: LedgerEntry) -> LedgerEntry:
        """Remove the note and the evidence entirely, as they may describe without quoting."""
        new_entry = replace(entry, records=tuple(map(self._redact_record, entry.records)))
        own_values = _list_own_values(new_entry)
        if not self._applies_to_others(entry, own_values):
            return replace(entry, kind=ERASED, records=(), payload={}, note="", effective=None)
        payload = {name: value for name, value in entry.payload.items() if name != "evidence"}
        if entry.kind != EMPLOYER_ENTRY_KIND:
            payload = self._redact_payload(payload, own_values, include_shared=True)
        if "title" in payload:
            payload["title"] = self._build_title(new_entry)
        return replace(new_entry, payload=payload, note=entry.note and REDACTION_MARK)

    def _applies_to_others(self, entry: LedgerEntry, own_values: list[str]) -> bool:
        redactor, search = self._context.redactor, self._context.search
        if entry.kind == EMPLOYER_ENTRY_KIND:  # It applies to everyone who names that employer.
            texts = entry.payload["employer"], entry.payload["business"]
            return not any(map(redactor.has_terms, texts))
        if entry.kind == OVERRIDE_ENTRY_KIND and "channel" not in entry.payload:
            value = entry.payload["value"]
            return (
                search.find_override_owner(entry) not in search.refs
                and redactor.redact_text(value, own_values) == value
            )
        return bool(own_values)

    def _redact_record(self, record: RecordSnapshot) -> RecordSnapshot:
        if record.ref not in self._placeholders:
            return record
        placeholder = int(self._placeholders[record.ref])
        return replace(record, ref=placeholder, source="erased", key="record", cells={}, digest=0)

    def _redact_payload(
        self, payload: dict[str, Any], own_values: list[str], *, include_shared: bool
    ) -> dict[str, Any]:
        def redact_leaf(key: str, leaf: Any) -> Any:
            if leaf in self._placeholders:
                return self._placeholders[leaf]
            if not isinstance(leaf, str) or key in _STRUCTURAL_KEYS:
                return leaf
            # `_applies_to_others` has checked an override's value.
            is_strict = include_shared and key != "value"
            return self._context.redactor.redact_text(leaf, own_values, include_shared=is_strict)

        return map_json_leaves(payload, redact_leaf)

    def _build_title(self, entry: LedgerEntry) -> str:
        records = [
            Record(0, record.ref, record.source, record.key, 0, dict(record.cells))
            for record in entry.records
            if not is_placeholder_ref(record.ref)
        ]
        titles = read_record_titles(self._context.search.recipe, records[:_MAX_TITLE_RECORDS])
        return format_case_title(list(titles.values()))


def _list_own_values(entry: LedgerEntry) -> list[str]:
    return [
        value
        for record in entry.records
        if not is_placeholder_ref(record.ref)
        for value in (record.key, *record.cells.values())
    ]
