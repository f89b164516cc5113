"""Construction of `CaseView`s, for cases and for manually selected records."""

import threading
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import islice
from operator import itemgetter
from typing import Any, NamedTuple

from erdesk.common.labels import format_record_label
from erdesk.errors import DecisionError
from erdesk.ledger import VERDICTS, Ledger, LedgerEntry
from erdesk.ledger.entries import LIVE
from erdesk.outputs.relationships.manual_edges import get_relationship_types
from erdesk.outputs.snapshot_cache import SnapshotCache
from erdesk.review.cases import record_values
from erdesk.review.cases.column_profiles import ColumnProfile, profile_unmapped_columns
from erdesk.review.cases.golden_preview import iter_golden_previews
from erdesk.review.cases.links import LinkRequest, RecordPair, build_link_view, iter_link_views
from erdesk.review.cases.pinned_columns import list_pinned_fields
from erdesk.review.cases.source_columns import add_source_columns
from erdesk.review.views import (
    CaseView,
    PreviousDecision,
    RecordView,
    format_record_letter,
)
lazy from erdesk.resolve.pipeline import Resolver
lazy from erdesk.resolve.result import RunResult
lazy from erdesk.resolve.scoring.explanation import limit_probability

MAX_VISIBLE_RECORDS = 200
_MAX_HEADING_LENGTH = 60
_CASE_COLUMNS = ("case_id", "sentence", "reasons", "suggestion", "state", "pattern", "hidden")
_PAST_VERDICT_LABELS = {
    "keep": "Kept",
    "split": "Split",
    "related": "Related",
    "insufficient": "Insufficient for",
}


class _Selection(NamedTuple):
    """The part number by record index, and the pair of record indices under review."""

    part_by_record: Mapping[int, int]
    focus_pair: RecordPair | None


