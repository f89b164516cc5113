"""Chooses a text file's encoding with one chardet call, and refuses an ambiguous result."""

import re
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

lazy import chardet

from erdesk.errors import SourceError
from erdesk.sources.readers.text import ENCODING_LABELS, normalise_encoding

_WESTERN_ENCODING = "cp1252"
_CHUNK_BYTES = 1 << 16
_SAMPLE_BYTES = 1 << 15
_CELL_PATTERN = re.compile(rb"[^,;\t\r\n]+")
# Windows-1252 is by far the commonest legacy encoding, so its confidence is multiplied by this.
# The prior matters less in a large sample, where the statistics are reliable.
_WESTERN_PRIOR, _LARGE_SAMPLE_PRIOR, _LARGE_SAMPLE_CELLS = 8, 2, 10
# Names score far below chardet's threshold, which is set for prose, so a wide margin also counts.
_MIN_MARGIN = 3
_MIN_MARGIN_CHARACTERS = 8
# What other encodings look like when decoded as Windows-1252. Such text gets no prior.
_UNUSUAL_WESTERN_PATTERN = re.compile(
    r"[ŠšŽžÐðÞþÝýŸÿ]|[À-ÿ]{3}|[a-z]{2}’[a-ru-z]|iæ\b|õ(?!e)|ò[a-z]|[£¿¡][a-z]|\w[–—][a-z]|œ[^iu]"
)
# Signs of a wrong decoding: a symbol or a capital inside a word, or two alphabets in one word.
_GARBLED_PATTERN = re.compile(
    r"[ƒ†‡ˆ‰˜‹¤¦¨¬¯±³¶¸¹¼¾÷©][a-zà-ÿ]{2}|[a-z][a-ln-z][‡³¹¶]|[A-Za-z][ŽŠŒŸŹ‡‚„“”‹¿][a-z]|Ã[¡-¿]"
    r"|[a-z][ŽŠ§]|[a-z][À-ÖØ-Þ\u3400-\ud7a3\U00020000-\U0002ffff][a-z]"
    r"|[A-Za-z][\u0370-\u0e7f]|[\u0370-\u0e7f][A-Za-z]"
)
_UNDEFINED_CHARACTER_PATTERN = re.compile(r"[\x80-\x9f\ufffd]")
_MAX_SAMPLE_CHUNKS = 64
# Text is unusual, or garbled, if it has more than one match of the pattern in this many cells.
_CELLS_PER_UNUSUAL_MATCH, _CELLS_PER_GARBLED_MATCH = 20, 5
_MAX_LISTED_CANDIDATES, _MAX_LISTED_CELLS = 4, 3
_EXCERPT_LENGTH = 24


@dataclass(frozen=True)
class _Candidate:
    encoding: str
    confidence: float
    text: str


def detect_encoding(path: Path) -> str:
    """Return the codec name for `path`. Raise SourceError if it is binary or ambiguous."""
    sample = _read_sample(path)
    results = chardet.detect_all(
        sample,
        ignore_threshold=True,
        compat_names=False,
        include_encodings=[*ENCODING_LABELS, "ascii", "utf-8-sig"],
    )
    ranking = {name: result["confidence"] for result in results if (name := result["encoding"])}
    if not ranking:
        raise SourceError(f"{path.name} is not a CSV file, nor any other format that is read.")
    candidates = _list_candidates(sample, ranking)
    if selected := _select_candidate(candidates, sample.decode(_WESTERN_ENCODING, "replace")):
        return selected.encoding
    raise SourceError(_describe_ambiguity(path, candidates))


def _read_sample(path: Path) -> bytes:
    """Return the distinct non-ASCII cells, one per line. ASCII cells would skew the statistics."""
    cells: dict[bytes, None] = {}
    sample_size = 0
    with path.open("rb") as file:
        if b"\0" in (start := file.read(_CHUNK_BYTES)):
            return start  # UTF-16, UTF-32 and binary data cannot be split by byte.
        file.seek(0)
        while sample_size < _SAMPLE_BYTES and (chunk := bytearray(file.read(_CHUNK_BYTES))):
            chunk += file.readline(_CHUNK_BYTES)
            while not chunk[-1:].isascii() and (byte := file.read(1)):
                chunk += byte  # Never end inside a multibyte character.
            if not chunk.isascii():
                lines = [line for line in bytes(chunk).split(b"\n") if not line.isascii()]
                cells |= dict.fromkeys(
                    cell for cell in _CELL_PATTERN.findall(b"\n".join(lines)) if not cell.isascii()
                )
                # Counting chunks too bounds the time for a file that repeats a few cells.
                sample_size = max(
                    sum(map(len, cells)), sample_size + _SAMPLE_BYTES // _MAX_SAMPLE_CHUNKS
                )
    return b"\n".join(cells) + b"\n" if cells else start


