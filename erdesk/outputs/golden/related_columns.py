"""Recognises by header the columns that are parts of one address, bank account or name."""

import re

from erdesk.fields.registry import FIELDS
from erdesk.recipe.inference.header_parser import parse_header, tokenise_header

ADDRESS_FIELDS = (
    *("address", "postcode", "city", "region", "country"),
    *("house_number", "address_2", "latitude", "longitude"),
)
"""The most specific field comes first."""
_ADDRESS_TYPES = (*ADDRESS_FIELDS, "county")
_NAME_PART_TYPES = (("first_name",), ("middle_name",), ("last_name",))
_GENERIC_ADDRESS_WORDS = frozenset({"address", "code", "line", "name"})
# In "Address 2: City" and "address2_line1", the number selects an address rather than a line.
_NUMBERED_ADDRESS_PATTERN = re.compile(r"address ([2-9]) \w")
_BANK_PATTERN = re.compile(
    r"\b(bank\w*|iban|bic|swift|routing|aba|sort code|bsb|blz|ifsc|account holder)\b"
)


def get_address_label(name: str, field: str | None) -> frozenset[str] | None:
    """Return the words, such as "shipping", that select the address of the column `name`.

    Return None if that column, which is mapped to `field`, is not part of an address.
    """
    header = parse_header(name)
    match = _NUMBERED_ADDRESS_PATTERN.match(" ".join(tokenise_header(name)))
    if match and field not in ADDRESS_FIELDS:
        return frozenset(match.groups())
    if field in FIELDS:
        is_part = field in (*ADDRESS_FIELDS, "second_address")
    else:
        is_part = "about" not in header.qualifiers and any(
            semantic_type in _ADDRESS_TYPES for semantic_type in header.semantic_types
        )
    return header.context_tokens - _GENERIC_ADDRESS_WORDS if is_part else None


def get_address_rank(name: str) -> int:
    """Return a sort key that puts the most specific part of an address first."""
    header = parse_header(name)
    types = header.semantic_types[:1] or header.modifier_types or ["address"]
    ranks = (rank for rank, part in enumerate(_ADDRESS_TYPES) if part in types)
    return next(ranks, len(_ADDRESS_TYPES))


def get_person_label(name: str) -> frozenset[str] | None:
    """Return the words, such as "spouse", that select the person whose name part `name` holds."""
    header = parse_header(name)
    is_part = header.semantic_types[:1] in _NAME_PART_TYPES and "about" not in header.qualifiers
    return header.context_tokens if is_part else None


def is_bank_column(name: str, field: str | None) -> bool:
    """Return whether the column `name`, which is mapped to `field`, is part of a bank account."""
    if field in FIELDS:
        return field == "bank_account"
    return bool(_BANK_PATTERN.search(" ".join(tokenise_header(name))))