class CaseViewBuilder:
    """Builds the view model of a case from the current result."""

    def __init__(self, resolver: Resolver, snapshots: SnapshotCache, ledger: Ledger) -> None:
        self._resolver, self._snapshots, self._ledger = resolver, snapshots, ledger
        self._cached_profiles: tuple[object, dict[str, ColumnProfile]] | None = None
        self._profile_lock = threading.Lock()

    def build_case_views(self, case_ids: Sequence[str]) -> list[CaseView]:
        """Return the view of each of `case_ids`. They are computed together."""
        result = self._resolver.result
        selections, rows = zip(*_iter_cases(result, list(case_ids)), strict=True)
        views = [
            replace(
                view,
                case_id=row["case_id"],
                sentence=row["sentence"],
                reasons=row["reasons"],
                suggestion=row["suggestion"],
                state=row["state"],
                pattern=row["pattern"],
                hidden_count=row["hidden"],
            )
            for view, row in zip(self._iter_views(result, selections), rows, strict=True)
        ]
        views = [
            _limit_probabilities(view) if selection.focus_pair else view
            for view, selection in zip(
                _add_cluster_links(result, selections, views), selections, strict=True
            )
        ]
        return self._complete_views(result, views)

    def build_records_view(self, refs: Sequence[int]) -> CaseView:
        """Return a view of `refs` and the other members of their entities, one part per entity."""
        result = self._resolver.result
        selected_indices = require_record_indices(
            result, list(dict.fromkeys(refs))[:MAX_VISIBLE_RECORDS]
        )
        entity_by_record, hidden_count = result.member_queries.get_entity_members(
            selected_indices, MAX_VISIBLE_RECORDS
        )
        entities = list(
            dict.fromkeys(entity_by_record[record_index] for record_index in selected_indices)
        )
        part_numbers = {
            index: entities.index(entity_by_record[index]) + 1
            for index in (*selected_indices, *entity_by_record)
        }
        part_by_record = dict(sorted(part_numbers.items(), key=itemgetter(1)))
        focus_pair = (
            (selected_indices[0], selected_indices[1]) if len(selected_indices) == 2 else None
        )
        [view] = self._iter_views(result, [_Selection(part_by_record, focus_pair)])
        view = replace(
            view,
            hidden_count=hidden_count,
            sentence=_format_selection_hint(len(part_by_record), len(entities)),
        )
        if len(entities) > 1 and not focus_pair:
            view = _focus_strongest_link(result, part_by_record, view)
        return self._complete_views(result, [view])[0]

    def build_pair_view(self, left_ref: int, right_ref: int) -> CaseView:
        """Return a view of two records as two parts, whatever their entities."""
        result = self._resolver.result
        left_index, right_index = require_record_indices(result, [left_ref, right_ref])
        selection = _Selection({left_index: 1, right_index: 2}, (left_index, right_index))
        return self._complete_views(result, list(self._iter_views(result, [selection])))[0]

    def refresh_columns(self, view: CaseView) -> CaseView:
        """Return `view` with the source columns that are pinned now."""
        return self._complete_views(self._resolver.result, [view])[0]

    def _iter_views(
        self, result: RunResult, selections: Sequence[_Selection]
    ) -> Iterator[CaseView]:
        """Yield the view of each of `selections`, with only its mapped fields."""
        fields = record_values.get_display_fields(result.recipe)
        unscored_fields = record_values.get_unscored_fields(result.recipe)
        relationship_types = dict(get_relationship_types(result.preset.name))
        record_lists = list(_iter_record_views(result, selections))
        entries_by_ref = self._read_verdicts(record_lists)
        requests = []
        for (part_by_record, focus_pair), records in zip(selections, record_lists, strict=True):
            entity_ids = (record.entity_id for record in records)
            entry_by_seq = {
                entry.seq: entry for record in records for entry in entries_by_ref[record.ref]
            }
            entries = [entry_by_seq[seq] for seq in sorted(entry_by_seq)]
            entity_by_record = dict(zip(part_by_record, entity_ids, strict=True))
            requests.append(LinkRequest(entity_by_record, focus_pair, entries))
        shared_value_lists = record_values.list_shared_values(
            result, [selection.part_by_record for selection in selections], record_lists
        )
        for request, records, links, shared_values in zip(
            requests,
            record_lists,
            iter_link_views(result, requests),
            shared_value_lists,
            strict=True,
        ):
            yield CaseView(
                question=f"Same {result.preset.noun}?"
                if len(records) > 1
                else records[0].title[:_MAX_HEADING_LENGTH],
                match_threshold=result.scorer.thresholds.match,
                field_labels=fields,
                records=records,
                links=links,
                shared_values=tuple(shared_values),
                previous_decisions=tuple(
                    _to_previous_decision(entry, records) for entry in request.entries
                ),
                unscored_fields=unscored_fields,
                relationship_types=relationship_types,
            )

    def _read_verdicts(
        self, record_lists: Sequence[Sequence[RecordView]]
    ) -> dict[int, list[LedgerEntry]]:
        """Return the verdicts, live or not, by each ref in `record_lists`."""
        entries_by_ref: dict[int, list[LedgerEntry]] = {
            record.ref: [] for records in record_lists for record in records
        }
        for entry in self._ledger.list_entries_for_refs(entries_by_ref):
            if entry.kind in VERDICTS:
                for ref in entries_by_ref.keys() & entry.refs:
                    entries_by_ref[ref].append(entry)
        return entries_by_ref

    def _complete_views(self, result: RunResult, views: Sequence[CaseView]) -> list[CaseView]:
        """Return `views` with their source columns and golden records."""
        snapshot = self._snapshots.get_current()
        pinned_fields, profiles = list_pinned_fields(snapshot), self._get_profiles(result)
        return list(
            iter_golden_previews(
                snapshot.golden_builder,
                [add_source_columns(view, pinned_fields, profiles) for view in views],
                list(_iter_member_indices(result, views)),
            )
        )

    def _get_profiles(self, result: RunResult) -> dict[str, ColumnProfile]:
        """Return the profiles of the unmapped columns, which learning steps barely change."""
        key = result.run.load_numbers, result.recipe.sources
        with self._profile_lock:
            if self._cached_profiles is None or self._cached_profiles[0] != key:
                self._cached_profiles = key, profile_unmapped_columns(result)
            return self._cached_profiles[1]


