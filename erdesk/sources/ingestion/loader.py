"""Stages the loads of one transaction in temporary files, so that a failure changes nothing."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import cached_property

import numpy as np
import pyarrow as pa

from erdesk.common.array_types import IntArray
from erdesk.job import Job
from erdesk.recipe.model import Recipe, SourceRules
from erdesk.sources.catalog import Catalog
from erdesk.sources.ingestion import duplicate_rows
from erdesk.sources.ingestion.corruption_checks import detect_lost_leading_zeros
from erdesk.sources.ingestion.planner import LoadPlan, get_relative_path
from erdesk.sources.ingestion.recipe_sync import LoadOptions, SourceSample, build_source_samples
from erdesk.sources.ingestion.staged_load import (
    StagedLoad,
    make_staging_path,
    rewrite_load,
    stage_load,
)
from erdesk.sources.load import SAMPLE_ROWS, Load, LoadChanges
from erdesk.sources.record_identity.previous_records import PreviousRecords
from erdesk.sources.record_identity.ref_assignment import RefAssignment, assign_refs, mark_unclear
from erdesk.sources.record_identity.row_hashing import is_in_sorted
from erdesk.sources.record_identity.row_similarity import (
    has_identifying_column,
    select_discriminative_columns,
)
lazy from erdesk.sources.ingestion.erased_rows import drop_erased_rows


@dataclass(frozen=True)
class _PendingLoad:
    load_plan: LoadPlan
    staged_load: StagedLoad
    sample: pa.Table


class SourceLoader:
    """Call `stage_loads`, then `finalise_refs`; then commit `written_loads` and `live_loads`."""

    def __init__(self, catalog: Catalog, load_options: LoadOptions, job: Job) -> None:
        self._catalog, self._load_options, self._job = catalog, load_options, job
        self.live_loads = {load.number: load for load in catalog.list_live_loads()}
        self.written_loads: list[Load] = []
        self.notes: list[str] = []
        self._pending_loads: list[_PendingLoad] = []
        self._loading_sources: set[str] = set()
        self._last_load_number = max((load.number for load in catalog.list_all_loads()), default=0)

    def stage_loads(self, load_plans: Sequence[LoadPlan]) -> None:
        for index, load_plan in enumerate(load_plans):
            self._loading_sources.add(load_plan.source)
            self._stage_plan(load_plan, (index / len(load_plans), (index + 1) / len(load_plans)))

    def build_source_samples(self) -> dict[str, SourceSample]:
        """Return a sample of each source as it will be after the commit."""
        samples = {
            pending.staged_load.load.number: pending.sample for pending in self._pending_loads
        }
        for load in self.live_loads.values():
            self._job.raise_if_cancelled()
            if load.number not in samples:
                samples[load.number] = load.read_sample(SAMPLE_ROWS)
        load_samples = [
            (load.source, load.key_column, samples[number])
            for number, load in self.live_loads.items()
        ]
        return build_source_samples(load_samples, self._loading_sources, self._catalog)

    def finalise_refs(self, recipe: Recipe) -> None:
        """Give every staged row its permanent ref. `recipe` selects the columns to compare."""
        for staged_pending in self._pending_loads:
            if not (pending := self._drop_erased_rows(staged_pending, recipe)):
                continue
            rules = recipe.sources.get(pending.load_plan.source, SourceRules())
            load = self._apply_refs(pending, rules)
            zero_notes = detect_lost_leading_zeros(
                pending.load_plan.table.format_location(), pending.sample, rules
            )
            load = self.live_loads[load.number] = replace(load, notes=(*load.notes, *zero_notes))
            self.written_loads.append(load)
            self.notes += load.notes

    def _drop_erased_rows(self, pending: _PendingLoad, recipe: Recipe) -> _PendingLoad | None:
        """Return `pending` without erased rows, or None if an existing load has the other rows."""
        if not (suppression_list := self._catalog.suppression_list):
            return pending
        location = pending.load_plan.table.format_location()
        staged = drop_erased_rows(
            pending.staged_load, suppression_list, recipe, location, self._job
        )
        if staged is pending.staged_load:
            return pending
        row_count = staged.load.row_count
        if earlier_loads := self._list_earlier_loads(staged.load):
            # A redacted row may only now equal one that the source already has.
            staged = duplicate_rows.drop_existing_rows(staged, earlier_loads, location, self._job)
        has_no_new_rows = bool(row_count) and not staged.load.row_count
        if not has_no_new_rows and not self._reuse_load(pending.load_plan, staged.load):
            return _PendingLoad(pending.load_plan, staged, staged.get_sample())
        del self.live_loads[staged.load.number]
        self.notes.append(staged.load.notes[-1])
        return None

    def _stage_plan(self, load_plan: LoadPlan, progress_range: tuple[float, float]) -> None:
        location = load_plan.table.format_location()
        staged = self._stage_table(load_plan, progress_range)
        load_plan.require_rows(staged.load.row_count)
        retained_loads = [
            load
            for load in self._list_live_loads(load_plan.source)
            if load not in load_plan.replaced_loads
        ]
        if retained_loads:
            staged = duplicate_rows.drop_existing_rows(staged, retained_loads, location, self._job)
        if not staged.load.row_count:
            self.notes += staged.notes
            return
        if self._reuse_load(load_plan, staged.load):
            return
        notes = (
            *load_plan.notes,
            *load_plan.table.build_notes(),
            *staged.notes,
            *duplicate_rows.build_key_notes(staged, retained_loads, location),
        )
        staged = duplicate_rows.disambiguate_refs(
            replace(staged, load=replace(staged.load, notes=notes)), self._job
        )
        for load in load_plan.replaced_loads:
            del self.live_loads[load.number]
        self._last_load_number = staged.load.number
        self.live_loads[self._last_load_number] = staged.load
        self._pending_loads.append(_PendingLoad(load_plan, staged, staged.get_sample()))

    def _stage_table(self, load_plan: LoadPlan, progress_range: tuple[float, float]) -> StagedLoad:
        """Stage with the key that the first rows suggest, and again if the whole file differs."""
        path, table = load_plan.file.path, load_plan.table
        previous_loads = self._catalog.list_all_loads(load_plan.source)
        load = Load(
            number=self._last_load_number + 1,
            source=load_plan.source,
            columns=(),
            row_count=0,
            key_column=load_plan.select_key_column(
                previous_loads, self._load_options, load_plan.hash_head_cells
            ),
            path=make_staging_path(self._catalog.directory),
            original_path=str(path),
            original_relative_path=get_relative_path(path, self._catalog.directory.parent),
            sheet=table.options.sheet,
            read_options=load_plan.file.options,
            time=datetime.now(UTC).isoformat(timespec="seconds"),
        )
        staged = stage_load(table, load, self._job, progress_range)
        key_column = load_plan.select_key_column(
            previous_loads, self._load_options, staged.hash_key_column
        )
        if key_column == load.key_column:
            return staged
        return stage_load(table, replace(load, key_column=key_column), self._job, progress_range)

    def _reuse_load(self, load_plan: LoadPlan, new_load: Load) -> bool:
        """Keep or reactivate a load with the same rows as `new_load`. Return whether one exists."""
        if len(load_plan.replaced_loads) > 1:
            return False
        candidates = load_plan.replaced_loads or self._find_removed_loads(load_plan.source)
        previous_load = next(
            (
                previous_load
                for previous_load in candidates
                if duplicate_rows.have_same_rows(new_load, previous_load, self._job)
            ),
            None,
        )
        if previous_load is None:
            return False
        updated = replace(
            previous_load,
            original_path=new_load.original_path,
            original_relative_path=new_load.original_relative_path,
            sheet=new_load.sheet,
            read_options=new_load.read_options,
            unloaded_sheets=new_load.unloaded_sheets,
        )
        if load_plan.replaced_loads:
            self.notes.append(
                f"{load_plan.table.format_location()} has not changed since it was loaded."
            )
        else:
            updated = replace(updated, changes=LoadChanges(returned=previous_load.row_count))
        if updated != self.live_loads.get(previous_load.number):
            self.live_loads[previous_load.number] = updated
            self.written_loads.append(updated)
        return True

    def _find_removed_loads(self, source: str) -> Iterator[Load]:
        """Yield the retired loads that hold the latest version of each of their records."""
        loads = self._catalog.list_all_loads(source)
        if all(load.number in self.live_loads for load in loads):
            return
        later_refs = np.zeros(0, np.int64)
        for load in reversed(loads):
            self._job.raise_if_cancelled()
            refs = load.read_stored_column("ref").to_numpy()
            if load.number not in self.live_loads and not is_in_sorted(refs, later_refs).any():
                yield load
            later_refs = np.union1d(later_refs, refs)

    def _list_earlier_loads(self, load: Load) -> list[Load]:
        return [other for other in self._list_live_loads(load.source) if other.number < load.number]

    def _apply_refs(self, pending: _PendingLoad, rules: SourceRules) -> Load:
        """Return the staged load, rewritten if its refs or keys have changed since staging."""
        staged, load = pending.staged_load, pending.staged_load.load
        retained_loads = self._list_earlier_loads(load)
        assignment = self._match_previous_records(pending, retained_loads, rules)
        new_mask = assignment.refs == 0
        refs = duplicate_rows.resolve_ref_collisions(
            np.where(new_mask, staged.refs, assignment.refs), new_mask, self._used_refs
        )
        self._used_refs.append(refs)
        system_columns = {}
        if (
            staged.refs_changed
            or not new_mask.all()
            or assignment.possible_previous_refs.any()
            or (refs != staged.refs).any()
        ):
            possible_refs = pa.array(
                assignment.possible_previous_refs, mask=assignment.possible_previous_refs == 0
            )
            system_columns = {
                "ref": pa.array(refs),
                "since": pa.array(assignment.first_load_numbers),
                "maybe": possible_refs,
            }
        if (staged.refs_changed or retained_loads) and (
            keys := duplicate_rows.suffix_duplicate_keys(load, retained_loads)
        ):
            system_columns["key"] = keys
        if system_columns:
            self._job.report_progress(f"Saving {pending.load_plan.table.format_location()}", 1)
            load = rewrite_load(load, self._job, system_columns)
        return replace(load, changes=assignment.changes)

    def _match_previous_records(
        self, pending: _PendingLoad, retained_loads: list[Load], rules: SourceRules
    ) -> RefAssignment:
        load, replaced_loads = pending.staged_load.load, pending.load_plan.replaced_loads
        previous_loads = self._catalog.list_all_loads(load.source)
        if retired_loads := [
            previous_load
            for previous_load in previous_loads
            if previous_load.number not in self.live_loads
        ]:
            self._job.report_progress(f"Finding the earlier records of {load.source}", 1)
            retired_loads = [
                previous_load
                for previous_load in retired_loads
                if previous_load not in replaced_loads
            ]
            previous_records = PreviousRecords(
                load, replaced_loads, retained_loads, retired_loads, self._job
            )
            is_comparable = has_identifying_column(previous_records.columns, rules)
            if (
                previous_records.row_count
                and not is_comparable
                and has_identifying_column(load.columns, rules)
            ):
                return mark_unclear(previous_records, load)
            if previous_records.row_count:
                discriminative_columns = select_discriminative_columns(
                    previous_records.columns, rules, pending.sample
                )
                return assign_refs(previous_records, load, discriminative_columns, self._job)
        no_refs = np.zeros(load.row_count, np.int64)
        first_load_numbers = np.full(load.row_count, load.number, np.int32)
        return RefAssignment(no_refs, first_load_numbers, no_refs, LoadChanges(new=load.row_count))

    def _list_live_loads(self, source: str) -> list[Load]:
        return [load for load in self.live_loads.values() if load.source == source]

    @cached_property
    def _used_refs(self) -> list[IntArray]:
        """The refs of all committed loads, and of those that `_apply_refs` has finished."""
        loads = self._catalog.list_all_loads()
        return [load.read_stored_column("ref").to_numpy() for load in loads]
