"""Assignment of address parts to the main or the second address, by their headers."""

import operator
import re
from collections.abc import Callable
from itertools import takewhile

from erdesk.recipe.inference.column_profile import MAJORITY_FRACTION, ColumnProfile
from erdesk.recipe.inference.content_inference import infer_types_from_content
from erdesk.recipe.inference.field_candidates import FieldCandidate

_PART_FIELDS = ("address_2", "house_number", "city", "region", "postcode", "country")
_SECOND_ADDRESS_PART_FIELDS = ("city", "postcode")
_MIN_COPY_CONTAINMENT = 0.95
_ANCHOR_FIELDS = ("address", "city", "postcode", "region", "country")
_KIND_WORDS = {
    "billing": r"bill(ing)?|invoice|rechnungs?|facturation",
    "shipping": r"ship(ping)?|delivery|liefer|livraison|envio",
    "remittance": r"remit(tance)?",
    "mailing": r"mailing",
    "home": r"home|residen(ce|tial)|privat",
    "work": r"work|office",
    "other": r"other|second(ary)?|alt(ernate|ernative)?|previous|prev|former|old",
}
"""The header words that say which of a record's addresses a column belongs to."""
_PRIMARY_KINDS = frozenset(("billing", "mailing", "home"))


def separate_addresses(
    candidates_by_field: dict[str, list[FieldCandidate]], main_columns: list[ColumnProfile]
) -> list[ColumnProfile]:
    """Remove the parts of addresses other than `main_columns`; return the second's columns."""
    streets = [candidate.column for candidate in candidates_by_field["address"]]
    other_streets = [
        column
        for column in streets
        if column not in main_columns
        and _holds_addresses(column)
        and main_columns[0].measure_containment(column) < _MIN_COPY_CONTAINMENT
    ]
    second_street = max(other_streets, key=lambda column: column.fill_rate, default=None)
    second_columns = [second_street] if second_street else []

    def find_street(candidate: FieldCandidate) -> ColumnProfile:
        return max(
            streets,
            key=lambda street: (*_count_shared_words(street, candidate), street in main_columns),
        )

    for field in _PART_FIELDS:
        candidates = candidates_by_field[field]
        main_parts = [part for part in candidates if find_street(part) in main_columns]
        if not main_parts and field != "address_2":
            continue  # The source's only city serves the main address.
        candidates_by_field[field] = main_parts
        if field in _SECOND_ADDRESS_PART_FIELDS:
            parts = [part.column for part in candidates if find_street(part) is second_street]
            second_columns += parts[:1]
    return second_columns


def remove_foreign_parts(
    candidates_by_field: dict[str, list[FieldCandidate]],
    select_columns: Callable[[list[FieldCandidate]], list[ColumnProfile]],
) -> None:
    """Remove each part whose header names another kind of address than the main one.

    The main address is that of the most specific part with values, a primary one if possible.
    """
    anchors = [
        columns
        for field in _ANCHOR_FIELDS
        if (candidates := candidates_by_field[field])
        and (columns := select_columns(candidates))[0].non_empty_count
        and (field == "address" or _get_kinds(columns[0]) != {"other"})
    ]
    if not candidates_by_field["address"]:
        anchors.sort(key=lambda columns: not _get_kinds(columns[0]) <= _PRIMARY_KINDS)
    main_columns = anchors[0] if anchors else []
    main_kinds = {*(_get_kinds(column) or _PRIMARY_KINDS) for column in main_columns}
    for field in _PART_FIELDS:
        # "Secondary address" is a second line of the main address.
        allowed_kinds = main_kinds | {"other"} if field == "address_2" else main_kinds
        candidates_by_field[field] = [
            part
            for part in candidates_by_field[field]
            if not (kinds := _get_kinds(part.column)) or kinds & (allowed_kinds or _PRIMARY_KINDS)
        ]


def _get_kinds(column: ColumnProfile) -> frozenset[str]:
    return frozenset(
        kind
        for kind, pattern in _KIND_WORDS.items()
        if any(re.fullmatch(pattern, token) for token in column.header.tokens)
    )


def _holds_addresses(column: ColumnProfile) -> bool:
    """Return True for streets, or for numbered lines (post boxes) under a secondary header."""
    return "address" in infer_types_from_content(column) or (
        "secondary" in column.header.qualifiers
        and column.get_pattern_fraction("numbered_street") >= MAJORITY_FRACTION
    )


def _count_shared_words(street_column: ColumnProfile, part: FieldCandidate) -> tuple[int, int]:
    """Return the numbers of leading words and of context words that the two headers share."""
    left_header, right_header = street_column.header, part.column.header
    matches = map(operator.eq, left_header.tokens, right_header.tokens, strict=False)
    return (
        len(list(takewhile(bool, matches))),
        len(left_header.context_tokens & right_header.context_tokens),
    )
