"""Pairwise similarity tests for personal names: typos, nicknames and phonetic variants."""

from dataclasses import dataclass
from functools import cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
lazy from nicknames import NickNamer

from erdesk.columnar import strings
from erdesk.columnar.column import EncodedColumn
from erdesk.columnar.tokens import (
    hash_digits,
    hash_first_words,
    hash_last_words,
    hash_without_spaces,
)
from erdesk.common.array_types import BoolArray, HashArray, IntArray
from erdesk.fields.parsers.person_name import compute_phonetic_keys
from erdesk.fields.vocabulary import load_spelling_map, load_word_list

MIN_NAME_FREQUENCY = 12
MAX_FREQUENCY_RATIO = 5
MIN_LENGTH_FOR_ONE_TYPO = 3
MIN_LENGTH_FOR_TWO_TYPOS = 9
MIN_LENGTH_FOR_RESEMBLANCE = 5
MIN_PHONETIC_KEY_LENGTH = 2
MIN_COMPOUND_PARTIAL_RATIO = 90
MAX_SHORT_WORD_LENGTH = 4
MAX_UNLISTED_NAME_LENGTH = 6
_MAX_COMPARED_LENGTH = 24
_IS_VOWEL_BYTE = np.isin(np.arange(256), list(b"aeiouy"))
SHARED_ROOT = 1
"""Both names are forms of a third name."""
NICKNAME = 2
"""One name is a form of the other."""
GENDER_VARIANT = 3
"""The names are the masculine and feminine forms of one name."""


@cache
def _load_nickname_table() -> tuple[pa.Array, IntArray]:
    """Return the known first names and their relation matrix. Index -1 is an unknown name."""
    forms = {name: set(short_forms) for name, short_forms in NickNamer().nickname_lookup.items()}
    for variant, name in load_spelling_map("names", "variants").items():
        forms.setdefault(name, set()).add(variant)
    masculine_by_feminine = {
        feminine: masculine
        for feminine, masculine in load_spelling_map("names", "feminine").items()
        if feminine != masculine
    }
    known_names = sorted(
        set(forms).union(*forms.values(), masculine_by_feminine, masculine_by_feminine.values())
    )
    index = {name: number for number, name in enumerate(known_names)}
    table = np.zeros((len(known_names) + 1, len(known_names) + 1), np.uint8)
    for short_forms in forms.values():
        rows = [index[name] for name in short_forms]
        table[np.ix_(rows, rows)] = SHARED_ROOT
    for name, short_forms in forms.items():
        rows = [index[short_form] for short_form in short_forms]
        table[index[name], rows] = table[rows, index[name]] = NICKNAME
    for feminine, masculine in masculine_by_feminine.items():
        table[index[feminine], index[masculine]] = table[index[masculine], index[feminine]] = (
            GENDER_VARIANT
        )
    return strings.to_string_array(known_names), table


def _find_nickname_indices(values: pa.Array) -> IntArray:
    return pc.index_in(values, _load_nickname_table()[0]).fill_null(-1).to_numpy()


def is_known_first_name(values: pa.Array) -> BoolArray:
    return _find_nickname_indices(values) >= 0


def _hash_phonetic_keys(values: pa.Array) -> HashArray:
    phonetic_keys = compute_phonetic_keys(values)
    return np.where(
        strings.get_byte_lengths(phonetic_keys) >= MIN_PHONETIC_KEY_LENGTH,
        strings.hash_in_batches(phonetic_keys),
        strings.hash_in_batches(values),
    )


def _hash_pronunciations(values: pa.Array) -> HashArray:
    """Return hashes that are equal for Kristen and Kristin, but not for Mario and Maria."""
    ending = pc.utf8_slice_codeunits(
        strings.replace_regex(strings.replace_regex(values, "h$"), "(ie|ey|y|ee)$", "i"), -1
    )
    hashes = _hash_phonetic_keys(values) + strings.hash_in_batches(ending)
    return np.where(
        strings.match_regex(values, "^.{5}|^...a$"), hashes, strings.hash_in_batches(values)
    )


def _hash_without_initial(values: pa.Array) -> HashArray:
    return strings.hash_in_batches(pc.utf8_slice_codeunits(values, 1))


def _hash_stems(values: pa.Array) -> HashArray:
    return strings.hash_in_batches(strings.replace_regex(values, "(ah?|[eo])$"))


def _ends_with_a(values: pa.Array) -> BoolArray:
    return strings.match_regex(values, "ah?$")


def _pack_prefixes(values: pa.Array) -> IntArray:
    """Return the first eight bytes of each value as a little-endian integer."""
    padded = pc.utf8_slice_codeunits(pc.ascii_rpad(values, 8, "\0"), 0, 8)
    return strings.get_byte_buffers(padded)[0].view("<u8")


def _to_fixed_width(values: pa.Array) -> np.ndarray:
    return values.to_numpy(zero_copy_only=False).astype(f"S{_MAX_COMPARED_LENGTH}")


