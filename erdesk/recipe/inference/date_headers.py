"""Whether a header names a date, or a code whose values may resemble dates."""

import re

from erdesk.recipe.inference.header_parser import ParsedHeader

DATE_TYPES = frozenset(
    ("birth_date", "death_date", "updated_at", "last_seen", "created", "consent_date")
)
_DATE_WORD_PATTERN = re.compile(r"\b(dates?|dt|fecha|data|dato|дата)\b|datum|日")
_EVENT_WORD_PATTERN = re.compile(
    r"\b(\w{3,}ed|expir\w+|due|start|end|from|until|valid|renewal|deadline|anniversary|paid|sent"
    r"|seit|bis|eintritt|austritt|depuis|echeance|sinds|desde|hasta|vencimiento|scadenza)\b"
)
_CODE_WORD_PATTERN = re.compile(
    r"\b(part|pn|item|article|material|lot|batch|serial|version|rev|revision|build|drawing"
    r"|catalog(ue)?|style|size|bin|teile?|artikel|charge|piece|pieza|\w+(nummer|nr))\b"
)
_CODE_TYPES = frozenset(("model", "barcode", "title", "registration_id", "national_id", "tax_id"))


def is_code_header(header: ParsedHeader) -> bool:
    """Return True for "Part No" or "Lot", but not for "Lot date" or "Item created"."""
    words = " ".join(header.tokens)
    if _DATE_WORD_PATTERN.search(words) or not DATE_TYPES.isdisjoint(header.semantic_types):
        return False
    return "identifier" in header.tags or (
        not _names_event(header)
        and (
            "codes" in header.tags
            or not _CODE_TYPES.isdisjoint(header.semantic_types)
            or bool(_CODE_WORD_PATTERN.search(words))
        )
    )


def is_date_header(header: ParsedHeader) -> bool:
    """Return True for a header such as "Order date", "Signed" or "Member since"."""
    return not is_code_header(header) and (
        bool(_DATE_WORD_PATTERN.search(" ".join(header.tokens)))
        or not DATE_TYPES.isdisjoint(header.semantic_types)
        or _names_event(header)
    )


def _names_event(header: ParsedHeader) -> bool:
    return "when" in header.tags or bool(_EVENT_WORD_PATTERN.search(" ".join(header.tokens)))
