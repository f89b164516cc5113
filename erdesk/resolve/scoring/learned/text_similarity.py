"""TF-IDF similarities and nearest neighbours of `TextView`s, for a bounded set of records."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from erdesk.columnar import strings
from erdesk.columnar.frame import Frame, build_column
from erdesk.columnar.tfidf import (
    FeatureExtractor,
    TfidfVectors,
    extract_trigram_features,
    extract_word_features,
)
from erdesk.common.array_types import FloatArray, IntArray
from erdesk.common.arrays import find_indices, pack_pairs, sort_unique, unpack_pairs
from erdesk.common.parallel import map_parallel
from erdesk.fields.field_type import NeighbourSearch
from erdesk.resolve.preprocessing.nearest_neighbours import find_nearest_pairs
from erdesk.resolve.scoring.learned.text_views import NAME_VIEW, NUMBER_VIEW, RECORD_VIEW, TextView

NEIGHBOUR_COUNT = 6
_EXTRACTORS: dict[str, FeatureExtractor] = {
    "trigrams": extract_trigram_features,
    "words": extract_word_features,
}
_TOKENS_BY_VIEW = {
    RECORD_VIEW: ("trigrams", "words"),
    NAME_VIEW: ("trigrams", "words"),
    NUMBER_VIEW: ("words",),
}
_DEFAULT_TOKENS = ("trigrams",)


class ViewDescriptor(NamedTuple):
    """A `TextView` without its texts."""

    name: str
    label: str
    is_mapped: bool


@dataclass(frozen=True)
class TextMeasure:
    """A similarity in [0, 1] between two texts of `view`."""

    view: ViewDescriptor
    name: str


class _ViewVectors:
    """The TF-IDF vectors of one view, for one kind of token."""

    def __init__(self, view: TextView, token_kind: str, source_ids: IntArray) -> None:
        self.view, self.token_kind = view, token_kind
        column = build_column(view.texts.codes[None], view.texts.values)
        self.frame = Frame(
            len(source_ids), {view.name: column}, duplicate_free_source_ids=source_ids
        )
        self.vectors = TfidfVectors(self.frame, view.name, [(_EXTRACTORS[token_kind], 1.0)])
        matrix = self.vectors.matrix
        self._norms = np.sqrt(
            strings.reduce_runs(
                np.add, self.vectors.idf_weights[0].take(matrix.indices) ** 2, matrix.indptr
            )
        )
        descriptor = ViewDescriptor(view.name, view.label, view.is_mapped)
        self.measures = [TextMeasure(descriptor, f"{token_kind} cosine")]
        if token_kind == "words":
            self.measures.append(TextMeasure(descriptor, "words containment"))

    def compute_similarities(self, left_rows: IntArray, right_rows: IntArray) -> FloatArray:
        """Return a row for each of `measures`, with NaN where either text is blank."""
        codes = self.vectors.column.first_codes
        left_codes, right_codes = codes[left_rows], codes[right_rows]
        present_mask = (left_codes | right_codes) >= 0
        value_pairs, inverse = np.unique(
            pack_pairs(left_codes[present_mask], right_codes[present_mask]), return_inverse=True
        )
        left_codes, right_codes = unpack_pairs(value_pairs)
        cosines = self.vectors.compute_cosines(left_codes, right_codes)
        # The dot product over the smaller squared norm is the IDF-weighted containment.
        norms = np.sort(self._norms[np.stack([left_codes, right_codes])], axis=0)
        rows = np.stack([cosines, cosines * norms[1] / np.maximum(norms[0], 1e-9)])
        similarities = np.full((len(self.measures), len(left_rows)), np.nan, np.float32)
        similarities[:, present_mask] = np.minimum(rows[: len(self.measures)], 1)[:, inverse]
        return similarities


class TextIndex:
    """Compares the `views` of the sorted `record_indices`. Other records have no text."""

    def __init__(self, views: Sequence[TextView], frame: Frame, record_indices: IntArray) -> None:
        self._record_indices = record_indices
        source_ids = frame.duplicate_free_source_ids[record_indices]
        self._vectors = map_parallel(
            lambda arguments: _ViewVectors(*arguments, source_ids),
            [
                (view, token_kind)
                for view in views
                if len(view.texts.values)
                for token_kind in _TOKENS_BY_VIEW.get(view.name, _DEFAULT_TOKENS)
            ],
        )
        self.measures = [measure for vectors in self._vectors for measure in vectors.measures]

    def compute_similarities(self, pairs: IntArray) -> FloatArray:
        """Return a row for each of `measures` and a column for each pair. NaN means missing."""
        left_rows, right_rows = (
            find_indices(self._record_indices, indices) for indices in unpack_pairs(pairs)
        )
        indexed_mask = (left_rows | right_rows) >= 0
        left_rows, right_rows = left_rows[indexed_mask], right_rows[indexed_mask]
        similarities = np.full((len(self.measures), len(pairs)), np.nan, np.float32)
        if self._vectors and len(left_rows):
            similarities[:, indexed_mask] = np.concatenate(
                [vectors.compute_similarities(left_rows, right_rows) for vectors in self._vectors]
            )
        return similarities

    def find_neighbour_pairs(self) -> IntArray:
        """Return the sorted, packed pairs of records that are nearest by trigrams in any view."""

        def search_view(vectors: _ViewVectors) -> IntArray:
            search = NeighbourSearch(vectors.view.name, vectors.vectors, NEIGHBOUR_COUNT)
            return find_nearest_pairs(
                vectors.frame, search, is_small_dataset=vectors.view.is_mapped
            )

        row_pairs = [
            search_view(vectors) for vectors in self._vectors if vectors.token_kind == "trigrams"
        ]
        left_rows, right_rows = unpack_pairs(np.concatenate([np.zeros(0, np.int64), *row_pairs]))
        return sort_unique(
            pack_pairs(self._record_indices[left_rows], self._record_indices[right_rows])
        )
