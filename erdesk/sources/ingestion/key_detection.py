"""Detects a file's key column, and derives each row's key and initial ref."""

import re
from collections.abc import Callable, Collection, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from anyascii import anyascii

from erdesk.common.array_types import HashArray, IntArray
from erdesk.common.hashing import hash_integers, hash_strings
from erdesk.common.labels import format_labels
from erdesk.sources.record_identity.row_hashing import hash_name, hash_rows

CONTENT_KEY_LENGTH = 12
_ROW_WORDS = "row|record|rec|unique|source|primary|internal|system|object"
_ENTITY_WORDS = (
    "customer|cust|client|member|membership|contact|account|acct|person|user|lead|donor|patient|"
    "student|employee|subscriber|guest|patron|constituent|supplier|vendor|business|company|org|"
    "organi[sz]ation|creator|profile|listing|product|item|order|entry|submission|crm|kunden|"
    "creditor|debtor|payee|partner|business partner|bp|vend|kunde|lieferant(?:en)?|kreditor(?:en)?|"
    "debitor(?:en)?|mitgl(?:ieds?)?|geschaftspartner|fournisseur|tiers|adherent|cliente|proveedor|"
    "acreedor|socio|fornitore|fornecedor|leveranciers?|crediteur(?:en)?|debiteur(?:en)?|klant(?:en)?|"
    "lid|medlems?|relatie|leverantors?|leverandor|kund|dostawcy|klienta|kontrahenta"
)
_ID_SUFFIXES = "id|key|uuid|guid|no|nr|num|number|nummer|ref|code|#"
_ID_PREFIXES = "id|no?|nr|num|numero|numer|code?|codigo|codice|kod|ref|reference|identifiant"
# The key fields of vendor and customer tables in SAP, Dynamics, Sage and JD Edwards.
_ERP_KEY_NAMES = (
    "lifnr|kunnr|card ?code|account ?num|(vendor|customer) ?account|bpsnum|bpcnum|aban8"
)
# Member, customer and vendor numbers in Chinese, Japanese and Korean, as `anyascii` spells them.
_CJK_KEY_NAMES = "|".join(
    " ?".join(anyascii(entity + suffix).lower())
    for entity in ("会員", "会员", "顧客", "客户", "社員", "取引先", "供应商", "고객", "회원")
    for suffix in ("番号", "コード", "编号", "번호", "ID")
)
# The fraction of rows that must have a distinct value. A vaguer header needs more evidence.
_ROW_ID_THRESHOLD, _ENTITY_ID_THRESHOLD, _OTHER_ID_THRESHOLD = 0.5, 0.98, 0.999
# In order of preference.
_KEY_NAME_PATTERNS = (
    (
        re.compile(
            rf"(({_ROW_WORDS}) ?)?(id|key|uuid|guid|uid|pk|identifier)"
            rf"|({_ROW_WORDS}) ?(no|number|num)"
        ),
        _ROW_ID_THRESHOLD,
    ),
    (re.compile(rf"({_ENTITY_WORDS}) ?({_ID_SUFFIXES})|{_ERP_KEY_NAMES}"), _ENTITY_ID_THRESHOLD),
    (
        re.compile(rf"({_ID_PREFIXES}) ?((de|du|del|do|di) )?({_ENTITY_WORDS})"),
        _ENTITY_ID_THRESHOLD,
    ),
    (re.compile(_CJK_KEY_NAMES), _ENTITY_ID_THRESHOLD),
    # Dynamics exports a row's GUID under the name of its table.
    (re.compile(rf"do not modify ({_ENTITY_WORDS})"), _ENTITY_ID_THRESHOLD),
    (re.compile(r"ref|reference|no|nr|#|row|index"), _ENTITY_ID_THRESHOLD),
    (re.compile(r".+ (id|uuid|guid)|id .+"), _OTHER_ID_THRESHOLD),
)
# These identify a person or a group, so a repeat is evidence rather than a fault in the file.
_NON_KEY_PATTERN = re.compile(
    r"\b(national|tax|vat|ssn|social|passport|licen[cs]e|state|gov\w*|registration|e ?mail|"
    r"card(?! code)|cluster|entity|group|master|golden|household|family|parent|spouse|"
    r"owner|rep|match|channel)\b"
)


def detect_key_column(
    columns: Sequence[str],
    hash_column: Callable[[str], HashArray],
    excluded_columns: Collection[str] = (),
    *,
    allow_repeats: bool = False,
) -> str | None:
    """Return the column whose name and distinct values identify it as a row id, or None.

    With `allow_repeats`, if no column qualifies, one with an id's name may have many repeats.
    """
    normalised_names = {
        column: _normalise_header(column) for column in columns if column not in excluded_columns
    }
    relaxed_patterns = [
        (pattern, _ROW_ID_THRESHOLD)
        for pattern, threshold in _KEY_NAME_PATTERNS
        if allow_repeats and threshold == _ENTITY_ID_THRESHOLD
    ]
    for pattern, min_distinct_fraction in (*_KEY_NAME_PATTERNS, *relaxed_patterns):
        for column, name in normalised_names.items():
            has_key_name = pattern.fullmatch(name) and not _NON_KEY_PATTERN.search(name)
            if (
                has_key_name
                and _compute_distinct_fraction(hash_column(column)) >= min_distinct_fraction
            ):
                return column
    return None


def _normalise_header(column: str) -> str:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z#])", " ", anyascii(column.replace("°", "o")))
    return " ".join(re.findall(r"[^\W_]+|#", spaced.lower()))


def _compute_distinct_fraction(hashes: HashArray) -> float:
    sorted_hashes = np.sort(hashes[hashes != 0])
    distinct_count = np.count_nonzero(sorted_hashes[1:] != sorted_hashes[:-1]) + bool(
        len(sorted_hashes)
    )
    return int(distinct_count) / max(len(hashes), 1)


def hash_keys(cells: pa.Array | pa.ChunkedArray) -> HashArray:
    return hash_strings(pc.utf8_trim_whitespace(cells))


def derive_keys_and_refs(
    source: str, names: Sequence[str], columns: Sequence[pa.Array], key_column: str | None
) -> tuple[pa.Array, IntArray, int]:
    """Return the keys, the refs and the number of blank keys.

    A row with no key is keyed by a hash of its cells. Rows with equal keys get equal refs.
    """
    if key_column is None:
        hashes = hash_integers(hash_rows(columns, names))
        return format_labels("K", hashes), hashes_to_refs(hashes ^ hash_name(source)), 0
    keys = pc.utf8_trim_whitespace(columns[names.index(key_column)])
    hashes = hash_strings(keys)
    if (blank_mask := hashes == 0).any():
        mask = pa.array(blank_mask)
        hashes[blank_mask] = hash_integers(
            hash_rows([cells.filter(mask) for cells in columns], names)
        )
        keys = pc.replace_with_mask(keys, mask, format_labels("K", hashes[blank_mask]))
    return keys, hashes_to_refs(hashes ^ hash_name(source)), int(blank_mask.sum())


def hashes_to_refs(hashes: IntArray) -> IntArray:
    """Return positive 63-bit refs. 0 is reserved for "no record"."""
    return np.maximum(hash_integers(hashes) >> np.uint64(1), 1).view(np.int64)
