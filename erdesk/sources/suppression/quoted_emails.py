"""Finds and redacts the email addresses of erased entities within the text of a load's cells."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from erdesk.columnar import strings
from erdesk.columnar.cells import to_bytes, to_text_array
from erdesk.common.array_types import HashArray, IntArray
from erdesk.fields.field_type import FieldCells
from erdesk.fields.types.email import EmailType
from erdesk.sources.load import Load
from erdesk.sources.suppression.fingerprints import RowIdentities, hash_part
from erdesk.sources.suppression.suppression_list import REDACTION_MARK, SuppressionList

# Latin, Greek and Cyrillic only, since Chinese and Japanese put no space around an address.
_ADDRESS_CHARACTERS = "A-Za-z0-9À-ɏͰ-ԯ_.+'@-"
_WORD_PATTERN = re.compile(f"[{_ADDRESS_CHARACTERS}]+")
_PUNCTUATION = ".'_-"


@dataclass(frozen=True)
class QuotedEmails:
    """The erased `addresses`, as spelled, that `column` has in `rows`."""

    column: str
    rows: IntArray
    addresses: frozenset[str]
    erasure_ids: list[str]
    erasure_by_own_row: dict[int, str]
    """The rows that also have the erased person's full name, and so are theirs."""

    def redact_cells(self, cells: pa.Array) -> pa.Array:
        def redact_word(word: re.Match[str]) -> str:
            address = word[0].strip(_PUNCTUATION)
            is_erased = address in self.addresses
            return word[0].replace(address, REDACTION_MARK) if is_erased else word[0]

        mask = np.zeros(len(cells), bool)
        mask[self.rows] = True
        redact = strings.vectorise_transform(lambda cell: _WORD_PATTERN.sub(redact_word, cell))
        return strings.transform_where(cells, mask, redact)


def iter_quoted_emails(
    load: Load,
    identities: RowIdentities,
    suppression_list: SuppressionList,
    email_columns: Collection[str],
) -> Iterator[QuotedEmails]:
    """Yield the matches in each column of `load`, whose rows have `identities`."""
    for column in load.columns:
        cells = to_text_array(load.read_column(column))
        if b"@" not in to_bytes(cells):
            continue
        # `identities` already has the only address of a cell in an email column.
        at_counts = pc.count_substring(cells, "@").to_numpy()
        rows = np.flatnonzero(at_counts > (column in email_columns))
        cell_indices, addresses = _extract_addresses(cells.take(rows))
        rows = rows[cell_indices]
        if not len(rows):
            continue
        quoting = identities.take_with_emails(rows, _hash_addresses(addresses))
        erasure_by_index = suppression_list.find_rows(quoting, rule_name="email")
        own_indices = suppression_list.find_rows(quoting, rule_name="email and full name")
        if erasure_by_index or own_indices:
            indices = np.fromiter(erasure_by_index, np.int64)
            yield QuotedEmails(
                column,
                np.unique(rows[indices]),
                frozenset(addresses.take(indices).to_pylist()),
                list(dict.fromkeys(erasure_by_index.values())),
                {int(rows[index]): erasure_id for index, erasure_id in own_indices.items()},
            )


def _hash_addresses(addresses: pa.Array) -> list[HashArray]:
    cells = FieldCells(len(addresses), lambda _: [addresses])
    return hash_part(EmailType().normalise_cells(cells), "email")


def _extract_addresses(cells: pa.Array) -> tuple[IntArray, pa.Array]:
    """Return the index in `cells` of each word that has an @, and those words."""

    def select_words(lists: pa.Array) -> tuple[IntArray, pa.Array]:
        mask = strings.to_bool_array(pc.match_substring(lists.flatten(), "@"))
        return pc.list_parent_indices(lists).to_numpy()[mask], lists.flatten().filter(mask)

    # Splitting at whitespace first leaves little text for the slower regex.
    cell_indices, words = select_words(pc.ascii_split_whitespace(cells))
    word_indices, words = select_words(pc.split_pattern_regex(words, f"[^{_ADDRESS_CHARACTERS}]+"))
    return cell_indices[word_indices], pc.utf8_trim(words, _PUNCTUATION)