def _iter_member_indices(result: RunResult, views: Sequence[CaseView]) -> Iterator[list[int]]:
    """Yield the record indices of each view, and of the hidden members of its entities."""
    refs = [record.ref for view in views for record in view.records]
    all_indices = iter(require_record_indices(result, refs))
    for view in views:
        indices = list(islice(all_indices, len(view.records)))
        if view.hidden_count:
            indices = list(
                result.member_queries.get_entity_members(indices, MAX_VISIBLE_RECORDS)[0]
            )
        yield indices


def _limit_probabilities(view: CaseView) -> CaseView:
    """Give the link under review one probability, which agrees with the case's suggestion."""
    probability = limit_probability(
        (view.cluster_link or view.links[0]).probability, view.suggestion
    )
    if probability == view.links[0].probability and not view.cluster_link:
        return view
    return replace(
        view,
        links=(replace(view.links[0], probability=probability), *view.links[1:]),
        cluster_link=view.cluster_link and replace(view.cluster_link, probability=probability),
    )


def _iter_cases(
    result: RunResult, case_ids: list[str]
) -> Iterator[tuple[_Selection, dict[str, Any]]]:
    """Yield the records of each case, and its `_CASE_COLUMNS` by name."""
    rows = result.case_queries.get_cases(case_ids, ["a", "b", *_CASE_COLUMNS])
    parts_by_case = result.case_queries.get_parts_by_case(case_ids)
    for case_id in case_ids:
        if case_id not in rows or case_id not in parts_by_case:
            raise DecisionError(f"There is no case {case_id}. It may have been settled.")
        left_index, right_index, *details = rows[case_id]
        part_by_record = parts_by_case[case_id]
        focus_pair = (
            (left_index, right_index)
            if left_index != right_index and {left_index, right_index} <= part_by_record.keys()
            else None
        )
        yield _Selection(part_by_record, focus_pair), dict(zip(_CASE_COLUMNS, details, strict=True))


def _add_cluster_links(
    result: RunResult, selections: Sequence[_Selection], views: Sequence[CaseView]
) -> Iterator[CaseView]:
    """Yield `views`, each with the evidence between the two clusters of its focus pair."""
    cluster_pairs = list(map(partial(_select_clusters, result), selections, views, strict=True))
    explanations = iter(result.explain_cluster_pairs(list(filter(None, cluster_pairs))))
    for (part_by_record, focus_pair), view, cluster_pair in zip(
        selections, views, cluster_pairs, strict=True
    ):
        if not (focus_pair and cluster_pair):
            yield view
            continue
        record_by_index = dict(zip(part_by_record, view.records, strict=True))
        left, right = (record_by_index[index] for index in focus_pair)
        same_entity = left.entity_id == right.entity_id
        link = build_link_view(result, next(explanations), same_entity, decided_parts=[])
        yield replace(view, cluster_link=replace(link, left_ref=left.ref, right_ref=right.ref))


def _select_clusters(
    result: RunResult, selection: _Selection, view: CaseView
) -> tuple[list[int], list[int]] | None:
    """Return the two clusters of the focus pair, as clustering scored them.

    Return None if they are the same cluster, or both are single records.
    """
    part_by_record, focus_pair = selection
    if not focus_pair:
        return None
    if view.hidden_count:
        entity_by_record, _ = result.member_queries.get_entity_members(
            focus_pair, MAX_VISIBLE_RECORDS
        )
    else:
        view_by_record = dict(zip(part_by_record, view.records, strict=True))
        entity_by_record = {
            record_index: view_by_record[record_index].entity_id
            for record_index in (*focus_pair, *sorted(view_by_record))
        }
    same_entity = entity_by_record[focus_pair[0]] == entity_by_record[focus_pair[1]]
    cluster_by_record: Mapping[int, object] = part_by_record if same_entity else entity_by_record
    left_indices, right_indices = (
        [
            index
            for index, cluster in cluster_by_record.items()
            if cluster == cluster_by_record[focus_index]
        ]
        for focus_index in focus_pair
    )
    if left_indices == right_indices or len(left_indices) == len(right_indices) == 1:
        return None
    return left_indices, right_indices


