"""Numbers in a street line that are not the house number: those of streets, blocks and boxes."""

from functools import cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from erdesk.columnar import strings
from erdesk.columnar.column import EncodedColumn
from erdesk.columnar.tokens import Tokens
from erdesk.common.array_types import BoolArray, HashArray, IntArray
from erdesk.fields.vocabulary import load_spelling_map, load_word_list

_AREA_ID_PATTERN = r"\d{1,3}\pL?|\pL\d{0,2}|[ivx]{2,4}"
_FINAL_HOUSE_NUMBER = r"\d{1,4}\pL?(?: ?[,#]|$| \d{4})"


@cache
def _build_rewrite_rules() -> list[tuple[str, str]]:
    """Return (pattern, replacement) pairs. An ordinal such as "17th" is never a house number."""
    months = "|".join(word for word in load_spelling_map("dates", "months") if word.isalpha())
    boxes = "|".join(load_word_list("addresses", "post_boxes"))
    return [
        # Avenida 9 de Julio 1200
        (rf"(^|\pL )(\d\d?)( (?:de |di |of )?(?:{months})(?: de| ?,)? \d)", r"\1\2th\3"),
        # Plein 1944 12
        (rf"^(\D+ (?:\d+th \D+ )?(?:1[4-9]|20)\d\d)( {_FINAL_HOUSE_NUMBER})", r"\1th\2"),
        # 2e Dwarsstraat 5
        (r"^(\d\d?)(?:e|de|ste) (\D*(?:straat|str|weg|laan|gracht|kade|steeg) \d)", r"\1th \2"),
        # Calle 72 No 10-34
        (
            r"^((?:calle|cll?|carrera|cra|kr|avenida|av|rua|street|road) \d{1,3})\pL?"
            r"(?: ?# ?| (?:no?|nro) | )(\d{1,3})\pL?(?: (\d{1,3}))?\b",
            r"\1th \2\3",
        ),
        # RR 2 Box 15, in which the box identifies the home.
        (r"^((?:rr|r r|hc|rural route|route|rte?|psc|cmr) \d+) ?,? box (\d+)", r"\1 #\2"),
        # Postfach 10 20 30
        (rf"^({boxes}) (\d\d?) (\d\d)(?: (\d\d))?\b", r"\1 \2\3\4"),
        # Blk 123 Ang Mo Kio Avenue 3, in which the block is the house.
        (r"^blk (\d+\pL? \pL\pL)", r"\1"),
    ]


def rewrite_numbered_streets(folded: pa.Array) -> pa.Array:
    """Rewrite the `folded` lines in which the first number is not the house number."""

    def apply_rules(lines: pa.Array) -> pa.Array:
        for pattern, replacement in _build_rewrite_rules():
            lines = strings.replace_regex(lines, pattern, replacement)
        return lines

    mask = strings.match_regex(folded, build_numbered_street_pattern())
    return strings.transform_where(folded, mask, apply_rules)


def build_numbered_street_pattern() -> str:
    """Return a pattern for the lines that `rewrite_numbered_streets` changes."""
    return "|".join(pattern for pattern, _ in _build_rewrite_rules())


def mark_areas(tokens: Tokens) -> BoolArray:
    """Mark the tokens of phrases such as "block a" and "sector 14"."""
    is_designator = tokens.is_in(load_spelling_map("addresses", "areas").values())
    if not is_designator.any():
        return is_designator
    # "100 Block N Main St" is a stretch of a street.
    is_designator &= ~tokens.mark_following(tokens.start_mask & tokens.match_regex(r"^\d+00$"))
    is_id = tokens.mark_following(is_designator) & tokens.match_regex(f"^({_AREA_ID_PATTERN})$")
    return is_id | tokens.mark_preceding(is_id)


def rewrite_leading_area_ids(folded: pa.Array) -> pa.Array:
    """Rewrite "c block" as "block c"."""
    return strings.replace_regex(folded, r"\b(\pL) (block|pocket)( ,|,|$| \pL{4})", r"\2 \1\3")


def _hash_area_ids(streets: pa.Array) -> HashArray:
    """Return a column of hashes for each kind of area; 0 where a street has none."""
    kinds = dict.fromkeys(load_spelling_map("addresses", "areas").values())
    hashes = np.zeros((len(streets), len(kinds)), np.uint64)
    rows = np.flatnonzero(strings.match_regex(streets, f"({'|'.join(kinds)}) "))
    for index, kind in enumerate(kinds if len(rows) else ()):
        matches = strings.extract_regex(
            streets.take(rows), rf"\b{kind} (?P<id>{_AREA_ID_PATTERN})\b"
        )
        hashes[rows, index] = strings.hash_in_batches(pc.struct_field(matches, 0).fill_null(""))
    return hashes


def have_different_areas(
    street: EncodedColumn, left_codes: IntArray, right_codes: IntArray
) -> BoolArray:
    """Return True where two values of `street` name different blocks, sectors or the like."""
    left, right = street.get_pair_features(_hash_area_ids, left_codes, right_codes)
    return ((left != right) & (left != 0) & (right != 0)).any(axis=1)


def mark_post_boxes(streets: pa.Array) -> BoolArray:
    return strings.is_in(streets, load_word_list("addresses", "post_boxes"))
