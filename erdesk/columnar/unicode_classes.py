"""Narrows the Unicode classes of an RE2 pattern to the characters of its input.

Arrow compiles a pattern on every call, and each repetition of a class such as `\\pL` adds about a
millisecond to that. On a small array, compilation would take longer than matching.
"""

import re
import unicodedata
from functools import lru_cache

import numpy as np
import pyarrow as pa

_MAX_INPUT_BYTES = 1 << 18
_MAX_NON_ASCII_CHARACTERS = 200
_NONCHARACTER = r"\x{10ffff}"  # Stands for an empty class, which RE2 has no syntax for.
_ASCII_CHARACTERS = frozenset(map(chr, range(128)))
_TOKEN_PATTERN = re.compile(
    r"\\p(?P<category>[LMNPSZ])|\\p\{(?P<subcategory>[MNPSZ][a-z]?)\}|\\."
    r"|\[:\^?[a-z]+:\]|(?P<open>\[\^?\]?)|(?P<close>\])",
    re.DOTALL,
)


def narrow_unicode_classes(pattern: str, array: pa.Array | pa.ChunkedArray) -> str:
    """Return a pattern that matches like `pattern` on `array`, and compiles faster."""
    if r"\p" not in pattern or array.type != pa.string() or array.nbytes > _MAX_INPUT_BYTES:
        return pattern
    characters: set[str] = set()
    for chunk in array.chunks if isinstance(array, pa.ChunkedArray) else [array]:
        if len(chunk) and (data_buffer := chunk.buffers()[2]):
            offsets = np.frombuffer(chunk.buffers()[1], np.int32, len(chunk) + 1, chunk.offset * 4)
            data = np.frombuffer(data_buffer, np.uint8)[offsets[0] : offsets[-1]]
            characters.update(data[data >= 128].tobytes().decode(errors="ignore"))
    if len(characters) > _MAX_NON_ASCII_CHARACTERS or "\U0010ffff" in characters:
        return pattern
    return _substitute_classes(pattern, frozenset(characters))


@lru_cache(1024)
def _substitute_classes(pattern: str, non_ascii_characters: frozenset[str]) -> str:
    # RE2 and Python may have different Unicode versions, which can disagree on newer characters.
    if any(
        unicodedata.category(character) != unicodedata.ucd_3_2_0.category(character)
        for character in non_ascii_characters
    ):
        return pattern
    is_in_brackets = False

    def substitute_token(token: re.Match[str]) -> str:
        nonlocal is_in_brackets
        if token["open"] or token["close"]:
            is_in_brackets = bool(token["open"])
        category = token["category"] or token["subcategory"]
        members = "".join(
            rf"\x{{{ord(character):x}}}"
            for character in sorted(_ASCII_CHARACTERS | non_ascii_characters if category else ())
            if unicodedata.category(character).startswith(category)
        )
        if not category:
            return token[0]
        members = members or _NONCHARACTER
        return members if is_in_brackets else f"[{members}]"

    return _TOKEN_PATTERN.sub(substitute_token, pattern)
