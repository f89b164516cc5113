"""Groups the distinct values of a column that are spellings of one thing."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from erdesk.common.array_types import FloatArray, IntArray
from erdesk.common.groups import label_components
from erdesk.fields.formats import places
from erdesk.job import check_cancellation
from erdesk.standardising.dialects import (
    Dialect,
    JobTitleDialect,
    VariantKey,
    Words,
    detect_dialect,
    split_words,
)
from erdesk.standardising.misspellings import find_corrections

_UMLAUT_TABLE = str.maketrans({"ä": "ae", "ö": "oe", "ü": "ue"})
_HOME_NATIONS = ("england", "scotland", "wales", "northern ireland")
"""They share the code GB, but are not variants of each other."""
_MIN_COUNTRY_SHARE = 0.7
_MAX_PLACE_COUNT = 5000
"""A column with more distinct values holds neither countries nor their subdivisions."""
_SMALL_VOCABULARY_SIZE = 150
"""Among more words, one-word values are an edit apart by chance, as Danville and Denville are."""
_MAX_ACRONYM_LENGTH = 4
_UPPER_CASE_FACTOR, _LOWER_CASE_FACTOR, _MISSPELLING_FACTOR = 0.25, 0.1, 0.01
_ABBREVIATION_FACTOR = 0.5
_ACCENT_FACTOR = 1.1


@dataclass(frozen=True)
class Grouping:
    """By value: its group, and its suitability as that group's standard value."""

    labels: IntArray
    preferences: FloatArray


def group_variants(values: Sequence[str], counts: Sequence[int], header: str = "") -> Grouping:
    """Group the distinct `values` of the column `header`, which occur in `counts` rows each."""
    value_words = split_words(values)
    dialect = detect_dialect(header, value_words)
    # Without letters, punctuation is all that could tell values apart. NA may be Namibia.
    keys = [
        dialect.build_key(words)
        if any(map(str.isalpha, words)) and "@" not in value and value.casefold() != "n/a"
        else VariantKey(value.casefold())
        for value, words in zip(values, value_words, strict=True)
    ]
    for index, code in enumerate(_find_place_codes(values, counts)):
        keys[index] = VariantKey(f" {code}") if code else keys[index]
    check_cancellation()
    respelled_keys = _find_transliterations(values, keys, dialect)
    corrected_keys = _find_misspellings(value_words, counts, keys, dialect)
    labels = _label_keys(keys, [*respelled_keys.items(), *corrected_keys.items()])
    preferences = np.array(counts, float) * list(map(_score_letter_case, values))
    preferences[list(map(_has_accent, values))] *= _ACCENT_FACTOR
    preferences[list(corrected_keys)] *= _MISSPELLING_FACTOR
    preferences[list(map(dialect.has_abbreviation, value_words))] *= _ABBREVIATION_FACTOR
    return Grouping(labels, preferences)


def _find_place_codes(values: Sequence[str], counts: Sequence[int]) -> list[str]:
    """Return each value's ISO code if the column holds countries or subdivisions, or else []."""
    if len(values) > _MAX_PLACE_COUNT:
        return []
    codes = places.find_country_codes(values)
    country_count = np.dot(counts, list(map(bool, codes)))
    # Most state codes are country codes too, so the reading that explains more rows wins.
    if country := places.infer_subdivision_country(dict(zip(values, counts, strict=True))):
        subdivision_codes = places.find_subdivision_codes(values, [country])
        if np.dot(counts, list(map(bool, subdivision_codes))) > country_count:
            return subdivision_codes
    if country_count < _MIN_COUNTRY_SHARE * sum(counts):
        return []
    return [
        "" if value.lower() in _HOME_NATIONS else code
        for value, code in zip(values, codes, strict=True)
    ]


def _find_transliterations(
    values: Sequence[str], keys: Sequence[VariantKey], dialect: Dialect
) -> dict[int, VariantKey]:
    """Return, by index, the key of each value with its umlauts spelt out, as in Mueller."""
    respellings = {
        index: respelling
        for index, value in enumerate(values)
        if not value.isascii()
        and (respelling := value.lower().translate(_UMLAUT_TABLE)) != value.lower()
    }
    respelled_keys = map(dialect.build_key, split_words([*respellings.values()]))
    return dict(zip(respellings, respelled_keys, strict=True))


def _find_misspellings(
    value_words: Sequence[Words],
    counts: Sequence[int],
    keys: Sequence[VariantKey],
    dialect: Dialect,
) -> dict[int, VariantKey]:
    """Return, by index, the key of each value that one corrected word makes another value."""
    word_counts: Counter[str] = Counter()
    for words, count in zip(value_words, counts, strict=True):
        for word in words:
            word_counts[word] += count
    corrections = find_corrections(word_counts, dialect.known_words)
    check_cancellation()
    names, corrected_keys = {key.name for key in keys}, {}
    for index, words in enumerate(value_words):
        if "@" in words or corrections.keys().isdisjoint(words):
            continue
        min_strength = max(1, len(word_counts) / _SMALL_VOCABULARY_SIZE) if len(words) == 1 else 1
        # A word on its own may be a name that resembles a known word: Manger is a surname.
        has_context = len(words) > 1 or isinstance(dialect, JobTitleDialect)
        candidates = {
            dialect.build_key((*words[:position], correction.word, *words[position + 1 :]))
            for position, word in enumerate(words)
            for correction in corrections.get(word, ())
            if correction.strength >= min_strength or (correction.is_expected and has_context)
        }
        if len(matches := [key for key in candidates if key.name in names]) == 1:
            corrected_keys[index] = matches[0]
    return corrected_keys


def _label_keys(keys: Sequence[VariantKey], aliases: Iterable[tuple[int, VariantKey]]) -> IntArray:
    """Return a dense label per value. `aliases` gives some values, by index, a second key."""
    keys, name_ids = list(keys), {key.name: index for index, key in enumerate(keys)}
    links = []
    for index, alias in aliases:
        if alias.name in name_ids:
            links.append((name_ids[keys[index].name], name_ids[alias.name]))
            keys[index] = keys[index]._replace(qualifier=alias.qualifier)
    left, right = np.array(links, np.int64).reshape(-1, 2).T
    components = label_components(len(keys), [(left, right)]).tolist()
    qualified_names = [(components[name_ids[key.name]], key.qualifier) for key in keys]
    qualifiers: defaultdict[int, set[str]] = defaultdict(set)
    for name, qualifier in qualified_names:
        if qualifier:
            qualifiers[name].add(qualifier)
    # "Acme" joins "Acme Ltd", unless there is also an "Acme GmbH" that it could be.
    labels: dict[tuple[int, str], int] = {}
    group_keys = (
        (name, qualifier if len(qualifiers.get(name, ())) > 1 else "")
        for name, qualifier in qualified_names
    )
    return np.array([labels.setdefault(key, len(labels)) for key in group_keys], np.int64)


def _has_accent(value: str) -> bool:
    return not value.isascii() and not "".join(filter(str.isalpha, value)).isascii()


def _score_letter_case(value: str) -> float:
    if value.islower():
        return _LOWER_CASE_FACTOR
    return _UPPER_CASE_FACTOR if value.isupper() and len(value) > _MAX_ACRONYM_LENGTH else 1
