"""Replaces the erased entities' values in free text that belongs to someone else."""

from collections.abc import Callable, Collection, Iterable
from functools import cache, cached_property
from typing import Any

from erdesk.erasure.terms import Term, build_term_key, iter_spans, tokenise
from erdesk.sources.suppression.suppression_list import REDACTION_MARK


class Redactor:
    """Redacts `terms`, except those whose keys `find_shared_keys` returns.

    That function reads every load, so it is called only if a text has a term.
    """

    def __init__(self, terms: Iterable[Term], find_shared_keys: Callable[[], set[str]]) -> None:
        self._term_by_key = {build_term_key(term): term for term in sorted(terms)}
        self._find_shared_keys = find_shared_keys
        self._find_spans = cache(lambda text: list(iter_spans(text, self._term_by_key)))

    @cached_property
    def _shared_keys(self) -> set[str]:
        return self._find_shared_keys()

    def redact_text(
        self, text: str, own_values: Collection[str] = (), *, include_shared: bool = False
    ) -> str:
        """Return `text` with each term replaced, unless the term is also in `own_values`.

        With `include_shared`, a term is replaced even if some remaining row has it.
        """
        if not (spans := self._find_spans(text)):
            return text
        own_tokens = {token for value in own_values for token in tokenise(value)}
        spans = [span for span in spans if not own_tokens.issuperset(self._term_by_key[span[2]])]
        own_spans = (span for value in own_values for span in self._find_spans(value))
        own_keys = {key for _, _, key in own_spans} if spans else set()
        pieces, position = [], 0
        for start, end, key in spans:
            if key in own_keys or (not include_shared and key in self._shared_keys):
                continue
            if start >= position:
                pieces += [text[position:start], REDACTION_MARK]
            position = max(position, end)
        return "".join([*pieces, text[position:]])

    def has_terms(self, text: str) -> bool:
        return self.redact_text(text) != text


def map_json_leaves(value: Any, transform: Callable[[str, Any], Any], key: str = "") -> Any:
    """Return `value` with `transform(key, leaf)` for each leaf. `key` is the nearest object key."""
    if isinstance(value, dict):
        return {name: map_json_leaves(item, transform, name) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [map_json_leaves(item, transform, key) for item in value]
    return transform(key, value)
