"""The loads outside a run, whose refusals still apply, and a cache of their statements.

Each source's `RetiredLog` is stored in a file that is named after a digest of all its inputs. After
a reload, only the newly retired load is read.
"""

import hashlib
import json
import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from itertools import accumulate
from pathlib import Path
lazy from importlib.metadata import version

import pyarrow as pa

from erdesk.errors import WorkspaceError
from erdesk.history import History
from erdesk.outputs.consent.load_statements import read_load_statements
from erdesk.outputs.consent.retired_statements import RetiredLoad, RetiredLog, RetiredStatements
from erdesk.outputs.record_dates import DateReader
from erdesk.recipe.model import SourceRules
from erdesk.resolve import array_cache
from erdesk.sources import Load, RecordSet

_BATCH_TABLES = ("table", "cells", "attributes")


@dataclass(frozen=True)
class AbsentLoad:
    """A retired or unresolved load. Equal values of `rules_key` give equal `get_rules()`."""

    load: Load
    rules_key: str
    get_rules: Callable[[], SourceRules]


@dataclass(frozen=True)
class AbsentLoads:
    list_loads: Callable[[], Sequence[AbsentLoad]]
    history: History
    cache_directory: Path


class SourceHistories:
    """The loads outside `record_set`, by source. `get_rules` is for the loads inside it."""

    def __init__(
        self,
        record_set: RecordSet,
        get_rules: Callable[[Load], SourceRules],
        absent_loads: AbsentLoads | None,
    ) -> None:
        self._absent_loads = absent_loads
        self._loads = {
            absent.load.number: absent
            for absent in (absent_loads.list_loads() if absent_loads else ())
        }
        self._last_run_loads = {load.source: load.number for load in record_set.loads}
        self.sources = sorted(
            {*record_set.sources, *(absent.load.source for absent in self._loads.values())}
        )
        self.date_reader = DateReader(
            record_set.loads,
            lambda load: (
                absent.get_rules() if (absent := self._loads.get(load.number)) else get_rules(load)
            ),
        )

    def read_source(self, source: str) -> tuple[RetiredLog, list[AbsentLoad]]:
        """Return the log of the loads that were retired before the run, and the newer loads.

        A load in the log shares no record with an older one in the run, so it can be read first.
        """
        last_number = self._last_run_loads.get(source, math.inf)
        loads = [absent for absent in self._loads.values() if absent.load.source == source]
        older_loads = [absent for absent in loads if absent.load.number < last_number]
        if not (self._absent_loads and older_loads):
            return RetiredLog(), loads
        log = _read_retired_log(older_loads, self.date_reader, self._absent_loads.cache_directory)
        return log, loads[len(older_loads) :]


def _read_retired_log(
    loads: Sequence[AbsentLoad], date_reader: DateReader, cache_directory: Path
) -> RetiredLog:
    """Return the log of one source's `loads`, without overrides, and update its cache."""
    prefix = f"consent-{_compute_digest(loads[0].load.source)}-"
    initial_digest = _compute_digest(f"{version('erdesk')} {array_cache.CACHE_VERSION}")
    _, *digests = accumulate(loads, _extend_digest, initial=initial_digest)
    paths = [cache_directory / f"{prefix}{digest}.arrow" for digest in digests]
    cached_paths = set(cache_directory.glob(f"{prefix}*.arrow"))
    log, proven_orders = RetiredLog(), None
    for path in cached_paths.intersection(paths):
        with suppress(OSError, ValueError, KeyError):
            cached_log, cached_orders = _load_log(path, loads)
            # An ambiguous date was read in the order that the live loads proved at the time.
            if cached_orders is None or cached_orders == date_reader.list_proven_orders():
                log, proven_orders = cached_log, cached_orders
    if len(log.loads) == len(loads):
        return log
    for absent in loads[len(log.loads) :]:
        log.add_load(
            read_load_statements(absent.load, absent.get_rules(), date_reader, (), is_in_run=False)
        )
    if date_reader.has_consulted_other_loads:
        proven_orders = date_reader.list_proven_orders()
    # On a full disk, or if Windows has the file mapped, the loads are read again next time.
    with suppress(WorkspaceError, OSError):
        _save_log(paths[-1], log, proven_orders)
        for path in cached_paths - {paths[-1]}:
            path.unlink()
    return log


def _compute_digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()[:16]


def _extend_digest(digest: str, absent: AbsentLoad) -> str:
    load = absent.load
    inputs = load.number, load.time, load.row_count, load.sheet, load.file_name, load.read_options
    return _compute_digest(repr((digest, inputs, absent.rules_key)))


def _save_log(path: Path, log: RetiredLog, proven_orders: list[str] | None) -> None:
    numbers = [retired.load.number for retired in log.loads]
    header = {
        "proven_orders": proven_orders,
        "rules": [retired.rules.model_dump_json() for retired in log.loads],
        "batch_loads": [numbers.index(batch.load.number) for batch in log.batches],
    }
    tables = {"first_loads": log.first_loads} | {
        f"{name}{index}": getattr(batch, name)
        for index, batch in enumerate(log.batches)
        for name in _BATCH_TABLES
    }
    arrays = {
        "header": pa.array([json.dumps(header)]),
        **{f"misaligned{index}": load.misaligned_rows for index, load in enumerate(log.loads)},
        **{name: table.to_struct_array().combine_chunks() for name, table in tables.items()},
    }
    array_cache.save_arrays(path, arrays)


def _load_log(path: Path, loads: Sequence[AbsentLoad]) -> tuple[RetiredLog, list[str] | None]:
    """Return the log at `path` of the first of `loads`, and the date orders that it depends on."""
    arrays: array_cache.NamedArrays = array_cache.load_arrays(path)
    header = json.loads(arrays["header"][0].as_py())
    parse_rules = cache(SourceRules.model_validate_json)
    retired_loads = [
        RetiredLoad(loads[index].load, parse_rules(rules), arrays[f"misaligned{index}"])
        for index, rules in enumerate(header["rules"])
    ]
    batches = [
        RetiredStatements(
            retired_loads[load_index].load,
            retired_loads[load_index].rules,
            *(pa.Table.from_struct_array(arrays[f"{name}{index}"]) for name in _BATCH_TABLES),
        )
        for index, load_index in enumerate(header["batch_loads"])
    ]
    first_loads = pa.Table.from_struct_array(arrays["first_loads"])
    return RetiredLog(retired_loads, batches, first_loads), header["proven_orders"]
