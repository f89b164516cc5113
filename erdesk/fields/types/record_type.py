"""Whether a record is a person or an organisation, in a file that mixes the two."""

from functools import partial

import numpy as np
import pyarrow as pa

from erdesk.columnar import strings
from erdesk.columnar.encoded_array import EncodedArray
from erdesk.columnar.frame import Frame, NormalisedParts
from erdesk.columnar.tokens import extract_first_word
from erdesk.common.array_types import BoolArray, IntArray
from erdesk.common.arrays import take_or_default
from erdesk.fields.field_type import Comparison, ComparisonLevel, FieldCells, FieldType
from erdesk.fields.name_similarity import is_known_first_name
from erdesk.fields.vocabulary import load_word_list

RECORD_TYPE_LEVELS = (
    ComparisonLevel(
        "different",
        "a person and an organisation",
        "different",
        m_probability=1.0,
        u_probability=1.0,
        contradictory=True,
    ),
)
"""A single level has no weight. It exists for the presets' guards."""
MIN_PERSONAL_NAME_FRACTION = 0.15
"""With fewer personal names among the business names, they are firms named after founders."""
_PART = "record type"
"""The space keeps it distinct from any custom field."""
RECORD_TYPES = ("person", "organisation")
_LABELS = (*RECORD_TYPES, "personal business name", "other business name")
_PERSON, _ORGANISATION, _PERSONAL_BUSINESS_NAME, _OTHER_BUSINESS_NAME = range(len(_LABELS))
_PERSONAL_NAME_PATTERN = r"^\pL+( \pL)? \pL{2,}$"


def get_record_types(frame: Frame) -> IntArray | None:
    """Return each record's index in `RECORD_TYPES` or -1, or None unless `frame` mixes the two."""
    return frame.statistics.get(_PART)


def _mark_organisation_names(cells: pa.Array) -> BoolArray:
    """Mark the `cells` with a legal form or an organisation word after their first word."""
    words = [
        *load_word_list("companies", "legal_forms"),
        *load_word_list("companies", "organisation_words"),
    ]
    return strings.match_regex(cells, rf"(?i)\S[ ,]+({'|'.join(words)})([ ,.)]|$)")


def _mark_personal_names(cells: pa.Array) -> BoolArray:
    names = strings.fold_text(cells)
    return strings.match_regex(names, _PERSONAL_NAME_PATTERN) & is_known_first_name(
        extract_first_word(names)
    )


def _compare_record_types(
    types: IntArray, left_indices: IntArray, right_indices: IntArray
) -> IntArray:
    left, right = types.take(left_indices), types.take(right_indices)
    return ((left != right) & ((left | right) >= 0)).astype(np.uint8)


class RecordType(FieldType):
    """A type derived from which name columns are filled, and from the words in the name."""

    input_fields = ("name", "first_name", "last_name", "company")
    is_row_wise = True

    def normalise_cells(self, cells: FieldCells) -> NormalisedParts:
        labels = np.full(cells.row_count, -1, np.int32)
        # Later assignments take precedence: a person's name outranks a company beside it.
        for column in cells.read_field("company")[:1]:
            names = column.fill_null("")
            labels[strings.get_byte_lengths(names) > 0] = _OTHER_BUSINESS_NAME
            labels[_mark_personal_names(names)] = _PERSONAL_BUSINESS_NAME
            labels[_mark_organisation_names(names)] = _ORGANISATION
        for field in "last_name", "name", "first_name":
            for column in cells.read_field(field)[:1]:
                names = column.fill_null("")
                labels[strings.get_byte_lengths(names) > 0] = _PERSON
                if field != "first_name":
                    labels[_mark_organisation_names(names)] = _ORGANISATION
        return {_PART: [EncodedArray(labels, strings.to_string_array(_LABELS))]}

    def refine_parts(self, frame: Frame, names: IntArray) -> None:
        """Replace the part, which must not enter digests, with a statistic if types are mixed."""
        if not (column := frame.columns.pop(_PART, None)):
            return
        label_numbers = np.array(
            [_LABELS.index(label) for label in column.values.to_pylist()], np.int8
        )
        labels = take_or_default(label_numbers, column.codes[0])
        has_person_columns = (labels == _PERSON).any()
        is_personal = labels == _PERSONAL_BUSINESS_NAME
        if is_personal.mean() >= MIN_PERSONAL_NAME_FRACTION:
            labels[is_personal] = _PERSON
        labels[labels > _ORGANISATION] = _ORGANISATION if has_person_columns else -1
        if (labels == _PERSON).any() and (labels == _ORGANISATION).any():
            frame.statistics[_PART] = labels

    def build_comparisons(self, frame: Frame) -> list[Comparison]:
        if (types := get_record_types(frame)) is None:
            return []
        compare = partial(_compare_record_types, types)
        return [Comparison(_PART, "Record type", RECORD_TYPE_LEVELS, compare)]