def _list_candidates(sample: bytes, ranking: dict[str, float]) -> list[_Candidate]:
    """Return one candidate per distinct decoded text, in descending order of confidence."""
    by_text: dict[str, _Candidate] = {}
    for name, confidence in ranking.items():
        text = sample.decode(name, "replace")
        by_text.setdefault(text, _Candidate(normalise_encoding(name), confidence, text))
    return list(by_text.values())


def _select_candidate(candidates: list[_Candidate], western_text: str) -> _Candidate | None:
    """Return the candidate that is clearly the most likely, or None if there is none."""
    leader = candidates[0]
    if leader.encoding.startswith("utf") and leader.confidence > chardet.MINIMUM_THRESHOLD:
        return leader
    if western_text.replace("\xa0", " ").isascii():  # A no-break space gets no score.
        return _Candidate(_WESTERN_ENCODING, 0, western_text)
    plausible = [candidate for candidate in candidates if not _is_garbled(candidate.text)]
    if not plausible:
        return None
    best, *runners_up = plausible
    western_confidence = sum(
        candidate.confidence for candidate in plausible if candidate.text == western_text
    )
    if western_confidence * _get_western_prior(western_text) >= best.confidence > 0:
        return _Candidate(_WESTERN_ENCODING, western_confidence, western_text)
    has_margin = all(
        best.confidence >= _MIN_MARGIN * runner_up.confidence for runner_up in runners_up
    )
    has_evidence = sum(not character.isascii() for character in best.text) >= _MIN_MARGIN_CHARACTERS
    is_confident = best.confidence > chardet.MINIMUM_THRESHOLD or has_margin
    return best if is_confident and has_evidence else None


def _get_western_prior(western_text: str) -> int:
    cell_count = western_text.count("\n")
    if _CELLS_PER_UNUSUAL_MATCH * len(_UNUSUAL_WESTERN_PATTERN.findall(western_text)) > cell_count:
        return 1
    return _LARGE_SAMPLE_PRIOR if cell_count > _LARGE_SAMPLE_CELLS else _WESTERN_PRIOR


def _is_garbled(text: str) -> bool:
    if _UNDEFINED_CHARACTER_PATTERN.search(text):
        return True
    return _CELLS_PER_GARBLED_MATCH * len(_GARBLED_PATTERN.findall(text)) > text.count("\n")


def _describe_ambiguity(path: Path, candidates: list[_Candidate]) -> str:
    """Return an error message that shows the cells on which the leading candidates differ."""
    leading = sorted(candidates, key=lambda candidate: _is_garbled(candidate.text))[
        :_MAX_LISTED_CANDIDATES
    ]
    cells = zip(*(candidate.text.split("\n") for candidate in leading), strict=False)
    differing = list(
        islice((row for row in cells if len(set(row)) > 1 or len(row) == 1), _MAX_LISTED_CELLS)
    )
    lines = [
        f"  {candidate.encoding}, {ENCODING_LABELS.get(candidate.encoding, 'other')}: "
        + ", ".join(_abbreviate_cell(row[index]) for row in differing)
        for index, candidate in enumerate(leading)
    ]
    return "\n".join(
        [
            f"{path.name} has an ambiguous encoding. Its letters could be:\n",
            *lines,
            "\nChoose the encoding that shows them correctly (--encoding), or save it as UTF-8.",
        ]
    )


def _abbreviate_cell(cell: str) -> str:
    first_index = next((index for index, char in enumerate(cell) if not char.isascii()), 0)
    excerpt = cell[max(first_index - _EXCERPT_LENGTH // 2, 0) :][:_EXCERPT_LENGTH]
    return "".join(char if char.isprintable() else "\ufffd" for char in excerpt)
