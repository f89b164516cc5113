"""Finds other records' cells that quote an erased person's full name or email address."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from erdesk.columnar.cells import to_text_array
from erdesk.columnar.strings import get_byte_buffers, to_string_array
from erdesk.common.array_types import BoolArray
from erdesk.common.formatting import format_quoted_list
from erdesk.erasure.shared_terms import fold_cells
from erdesk.erasure.subjects import SubjectSearch
from erdesk.erasure.terms import Term, build_term_key, iter_spans, tokenise

# A value in these fields describes the record's own person, who may be a namesake.
_OWN_FIELDS = ("name", "first_name", "last_name", "email")
_MAX_LISTED_KEYS = 10


def iter_mention_locations(search: SubjectSearch) -> Iterator[str]:
    """Yield the source, column and record keys of each column that has mentions."""
    if not (terms := {term for term in _iter_terms(search) if len(term) > 1}):
        return
    term_keys = set(map(build_term_key, terms))
    anchors = to_string_array({_select_anchor(term) for term in terms})
    erased_refs = np.fromiter(search.refs, np.int64)
    keys_by_column: dict[tuple[str, str], set[str]] = defaultdict(set)
    for load, rules in search.load_rules:
        own_columns = {column for field in _OWN_FIELDS for column in rules.columns.get(field, ())}
        remaining_mask = ~np.isin(search.groups.read_refs(load), erased_refs)
        for column in load.columns:
            if column in own_columns:
                continue
            mask = _mark_mentions(to_text_array(load.read_column(column)), term_keys, anchors)
            if len(rows := np.flatnonzero(mask & remaining_mask)):
                keys = load.read_stored_column("key").take(rows).to_pylist()
                keys_by_column[load.source, column].update(keys)
    for (source, column), keys in keys_by_column.items():
        yield f"{source}, “{column}” of {format_quoted_list(sorted(keys), _MAX_LISTED_KEYS)}"


def _iter_terms(search: SubjectSearch) -> Iterator[Term]:
    for stored in *search.stored_rows, *search.override_rows:
        for encoded in stored.normalise_identifiers(search.recipe).get("email", ()):
            yield from map(tokenise, encoded.values.to_pylist())
        for title in stored.read_titles(search.recipe).values():
            if not title.startswith(f"{stored.source} "):  # The fallback for a record with no name.
                yield tokenise(title)


def _select_anchor(term: Term) -> str:
    """Return the longest token of `term`, preferring one that has a letter."""
    return max(term, key=lambda token: (not token.isdigit(), len(token)))


def _mark_mentions(cells: pa.Array, term_keys: set[str], anchors: pa.Array) -> BoolArray:
    """Mark the `cells` that have a term. Only those with one of `anchors` are tokenised."""
    has_letters = get_byte_buffers(cells)[0].max(initial=0) >= ord("A")
    if not has_letters and not pc.any(pc.ascii_is_decimal(anchors)).as_py():
        return np.zeros(len(cells), np.bool_)
    texts = cells.unique()
    words = pc.ascii_split_whitespace(fold_cells(texts))
    rows = pc.list_parent_indices(words).filter(pc.is_in(words.flatten(), anchors))
    candidates = texts.take(rows.unique()).to_pylist()
    if not (mentions := [text for text in candidates if any(iter_spans(text, term_keys))]):
        return np.zeros(len(cells), np.bool_)
    return np.asarray(pc.is_in(cells, to_string_array(mentions)))
