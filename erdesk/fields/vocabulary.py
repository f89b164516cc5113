"""Word lists from resources/vocabulary, and placeholder detection."""

import tomllib
from functools import cache
from importlib.resources import files
from typing import Any

import numpy as np
import pyarrow as pa

from erdesk.columnar import strings
from erdesk.common.array_types import BoolArray


@cache
def _load_vocabulary_file(name: str) -> dict[str, Any]:
    return tomllib.loads(
        (files("erdesk.resources") / "vocabulary" / f"{name}.toml").read_text("utf-8")
    )


@cache
def load_word_list(name: str, key: str) -> tuple[str, ...]:
    """Return the space-separated list `key` of the file `name`. `_` is a space in an entry."""
    return tuple(word.replace("_", " ") for word in _load_vocabulary_file(name)[key].split())


@cache
def load_spelling_map(name: str, key: str) -> dict[str, str]:
    """Return the canonical form of each spelling in the table `key` of the file `name`."""
    table: dict[str, str] = _load_vocabulary_file(name)[key]
    return {word: form for form, spellings in table.items() for word in (form, *spellings.split())}


def blank_placeholders(folded: pa.Array, *list_keys: str) -> pa.Array:
    """Blank the `folded` values found in the placeholder list "any" or in `list_keys`."""
    placeholders = [
        word for key in ("any", *list_keys) for word in load_word_list("placeholders", key)
    ]
    return strings.blank_where(folded, strings.is_in(folded, placeholders))


def clean_spreadsheet_numbers(cells: pa.Array) -> pa.Array:
    """Remove a trailing `.0`, and blank values truncated to scientific notation (4.479E+11)."""
    cells = strings.blank_where(cells, strings.match_regex(cells, r"^\s*\d([.,]\d+)?[eE]\+\d+\s*$"))
    return strings.transform_where(
        cells,
        strings.match_regex(cells, r"^\d+\.0$"),
        lambda subset: strings.replace_regex(subset, r"\.0$"),
    )


def is_placeholder(cells: pa.Array, type_name: str) -> BoolArray:
    """Return True for raw `cells` that are blank, only punctuation, or a placeholder word."""
    folded = strings.fold_text(cells)
    # Na and Null are names, and NA is a country, so the "words" list excludes those types.
    list_keys = {"name": ["names"], "address": [], "": []}.get(type_name, ["words"])
    placeholder_mask = strings.get_byte_lengths(blank_placeholders(folded, *list_keys)) == 0
    # Folding also removes symbols, which are values.
    indices = np.flatnonzero(strings.get_byte_lengths(folded) == 0)
    placeholder_mask[indices] = strings.match_regex(cells.take(indices), r"^[\s\pP]*$")
    return placeholder_mask
