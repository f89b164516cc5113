"""Record timestamps, and parsing of date and number cells."""

import threading
from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import partial

import numpy as np
import pyarrow as pa

from erdesk.columnar.cells import dictionary_encode, to_text_array
from erdesk.columnar.strings import get_byte_lengths, match_regex
from erdesk.common.array_types import FloatArray
from erdesk.recipe.column_mapping import ColumnReader, read_field_cells
from erdesk.recipe.date_orders import InferredOrder, SourceDates
from erdesk.recipe.formulas.functions import cast_to_number, cast_to_seconds
from erdesk.recipe.model import Recipe, SourceRules
from erdesk.resolve.preprocessing import normalisation
from erdesk.sources import Load
from erdesk.sources.cell_reader import CellReader, LoadSlice

SECONDS_PER_DAY = 86_400
# One invalid value fails Arrow's whole cast, so 29 February is left to the general parser.
_ISO_DATE = (
    r"[12]\d{3}-((0[1-9]|1[0-2])-(0[1-9]|1\d|2[0-8])|(0[13-9]|1[0-2])-(29|30)|(0[13578]|1[02])-31)"
)
_ISO_TIME = r"[ T]([01]\d|2[0-3]):[0-5]\d(:[0-5]\d(\.\d{1,6})?)?"
_ISO_TIMESTAMP_TYPES = {
    rf"^{_ISO_DATE}{_ISO_TIME}(Z|[-+](0\d|1[0-4]):?[0-5]\d)$": pa.timestamp("us", "UTC"),
    rf"^{_ISO_DATE}({_ISO_TIME})?$": pa.timestamp("us"),
}
ReadCells = Callable[[Load, ColumnReader], Sequence[pa.ChunkedArray]]


def parse_cell_numbers(cells: pa.Array) -> FloatArray:
    """Return the number in each of `cells`, or NaN if it is not a number."""
    return cast_to_number(pa.chunked_array([cells])).to_numpy()


def parse_timestamps(cells: pa.Array | pa.ChunkedArray, order: str = "auto") -> FloatArray:
    """Return each cell as seconds since 1970, or NaN. `order="auto"` infers the date order."""
    return _parse_with_lazy_order(cells, lambda: order)


def _parse_with_lazy_order(
    cells: pa.Array | pa.ChunkedArray, get_order: Callable[[], str]
) -> FloatArray:
    """Return `cells` as seconds since 1970. `get_order` is not called if all are ISO or empty."""
    codes, values = dictionary_encode(to_text_array(cells))
    seconds = np.full(len(values), np.nan)
    is_remaining = get_byte_lengths(values) > 0
    # System timestamps are nearly all distinct, and the general parser runs in Python.
    for pattern, timestamp_type in _ISO_TIMESTAMP_TYPES.items():
        is_iso = is_remaining.copy()
        is_iso[is_remaining] = match_regex(values.filter(is_remaining), pattern)
        microseconds = values.filter(is_iso).cast(timestamp_type).cast(pa.int64())
        seconds[is_iso] = microseconds.to_numpy() // 1_000_000
        is_remaining &= ~is_iso
    if is_remaining.any():
        other_values = pa.chunked_array([values.filter(is_remaining)])
        seconds[is_remaining] = cast_to_seconds(other_values, get_order()).to_numpy()
    return seconds[codes]


class DateReader:
    """Parses date columns of `loads`, in the recipe's date order or else an inferred one."""

    def __init__(self, loads: Sequence[Load], get_rules: Callable[[Load], SourceRules]) -> None:
        self._loads = loads
        self._get_rules = get_rules
        self._source_dates: dict[int, SourceDates] = {}
        self.has_consulted_other_loads = False
        """Whether any inferred order may have depended on `list_proven_orders`."""

    def infer_order(self, load: Load, cells: pa.Array | pa.ChunkedArray) -> InferredOrder:
        return self._get_source_dates(load).infer_order(to_text_array(cells))

    def read_seconds(self, load: Load, cells: pa.Array | pa.ChunkedArray) -> FloatArray:
        """Return each cell in seconds since 1970 under the assumed date order, or NaN."""
        return _parse_with_lazy_order(cells, lambda: self.infer_order(load, cells).assumed)

    def read_bounds(
        self, load: Load, cells: pa.Array | pa.ChunkedArray
    ) -> tuple[FloatArray, FloatArray]:
        """Return each cell's earliest and latest time. They differ if the date order is unknown."""
        order = self.infer_order(load, cells)
        date_orders = {order.assumed} if order.is_settled else {order.assumed, "dmy", "mdy"}
        times = [parse_timestamps(cells, date_order) for date_order in date_orders]
        return np.fmin.reduce(times), np.fmax.reduce(times)

    def list_proven_orders(self) -> list[str]:
        """Return the date orders that each of `loads` proves, sorted."""
        return sorted(
            order for load in self._loads for order in self._get_source_dates(load).proofs
        )

    def _consult_other_loads(self) -> Iterator[SourceDates]:
        self.has_consulted_other_loads = True
        return map(self._get_source_dates, self._loads)

    def _get_source_dates(self, load: Load) -> SourceDates:
        if load.number not in self._source_dates:
            self._source_dates[load.number] = SourceDates(
                load, self._get_rules(load), self._consult_other_loads
            )
        return self._source_dates[load.number]


def get_load_rules(recipe: Recipe, load: Load) -> SourceRules:
    return normalisation.get_source_rules(recipe, load.source)


class RecordDates:
    """Thread-safe cache of parsed date columns.

    A load's whole column is parsed at once, because a few cells may not show its date order.
    """

    def __init__(self, recipe: Recipe) -> None:
        self._recipe = recipe
        self._timestamps: dict[Hashable, FloatArray] = {}
        self._lock = threading.Lock()
        self.has_dates = "updated_at" in recipe.get_mapped_fields()

    def get_record_times(self, records: CellReader) -> FloatArray:
        """Return the `updated_at` time of each of `records`, or minus infinity if it has none."""
        if not self.has_dates:
            return np.full(len(records.record_indices), -np.inf)
        times = self.read_timestamps(records, "updated_at", self._read_updated_at)
        return np.where(np.isnan(times), -np.inf, times)

    def read_timestamps(self, records: CellReader, name: str, read_cells: ReadCells) -> FloatArray:
        """Return each record's latest time in the `read_cells` columns, cached as `name`."""
        reader = DateReader(records.record_set.loads, partial(get_load_rules, self._recipe))

        def get_slice_times(load_slice: LoadSlice) -> FloatArray:
            load = load_slice.load
            with self._lock:
                if (load.number, name) not in self._timestamps:
                    times = (reader.read_seconds(load, cells) for cells in read_cells(load, load))
                    missing_times = np.full(load.row_count, np.nan)
                    self._timestamps[load.number, name] = np.fmax.reduce([missing_times, *times])
            return self._timestamps[load.number, name][load_slice.row_indices]

        return records.gather_numbers(get_slice_times)

    def _read_updated_at(self, load: Load, table: ColumnReader) -> list[pa.ChunkedArray]:
        return read_field_cells(get_load_rules(self._recipe, load), "updated_at", table)
