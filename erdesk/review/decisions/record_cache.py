"""Caches what a ledger entry stores about its records, for the cases that are about to be shown."""

from collections import deque
from collections.abc import Iterable

from erdesk.review.decisions.entry_builder import LiveRecords, read_live_records
lazy from erdesk.resolve.result import RunResult

_MAX_CACHED_CASES = 32


class LiveRecordCache:
    """Retains the latest prefetched records. Thread-safe."""

    def __init__(self) -> None:
        self._entries: deque[tuple[object, LiveRecords]] = deque(maxlen=_MAX_CACHED_CASES)

    def prefetch_records(self, result: RunResult, refs: Iterable[int]) -> None:
        self._entries.appendleft((_get_input_key(result), self.read_records(result, list(refs))))

    def read_records(self, result: RunResult, refs: list[int]) -> LiveRecords:
        """Return `read_live_records`, from the cache if all of `refs` were prefetched together."""
        input_key, ref_set = _get_input_key(result), set(refs)
        for key, records in self._entries.copy():
            if key == input_key and records.snapshot_by_ref.keys() >= ref_set:
                return records
        return read_live_records(result, refs)


def _get_input_key(result: RunResult) -> object:
    """Return what the records depend on. Decisions and learning steps do not change it."""
    return result.run.load_numbers, result.run.recipe_text