def _focus_strongest_link(
    result: RunResult, part_by_record: Mapping[int, int], view: CaseView
) -> CaseView:
    """Return `view` with its strongest link between different entities first."""
    entity_by_ref = {record.ref: record.entity_id for record in view.records}
    cross_links = [
        link for link in view.links if entity_by_ref[link.left_ref] != entity_by_ref[link.right_ref]
    ]
    if not cross_links:
        return view
    strongest_link = max(cross_links, key=lambda link: link.score)
    left_index, right_index = require_record_indices(
        result, [strongest_link.left_ref, strongest_link.right_ref]
    )
    links = (strongest_link, *(link for link in view.links if link is not strongest_link))
    selection = _Selection(part_by_record, (left_index, right_index))
    return next(_add_cluster_links(result, [selection], [replace(view, links=links)]))


def _format_selection_hint(record_count: int, entity_count: int) -> str:
    if record_count == 1:
        return "This record has no duplicates. To merge it with another, find and select both."
    if entity_count == 1:
        return (
            f"These {record_count} records are merged. "
            "To split them, move records to other parts first."
        )
    return f"These records are {entity_count} separate entities now. Keep as one merges them."


def require_record_indices(result: RunResult, refs: Sequence[int]) -> list[int]:
    """Return the record index of each of `refs`. Raise DecisionError if any is not in the run."""
    record_indices = result.record_set.find_indices(refs).tolist()
    if not record_indices:
        raise DecisionError("No record was chosen.")
    if -1 in record_indices:
        label = format_record_label(refs[record_indices.index(-1)])
        raise DecisionError(f"The record {label} is not in the last run.")
    return record_indices


def _iter_record_views(
    result: RunResult, selections: Sequence[_Selection]
) -> Iterator[tuple[RecordView, ...]]:
    """Yield the record views of each selection. All records are read in one call."""
    all_indices = list(
        dict.fromkeys(index for selection in selections for index in selection.part_by_record)
    )
    all_records = result.record_set.read_records(all_indices)
    record_by_index = {record.record_index: record for record in all_records}
    entities = result.member_queries.get_entities(all_indices)
    raw_values = record_values.get_raw_values(result.recipe, all_records)
    fields = record_values.get_display_fields(result.recipe)
    groups = [selection.part_by_record for selection in selections]
    texts_by_field = {
        field: record_values.iter_normalised_values(result, field, groups) for field in fields
    }
    normalised_by_group: list[dict[int, dict[str, str]]] = []
    values_by_ref = {}
    for part_by_record in groups:
        refs = [record_by_index[index].ref for index in part_by_record]
        normalised_values: dict[int, dict[str, str]] = {ref: {} for ref in refs}
        normalised_by_group.append(normalised_values)
        for field, texts in texts_by_field.items():
            for ref, text in zip(refs, next(texts), strict=True):
                if text:
                    normalised_values[ref][field] = text
        for ref, values in normalised_values.items():
            values_by_ref[ref] = record_values.select_readable_values(raw_values[ref], values)
    title_by_ref = record_values.build_record_titles(all_records, values_by_ref)
    for part_by_record, normalised_values in zip(groups, normalised_by_group, strict=True):
        records = [record_by_index[index] for index in part_by_record]
        yield tuple(
            RecordView(
                ref=record.ref,
                title=title_by_ref[record.ref],
                source=record.source,
                key=record.key,
                line=record.line,
                entity_id=entities[record.record_index][0],
                part=part_by_record[record.record_index],
                values=values_by_ref[record.ref],
                normalised_values=normalised_values[record.ref],
                cells=record.cells,
            )
            for record in records
        )


def _to_previous_decision(entry: LedgerEntry, records: Sequence[RecordView]) -> PreviousDecision:
    letters = {record.ref: format_record_letter(index) for index, record in enumerate(records)}
    parts = [
        " + ".join(dict.fromkeys(letters.get(ref, "others") for ref in part))
        for part in entry.parts
    ]
    subject = (" from " if entry.kind == "split" else " and ").join(parts)
    local_date = str(entry.time.astimezone().date())
    is_live = entry.state == LIVE
    return PreviousDecision(
        _PAST_VERDICT_LABELS[entry.kind], entry.reviewer, local_date, entry.note, is_live, subject
    )
