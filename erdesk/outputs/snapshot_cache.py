"""Builds current, historical and dry-run snapshots, reusing unchanged parts."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from typing import Any

from erdesk.columnar.cells import to_text_array
from erdesk.columnar.frame import Frame
from erdesk.common.array_types import IntArray
from erdesk.common.formatting import format_invalid_choice
from erdesk.errors import ErdeskError, RecipeError
from erdesk.fields.registry import UNCOMPARED_FIELDS
from erdesk.history import History
from erdesk.history.history import PointInTime
from erdesk.ledger import Ledger, LedgerEntry
from erdesk.outputs.consent.absent_loads import AbsentLoad, AbsentLoads, SourceHistories
from erdesk.outputs.consent.effective_consent import ConsentIndex
from erdesk.outputs.consent.statement_log import StatementLog
from erdesk.outputs.golden.builder import OVERRIDE_ENTRY_KIND, GoldenRecordBuilder
from erdesk.outputs.record_dates import RecordDates, get_load_rules
from erdesk.outputs.snapshot import OutputSnapshot
from erdesk.recipe.file import RecipeFile, parse_recipe
from erdesk.recipe.model import Recipe, SourceRules
from erdesk.resolve.preprocessing.normalisation import build_frame
from erdesk.sources import Catalog, Load, RecordSet
from erdesk.storage.store import CACHE_DIRECTORY, Store
lazy from erdesk.recipe.inference import infer_recipe
lazy from erdesk.resolve.pipeline import Resolver
lazy from erdesk.resolve.result import RunResult

_CACHE_NAMES = "record_dates", "consent", "entity_cache", "snapshot"
_IMMEDIATE_FIELDS = frozenset({*UNCOMPARED_FIELDS, "employer"})
"""Fields that outputs read from the raw cells, so a new mapping needs no run."""
_INFERENCE_SAMPLE_SIZE = 2000


class SnapshotCache:
    """Thread-safe source of `OutputSnapshot` objects."""

    def __init__(
        self,
        resolver: Resolver,
        store: Store,
        catalog: Catalog,
        recipe_file: RecipeFile,
        ledger: Ledger,
        history: History,
    ) -> None:
        self._resolver = resolver
        self._store = store
        self._catalog = catalog
        self._recipe_file = recipe_file
        self._ledger = ledger
        self._history = history
        self._entries: dict[str, tuple[object, Any]] = {}
        self._locks = {name: threading.RLock() for name in _CACHE_NAMES}

    def get_current(self) -> OutputSnapshot:
        result = self._resolver.result
        recipe = self._build_effective_recipe(result)
        key = (
            result,
            result.ledger_position,
            self._ledger.get_position(),
            recipe,
            self._catalog.revision,
        )
        return self._get_or_compute("snapshot", key, lambda: self._build_snapshot(result, recipe))

    def build_dry_run(
        self,
        cluster_ids: IntArray,
        *,
        uncertain_links: tuple[IntArray, IntArray] | None = None,
        case_links: tuple[IntArray, IntArray] | None = None,
        plausible_links: tuple[IntArray, IntArray] | None = None,
    ) -> OutputSnapshot:
        """Return a snapshot with `cluster_ids`. Omitted links default to the current run's."""
        current = self.get_current()
        unresolved_links = current.unresolved_links
        dry_run = (
            cluster_ids,
            replace(
                unresolved_links,
                uncertain_links=uncertain_links or unresolved_links.uncertain_links,
                case_links=case_links or unresolved_links.case_links,
                plausible_links=plausible_links or unresolved_links.plausible_links,
            ),
        )
        return OutputSnapshot(
            current.golden_builder,
            current.ledger,
            current.directory,
            current.result,
            dry_run=dry_run,
            suppression_list=current.suppression_list,
        )

    def get_as_of(self, point_in_time: PointInTime) -> OutputSnapshot:
        """Return a snapshot of the records, ids, recipe and overrides at `point_in_time`."""
        history = self._history
        step = history.find_step_as_of(point_in_time)
        run = history.get_run(step.run_number)
        record_set = RecordSet(map(self._catalog.get_load, run.load_numbers))
        recipe = parse_recipe(run.recipe_text)
        overrides = self._ledger.list_live_entries(OVERRIDE_ENTRY_KIND, step.ledger_position)
        get_frame = cache(lambda: build_frame(record_set, recipe))
        get_consent = cache(
            lambda: self._build_consent_index(
                record_set, recipe, overrides, get_frame, absent_loads=None
            )
        )
        golden_builder = GoldenRecordBuilder(
            record_set, recipe, get_frame, RecordDates(recipe), get_consent, overrides
        )
        load_entity_ids = cache(lambda: to_text_array(history.read_members(step)["entity_id"]))
        return OutputSnapshot(
            golden_builder,
            self._ledger,
            self._store.directory,
            result=None,
            step=step,
            load_entity_ids=load_entity_ids,
        )

    def set_output_entry(self, table: str, name: str, value: object | None) -> None:
        """Set `name` in the recipe table `outputs.<table>`, or delete it if `value` is None."""
        entries = dict(getattr(self._recipe_file.read_required().outputs, table))
        if value is not None:
            entries[name.strip()] = value
        elif entries.pop(name, None) is None:
            raise RecipeError(format_invalid_choice(name, entries, f"among the recipe's {table}"))
        self.update_output_settings({table: entries})

    def update_output_settings(self, settings: dict[str, object]) -> None:
        self._recipe_file.update(
            lambda recipe: recipe.copy_with(outputs=recipe.outputs.copy_with(**settings))
        )

    def cache_retired_consent(self) -> None:
        """Cache the consent statements of newly retired loads, so that no export reads them all."""
        result = self._resolver.result
        get_rules = partial(get_load_rules, result.recipe)
        with self._locks["consent"], suppress(ErdeskError):  # An export reports the error.
            absent_loads = self._get_absent_loads(result.record_set)
            histories = SourceHistories(result.record_set, get_rules, absent_loads)
            for source in histories.sources:
                histories.read_source(source)

    def invalidate(self) -> None:
        """Discard the current snapshot after a change outside the ledger and the recipe."""
        self._entries.pop("snapshot", None)

    def _get_or_compute[T](self, name: str, key: object, compute: Callable[[], T]) -> T:
        """Return the value cached under `name`, recomputing it if `key` has changed."""
        with self._locks[name]:
            cached = self._entries.get(name)
            if cached is None or cached[0] != key:
                cached = self._entries[name] = key, compute()
            return cached[1]

    def _build_effective_recipe(self, result: RunResult) -> Recipe:
        """Return the run's recipe with the current outputs and mapping of uncompared fields."""
        run_recipe = result.recipe
        current_recipe = self._recipe_file.read() or result.recipe
        live_load_numbers = {load.number for load in self._catalog.list_live_loads()}
        replaced_sources = {
            load.source for load in result.record_set.loads if load.number not in live_load_numbers
        }
        sources = {
            name: rules
            if name in replaced_sources
            else _overlay_uncompared_fields(rules, current_recipe.sources.get(name, rules))
            for name, rules in run_recipe.sources.items()
        }
        return run_recipe.model_copy(update={"sources": sources, "outputs": current_recipe.outputs})

    def _build_snapshot(self, result: RunResult, recipe: Recipe) -> OutputSnapshot:
        record_set = result.record_set
        overrides = self._ledger.list_live_entries(OVERRIDE_ENTRY_KIND)
        input_key = result.run.number, recipe.sources, self._catalog.revision
        absent_loads = self._get_absent_loads(record_set)
        get_frame = cache(lambda: result.frame)
        get_consent = partial(
            self._get_or_compute,
            "consent",
            (input_key, [entry.id for entry in overrides if "channel" in entry.payload]),
            lambda: self._build_consent_index(
                record_set, recipe, overrides, get_frame, absent_loads
            ),
        )
        record_dates = self._get_or_compute("record_dates", input_key, lambda: RecordDates(recipe))
        golden_builder = GoldenRecordBuilder(
            record_set, recipe, get_frame, record_dates, cache(get_consent), overrides
        )
        entity_cache: dict[object, Any] = self._get_or_compute(
            "entity_cache", (result, recipe.sources), dict
        )
        return OutputSnapshot(
            golden_builder,
            self._ledger,
            self._store.directory,
            result,
            entity_cache=entity_cache,
            suppression_list=self._catalog.suppression_list,
        )

    def _build_consent_index(
        self,
        record_set: RecordSet,
        recipe: Recipe,
        overrides: Sequence[LedgerEntry],
        get_frame: Callable[[], Frame],
        absent_loads: AbsentLoads | None,
    ) -> ConsentIndex:
        consent_overrides = [entry for entry in overrides if "channel" in entry.payload]
        return ConsentIndex(
            StatementLog(
                record_set,
                partial(get_load_rules, recipe),
                consent_overrides,
                get_frame,
                absent_loads,
            )
        )

    def _get_absent_loads(self, record_set: RecordSet) -> AbsentLoads:
        list_loads = partial(self._list_absent_loads, record_set)
        return AbsentLoads(list_loads, self._history, self._store.directory / CACHE_DIRECTORY)

    def iter_absent_loads(self, record_set: RecordSet) -> Iterator[tuple[Load, SourceRules]]:
        """Yield each load outside `record_set`, with the rules by which it was last read."""
        return ((absent.load, absent.get_rules()) for absent in self._list_absent_loads(record_set))

    def _list_absent_loads(self, record_set: RecordSet) -> list[AbsentLoad]:
        run_load_numbers = {load.number for load in record_set.loads}
        loads = [
            load for load in self._catalog.list_all_loads() if load.number not in run_load_numbers
        ]
        runs = self._history.list_runs() if loads else []
        last_recipes = {number: run.recipe_text for run in runs for number in run.load_numbers}
        parse_once = cache(parse_recipe)

        def describe_load(load: Load) -> AbsentLoad:
            if text := last_recipes.get(load.number):
                return AbsentLoad(load, text, lambda: get_load_rules(parse_once(text), load))
            recipe = self._recipe_file.read_required()
            if load in self._catalog.list_live_loads():
                rules = get_load_rules(recipe, load)
                return AbsentLoad(load, rules.model_dump_json(), lambda: rules)
            return AbsentLoad(load, recipe.preset, cache(lambda: _infer_rules(load, recipe.preset)))

        return list(map(describe_load, loads))


def _infer_rules(load: Load, preset: str) -> SourceRules:
    """Return rules for a retired load that no run used."""
    sample = {load.source: load.read_sample(_INFERENCE_SAMPLE_SIZE)}
    return get_load_rules(infer_recipe(sample, preset, None, {load.source: load.key_column}), load)


def _overlay_uncompared_fields(run_rules: SourceRules, current_rules: SourceRules) -> SourceRules:
    """Return `run_rules` with the uncompared fields of `current_rules`.

    A newly mapped consent column must apply immediately, not after the next run.
    """

    def merge_mappings[T](run_mapping: dict[str, T], current_mapping: dict[str, T]) -> dict[str, T]:
        compared = {
            field: value for field, value in run_mapping.items() if field not in _IMMEDIATE_FIELDS
        }
        return compared | {
            field: value for field, value in current_mapping.items() if field in _IMMEDIATE_FIELDS
        }

    mapping = {
        "columns": merge_mappings(run_rules.columns, current_rules.columns),
        "derive": merge_mappings(run_rules.derive, current_rules.derive),
    }
    return run_rules.model_copy(
        update=mapping | {"consent_confirmed": current_rules.consent_confirmed}
    )