def _is_newborn_name(values: pa.Array) -> BoolArray:
    return strings.match_regex(values, rf"^({'|'.join(load_word_list('names', 'newborns'))})\b")


def are_prefix_related(
    column: EncodedColumn, left_codes: IntArray, right_codes: IntArray
) -> BoolArray:
    """Return True where one value is a prefix of the other."""
    left, right = column.get_pair_features(_pack_prefixes, left_codes, right_codes)
    # Nested NumPy calls take mypy minutes to resolve, so the first result is annotated.
    lengths: IntArray = np.minimum(*column.get_pair_lengths(left_codes, right_codes))
    prefix_lengths = lengths.clip(max=8).astype(np.uint64)
    is_prefix = (left ^ right) << (np.uint64(64) - prefix_lengths * np.uint64(8)) == 0
    rows = np.flatnonzero(is_prefix & (lengths > 8))
    left, right = column.get_pair_features(_to_fixed_width, left_codes[rows], right_codes[rows])
    is_prefix[rows] = np.strings.startswith(left, right) | np.strings.startswith(right, left)
    return is_prefix


def compare_spellings(
    column: EncodedColumn, left_codes: IntArray, right_codes: IntArray
) -> tuple[BoolArray, BoolArray, BoolArray]:
    """Return three masks: the names differ by a typo, share a word, and resemble each other."""
    distances = column.compute_edit_distances(left_codes, right_codes, max_distance=2)
    max_lengths = np.maximum(*column.get_pair_lengths(left_codes, right_codes))
    is_typo = (
        (distances == 0)
        | (distances == 1) & (max_lengths >= MIN_LENGTH_FOR_ONE_TYPO)
        | column.have_equal_feature(hash_without_spaces, left_codes, right_codes)
    )
    is_typo |= (distances == 2) & (max_lengths >= MIN_LENGTH_FOR_TWO_TYPOS)
    first_words = column.get_pair_features(hash_first_words, left_codes, right_codes)
    last_words = column.get_pair_features(hash_last_words, left_codes, right_codes)
    shares_word = (first_words[0] == first_words[1]) | (last_words[0] == last_words[1])
    shares_word |= (first_words[0] == last_words[1]) | (last_words[0] == first_words[1])
    resembles = (distances == 2) & (
        max_lengths >= MIN_LENGTH_FOR_RESEMBLANCE
    ) | column.have_equal_feature(_hash_phonetic_keys, left_codes, right_codes)
    remaining_indices = np.flatnonzero(~(is_typo | resembles))
    resembles[remaining_indices] = column.are_similar(
        left_codes[remaining_indices], right_codes[remaining_indices]
    )
    digit_hashes = column.get_pair_features(hash_digits, left_codes, right_codes)
    have_different_digits = (
        (digit_hashes[0] != digit_hashes[1]) & (digit_hashes[0] != 0) & (digit_hashes[1] != 0)
    )
    return (
        is_typo & ~have_different_digits,
        shares_word & ~have_different_digits,
        resembles & ~have_different_digits,
    )


def share_one_word(column: EncodedColumn, left_codes: IntArray, right_codes: IntArray) -> BoolArray:
    """Return True for compound names with exactly one word in common: Jean-Paul, Jean-Luc."""
    first_words = column.get_pair_features(hash_first_words, left_codes, right_codes)
    last_words = column.get_pair_features(hash_last_words, left_codes, right_codes)
    are_both_compound = (first_words[0] != last_words[0]) & (first_words[1] != last_words[1])
    one_word_mask = are_both_compound & (
        (first_words[0] == first_words[1]) != (last_words[0] == last_words[1])
    )
    rows = np.flatnonzero(one_word_mask)
    one_word_mask[rows] = ~column.are_fuzzy_substrings(
        left_codes[rows], right_codes[rows], min_ratio=MIN_COMPOUND_PARTIAL_RATIO
    )
    return one_word_mask


def get_nickname_relations(
    column: EncodedColumn, left_codes: IntArray, right_codes: IntArray
) -> tuple[IntArray, BoolArray]:
    """Return each pair's relation, such as `NICKNAME` (0 if none), and whether both are known."""
    left, right = column.get_pair_features(_find_nickname_indices, left_codes, right_codes)
    return _load_nickname_table()[1][left, right], (left >= 0) & (right >= 0)


def are_both_frequent(
    column: EncodedColumn, left_codes: IntArray, right_codes: IntArray
) -> BoolArray:
    """Return True where both values are too frequent for one to be a typo of the other."""
    counts = column.value_counts.take(left_codes), column.value_counts.take(right_codes)
    min_counts, max_counts = np.minimum(*counts), np.maximum(*counts)
    return (min_counts >= MIN_NAME_FREQUENCY) & (MAX_FREQUENCY_RATIO * min_counts >= max_counts)


def are_phonetically_equal(
    column: EncodedColumn, left_codes: IntArray, right_codes: IntArray
) -> BoolArray:
    return column.have_equal_feature(_hash_pronunciations, left_codes, right_codes)


