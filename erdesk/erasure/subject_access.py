"""Writes everything that a workspace holds on one entity as an HTML file."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from importlib import resources
from pathlib import Path

import numpy as np
from jinja2 import Environment, StrictUndefined

from erdesk.common.parallel import call_concurrently
from erdesk.erasure.record_groups import RecordGroups
from erdesk.erasure.record_versions import StoredRows
from erdesk.erasure.subjects import SubjectRecord, SubjectSearch, read_record_groups
from erdesk.erasure.third_party_mask import ThirdPartyMask
from erdesk.errors import ExportError
from erdesk.fields.registry import FIELDS
from erdesk.job import Job
from erdesk.ledger import LedgerEntry
from erdesk.ledger.entries import LIVE, format_kind, is_placeholder_ref
from erdesk.outputs.export.staging import stage_file
from erdesk.outputs.golden.builder import OVERRIDE_ENTRY_KIND
from erdesk.review.opinions.store import iter_opinions
from erdesk.services import Services
from erdesk.storage.store import OPINIONS_FILENAME

_OPINION_LABELS = {
    "keep": "The same",
    "split": "Different",
    "related": "Related, but different",
    "insufficient": "Not enough evidence",
}
_DECISION_LABELS = {
    "keep": "Records confirmed as the same",
    "split": "Records confirmed as different",
    "related": "Records confirmed as related, but different",
    "insufficient": "Records kept apart for lack of evidence",
    "relationship": "A relationship recorded",
    "employer": "An employer reviewed",
    "survivor": "Chosen as the record that survives a merge",
    "audit": "Checked in an accuracy audit",
    "contact_hold": "Held back from marketing",
}


@dataclass(frozen=True)
class _RecordVersion:
    """A record's non-blank `cells`, and the dates of the consecutive loads that hold them."""

    cells: dict[str, str]
    dates: list[str]


def write_subject_access_report(services: Services, name: str, path: Path, job: Job) -> None:
    if path.suffix.lower() not in (".html", ".htm"):
        raise ExportError(f"{path.name}: the name of a subject access report must end in .html.")
    groups = read_record_groups(services, job)
    entity_id = _find_current_entity(groups, name)

    def search_records() -> SubjectSearch:
        search = SubjectSearch(services, groups, [name], job)
        if entity_id:  # This caches the households, while the other thread selects audiences.
            services.outputs.entities.list_relationships(entity_id)
        return search

    search, audience_names = call_concurrently(
        search_records, lambda: _list_audiences(services, entity_id) if entity_id else []
    )
    sections = _ReportBuilder(services, search, audience_names).build_sections()
    template = resources.files("erdesk.erasure").joinpath("subject_access.html").read_text("utf-8")
    environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True)
    page = environment.from_string(template).render(sections, written=datetime.now().astimezone())
    with stage_file(path, services.catalog) as staged_path:
        staged_path.write_text(page, "utf-8", newline="\n")


def _find_current_entity(groups: RecordGroups, name: str) -> str | None:
    """Return the id of the entity `name`, or None if it has no record in the last run."""
    [(entity_id, refs)] = groups.find_groups(groups.find_named_refs([name])).items()
    return entity_id if groups.mark_current(np.fromiter(refs, np.int64)).any() else None


def _list_audiences(services: Services, entity_id: str) -> list[str]:
    """Return the names of the audiences that include `entity_id`."""
    audiences = services.outputs.audiences
    names = audiences.list_audiences() if audiences.is_available() else ()
    return [name for name in names if not audiences.get_exclusion_reason(entity_id, name)]


class _ReportBuilder:
    """Leaves out the records, names and ids of others, and the names of reviewers."""

    def __init__(
        self, services: Services, search: SubjectSearch, audience_names: list[str]
    ) -> None:
        self._services, self._search, self._audience_names = services, search, audience_names
        [self._subject] = search.list_subjects()
        result = services.resolver.result
        own_mask = np.isin(result.record_set.refs, list(search.refs))
        self._is_current = bool(own_mask.any())
        self._mask = ThirdPartyMask(result.frame, own_mask)
        self._own_names = {record.title for record in self._subject.records}

    def build_sections(self) -> dict[str, object]:
        opinions = iter_opinions(self._services.store.directory / OPINIONS_FILENAME)
        return {
            "subject": self._subject,
            **self._build_entity_sections(),
            "records": [(record, self._list_versions(record)) for record in self._subject.records],
            "decisions": list(self._iter_decisions()),
            "opinions": [
                (f"{opinion.time.astimezone():%Y-%m-%d}", _OPINION_LABELS[opinion.verdict])
                for opinion in opinions
                if not self._search.refs.isdisjoint(opinion.refs)
            ],
        }

    def _build_entity_sections(self) -> dict[str, object]:
        if not self._is_current:
            return {"values": [], "relationships": [], "audiences": []}
        outputs, entity_id = self._services.outputs, self._subject.name
        return {
            "values": [
                (value.label, self._mask_value(value.column, value.value))
                for value in outputs.entities.entity(entity_id).values
                if value.value
            ],
            "relationships": [
                f"{edge.description} {edge.other_title if edge.is_external else 'another entity'}"
                for edge in outputs.entities.list_relationships(entity_id)
            ],
            "audiences": list(map(self._mask.mask_note, self._audience_names)),
        }

    def _mask_value(self, field: str | None, text: str) -> str:
        """Mask `text`, unless `field` is one by which the subject's own records are matched."""
        is_own_field = field in FIELDS and FIELDS[field].type_name not in ("text", "none")
        return text if is_own_field or text in self._own_names else self._mask.mask_cell(text)

    def _list_versions(self, record: SubjectRecord) -> list[_RecordVersion]:
        """Return the distinct states of `record`, newest first."""
        versions: list[_RecordVersion] = []
        for stored in self._search.stored_rows:
            if stored.load and record.ref in stored.refs:
                cells, date = self._read_cells(stored, record.ref), stored.load.time[:10]
                if not versions or versions[-1].cells != cells:
                    versions.append(_RecordVersion(cells, []))
                if date not in versions[-1].dates:
                    versions[-1].dates.append(date)
        return versions[::-1]

    def _read_cells(self, stored: StoredRows, ref: int) -> dict[str, str]:
        [cells] = stored.cells.filter(stored.refs == ref).to_pylist()
        return {
            column: self._mask_value(stored.rules.get_column_field(column), cell)
            for column, cell in cells.items()
            if cell.strip()
        }

    def _iter_decisions(self) -> Iterator[tuple[str, str, str]]:
        """Yield (date, description, note). A note on several entities' records is withheld."""
        for entry in self._search.entries:
            is_shared = any(
                ref not in self._search.refs and not is_placeholder_ref(ref) for ref in entry.refs
            )
            state = "" if entry.state == LIVE else f" (later {entry.state})"
            if is_shared:
                note = entry.note and "Withheld, because it also concerns someone else."
            else:
                note = self._mask.mask_note(entry.note)
            yield entry.formatted_time[:10], self._describe_entry(entry) + state, note

    def _describe_entry(self, entry: LedgerEntry) -> str:
        if entry.kind != OVERRIDE_ENTRY_KIND:
            return _DECISION_LABELS.get(entry.kind, format_kind(entry.kind))
        column, value = entry.payload["column"], entry.payload["value"]
        if self._search.find_override_owner(entry) not in self._search.refs:
            return f"“{column}” set by hand"
        return f"“{column}” set by hand to “{self._mask_value(column, value)}”"
