"""The legal form in an organisation's name, which the comparison of names omits."""

from functools import cache, partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from erdesk.columnar import strings
from erdesk.columnar.encoded_array import EncodedArray
from erdesk.columnar.frame import Frame, NormalisedParts
from erdesk.columnar.tokens import Tokens
from erdesk.common.array_types import IntArray
from erdesk.fields.field_type import Comparison, ComparisonLevel, FieldCells, FieldType
from erdesk.fields.vocabulary import load_spelling_map, load_word_list

LEGAL_FORM_LEVELS = (
    ComparisonLevel(
        "different",
        "different legal forms",
        "different",
        m_probability=1.0,
        u_probability=1.0,
        contradictory=True,
    ),
)
"""A single level has no weight. It exists for the presets' guards."""
_PART = "legal form"
"""The space keeps it distinct from any custom field."""
_GENERIC_SPELLINGS = ("co", "company")
_MAX_INITIALS_LENGTH = 4


@cache
def _load_forms() -> dict[str, str]:
    """Return the canonical form by spelling, with `_` between its words."""
    forms = load_spelling_map("variants", "legal_forms")
    forms = forms | load_spelling_map("variants", "ambiguous_legal_forms")
    return {spelling: forms[spelling] for spelling in forms if spelling not in _GENERIC_SPELLINGS}


def _build_alternation(spellings: list[str]) -> str:
    """Return a regex for folded `spellings`, longest first. "S.A." is folded to "s a"."""
    return "|".join(
        " ".join(
            " ?".join(word) if len(word) <= _MAX_INITIALS_LENGTH else word
            for word in spelling.split("_")
        )
        for spelling in sorted(spellings, key=len, reverse=True)
    )


@cache
def _build_pattern() -> str:
    """Return a regex for the legal form. One such as AS is a word unless it ends the name."""
    spellings = list(_load_forms())
    endings, prefixes = (
        load_word_list("companies", key) for key in ("legal_endings", "legal_prefixes")
    )
    leading = _build_alternation([text for text in spellings if text in prefixes])
    inner = _build_alternation([text for text in spellings if text not in endings])
    any_form = _build_alternation(spellings)
    # In "Apex Corporation Ltd", the last form counts.
    return f"(?P<form>^(?:{leading}) | (?:{any_form})$| (?:{inner})(?: (?:{any_form}))*(?: |$))"


@cache
def _load_forms_by_suffix() -> dict[str, str]:
    """Return the canonical form by spelling without spaces, longest first."""
    forms = _load_forms()
    return {text.replace("_", ""): forms[text] for text in sorted(forms, key=len, reverse=True)}


def _canonicalise_form(text: str) -> str:
    letters = text.replace(" ", "")
    return next(form for end, form in _load_forms_by_suffix().items() if letters.endswith(end))


def _mask_name_words(names: pa.Array) -> pa.Array:
    """Reduce "Apex Tools Ltd" to "0 0 ltd", which leaves few distinct values for the slow regex."""
    form_words = {word for spelling in _load_forms() for word in spelling.split("_")}

    def mask_words(words: pa.Array) -> pa.Array:
        is_retained = strings.is_in(words, form_words) | (pc.utf8_length(words).to_numpy() == 1)
        return pc.if_else(is_retained, words, "0")

    return Tokens.from_strings(strings.fold_text(names)).map_vocabulary(mask_words).join_tokens()


def _extract_forms(names: pa.Array) -> pa.Array:
    return strings.extract_regex(names, _build_pattern()).field(0).fill_null("")


def _compare_forms(codes: IntArray, left_indices: IntArray, right_indices: IntArray) -> IntArray:
    left, right = codes.take(left_indices), codes.take(right_indices)
    return ((left != right) & ((left | right) >= 0)).astype(np.uint8)


class LegalFormType(FieldType):
    """A form such as Ltd or GmbH. Inc equals Corp, and a name without one conflicts with none."""

    input_fields = ("company",)
    is_row_wise = True

    def normalise_cells(self, cells: FieldCells) -> NormalisedParts:
        canonicalise = strings.vectorise_transform(_canonicalise_form)
        return {
            _PART: [
                EncodedArray.from_cleaned(names, _mask_name_words)
                .map_values(_extract_forms)
                .map_values(canonicalise)
                for names in cells.read_field("company")[:1]
            ]
        }

    def build_comparisons(self, frame: Frame) -> list[Comparison]:
        if len((column := frame.get_column(_PART)).values) < 2:
            return []
        compare = partial(_compare_forms, column.codes[0])
        return [Comparison(_PART, "Legal form", LEGAL_FORM_LEVELS, compare)]