def are_distinct_similar_names(
    column: EncodedColumn, left_codes: IntArray, right_codes: IntArray, is_typo: BoolArray
) -> BoolArray:
    """Return True for distinct names that resemble a typo: Ivan and Ivana, Jayden and Kayden."""
    one_ends_with_a = np.logical_xor(
        *column.get_pair_features(_ends_with_a, left_codes, right_codes)
    )
    same_stem = column.have_equal_feature(_hash_stems, left_codes, right_codes)
    same_sound = column.have_equal_feature(_hash_phonetic_keys, left_codes, right_codes)
    same_after_initial = column.have_equal_feature(_hash_without_initial, left_codes, right_codes)
    return (one_ends_with_a & same_stem) | (is_typo & ~same_sound & same_after_initial)


def are_distinct_newborns(
    column: EncodedColumn, left_codes: IntArray, right_codes: IntArray
) -> BoolArray:
    """Return True for two temporary names that differ in more than spacing: Twin A, Twin B."""
    left, right = column.get_pair_features(_is_newborn_name, left_codes, right_codes)
    return left & right & ~column.have_equal_feature(hash_without_spaces, left_codes, right_codes)


@dataclass(frozen=True)
class Substitutions:
    """The pairs that differ only by a vowel for a vowel, or by a consonant for a consonant.

    Both spellings can be pronounced, so each may be a name: Yuki and Yuko, Amir and Amit.
    """

    word_lengths: IntArray
    """The length of the word that differs; 0 for any other pair."""
    is_initial: BoolArray
    is_final_vowel: BoolArray

    def mark_within(self, max_word_length: int) -> BoolArray:
        return (self.word_lengths > 0) & (self.word_lengths <= max_word_length)


def find_substitutions(
    column: EncodedColumn, left_codes: IntArray, right_codes: IntArray, is_typo: BoolArray
) -> Substitutions:
    """Return the substitutions among the pairs in `is_typo`. I and Y count as one letter."""
    result = Substitutions(np.zeros(len(is_typo), np.int64), *np.zeros((2, len(is_typo)), bool))
    rows = np.flatnonzero(is_typo)
    rows = rows[column.value_lengths[left_codes[rows]] == column.value_lengths[right_codes[rows]]]
    left, right = (
        values.view(np.uint8).reshape(-1, _MAX_COMPARED_LENGTH)
        for values in column.get_pair_features(_to_fixed_width, left_codes[rows], right_codes[rows])
    )
    left, right = (np.where(letters == ord("y"), ord("i"), letters) for letters in (left, right))
    is_changed = left != right
    is_substitution = (is_changed.sum(axis=1) == 1) & (
        _IS_VOWEL_BYTE[left] == _IS_VOWEL_BYTE[right]
    ).all(axis=1)
    rows, left, is_changed = (
        rows[is_substitution],
        left[is_substitution],
        is_changed[is_substitution],
    )
    is_letter = left > ord(" ")
    word_ids = np.cumsum(~is_letter, axis=1)
    result.word_lengths[rows] = (is_letter & (word_ids == word_ids[is_changed][:, None])).sum(
        axis=1
    )
    result.is_initial[rows] = is_changed[:, 0]
    is_final = is_changed.argmax(axis=1) == column.value_lengths[left_codes[rows]] - 1
    result.is_final_vowel[rows] = is_final & _IS_VOWEL_BYTE[left[is_changed]]
    return result


def are_unlisted(column: EncodedColumn, left_codes: IntArray, right_codes: IntArray) -> BoolArray:
    """Return True where the nickname table has neither name, so it cannot tell a typo."""
    left, right = column.get_pair_features(_find_nickname_indices, left_codes, right_codes)
    return (left < 0) & (right < 0)


def _hash_compound_prefixes(values: pa.Array) -> HashArray:
    """Return a hash of the first element of a compound first name, or 0 if it has none."""
    pattern = r"^(?P<prefix>abd[aeou][lrs]|\pL+ ) ?\pL\pL"
    return strings.hash_in_batches(
        pc.struct_field(strings.extract_regex(values, pattern), 0).fill_null("")
    )


def differ_after_shared_element(
    column: EncodedColumn, left_codes: IntArray, right_codes: IntArray, is_similar: BoolArray
) -> BoolArray:
    """Return True where `is_similar` is due only to a shared first element: Abdul Rahim, Rahman."""
    rows = np.flatnonzero(is_similar)
    left, right = column.get_pair_features(
        _hash_compound_prefixes, left_codes[rows], right_codes[rows]
    )
    rows = rows[(left == right) & (left != 0)]
    left_codes, right_codes = left_codes[rows], right_codes[rows]
    result = np.zeros(len(is_similar), bool)
    result[rows] = (column.compute_edit_distances(left_codes, right_codes, max_distance=1) > 1) & ~(
        are_prefix_related(column, left_codes, right_codes)
    )
    return result
