"""The text similarities of record pairs, cached for the candidates and storable with a run."""

import json
import threading
from collections.abc import Callable
from functools import partial
from typing import Self

import numpy as np
import pyarrow as pa

from erdesk.common.array_types import BoolArray, FloatArray, IntArray
from erdesk.common.arrays import find_indices, unpack_pairs
from erdesk.common.column_cache import ColumnCache
from erdesk.common.parallel import iter_slices, map_parallel
from erdesk.resolve.array_cache import NamedArrays
from erdesk.resolve.scoring.learned.text_similarity import TextIndex, TextMeasure, ViewDescriptor
from erdesk.resolve.scoring.learned.text_views import NAME_VIEW, RECORD_VIEW

MAX_MARGIN = 0.5
SIMILARITY_BATCH_SIZE = 50_000
_MARGIN_VIEWS = (RECORD_VIEW, NAME_VIEW)


class TextSimilarities:
    """The similarities of any pairs. Only the sorted `record_indices` have text.

    Besides `index_measures`, there are margins: a pair's similarity less the highest similarity
    that either of its records has among the candidate `pairs`. `similarities` has a column for each
    of `pairs[columns]`; the others are missing. `build_index` is called at most once, for the first
    pair with text that is not a candidate.
    """

    def __init__(
        self,
        index_measures: list[TextMeasure],
        record_indices: IntArray,
        pairs: IntArray,
        columns: IntArray,
        similarities: FloatArray,
        record_count: int,
        build_index: Callable[[], TextIndex],
    ) -> None:
        self._index_measures, self._record_indices = index_measures, record_indices
        self._columns, self._similarities = columns, similarities
        self._build_index, self._index_lock = build_index, threading.Lock()
        self._index: TextIndex | None = None
        self._margin_rows = [
            row
            for row, measure in enumerate(index_measures)
            if measure.view.name in _MARGIN_VIEWS and measure.name == "trigrams cosine"
        ]
        margins = [TextMeasure(index_measures[row].view, "margin") for row in self._margin_rows]
        self.measures = [*index_measures, *margins]
        self._maxima = np.zeros((len(margins), record_count), np.float32)
        for maxima, row in zip(self._maxima, self._margin_rows, strict=True):
            for indices in unpack_pairs(pairs[columns]):
                np.maximum.at(maxima, indices, np.nan_to_num(similarities[row]))
        self.candidate_similarities = np.full((len(self.measures), len(pairs)), np.nan, np.float32)
        self.candidate_similarities[:, columns] = self._append_margins(pairs[columns], similarities)
        self._cache = ColumnCache(pairs, self.candidate_similarities)

    @classmethod
    def from_index(
        cls, index: TextIndex, record_indices: IntArray, pairs: IntArray, record_count: int
    ) -> Self:
        columns = np.flatnonzero(_mark_text_pairs(record_indices, pairs))
        batches = (
            pairs[columns[batch]] for batch in iter_slices(len(columns), SIMILARITY_BATCH_SIZE)
        )
        similarities = np.concatenate(map_parallel(index.compute_similarities, batches), axis=1)
        return cls(
            index.measures,
            record_indices,
            pairs,
            columns,
            similarities,
            record_count,
            lambda: index,
        )

    @classmethod
    def from_arrays(
        cls,
        arrays: NamedArrays,
        pairs: IntArray,
        record_count: int,
        build_index: Callable[[IntArray], TextIndex],
    ) -> Self:
        """Restore the output of `to_arrays`. `build_index` takes the records that have text."""
        measures = [
            TextMeasure(ViewDescriptor(*view), name)
            for view, name in json.loads(arrays["text measures"][0].as_py())
        ]
        return cls(
            measures,
            arrays["text records"],
            pairs,
            arrays["text columns"],
            arrays["text similarities"],
            record_count,
            partial(build_index, arrays["text records"]),
        )

    def to_arrays(self) -> NamedArrays:
        measures = [(measure.view, measure.name) for measure in self._index_measures]
        return {
            "text measures": pa.array([json.dumps(measures)]),
            "text records": self._record_indices,
            "text columns": self._columns,
            "text similarities": self._similarities,
        }

    def get_similarities(self, pairs: IntArray) -> FloatArray:
        """Return a row for each of `measures`, and a column for each of `pairs`."""
        return self._cache.get_columns(
            pairs, lambda indices: self._compute_similarities(pairs[indices])
        )

    def _compute_similarities(self, pairs: IntArray) -> FloatArray:
        if not _mark_text_pairs(self._record_indices, pairs).any():
            return np.full((len(self.measures), len(pairs)), np.nan, np.float32)
        with self._index_lock:
            self._index = self._index or self._build_index()
        return self._append_margins(pairs, self._index.compute_similarities(pairs))

    def _append_margins(self, pairs: IntArray, similarities: FloatArray) -> FloatArray:
        maxima = np.maximum(*(self._maxima[:, indices] for indices in unpack_pairs(pairs)))
        margins = np.clip(similarities[self._margin_rows] - maxima, -MAX_MARGIN, 0)
        return np.concatenate([similarities, margins])


def _mark_text_pairs(record_indices: IntArray, pairs: IntArray) -> BoolArray:
    left_rows, right_rows = (
        find_indices(record_indices, indices) for indices in unpack_pairs(pairs)
    )
    return (left_rows | right_rows) >= 0
