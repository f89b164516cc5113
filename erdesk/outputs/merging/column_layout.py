"""Classification of a source's columns by how a merge may change them."""

import re
from collections.abc import Iterator
from functools import cached_property

from erdesk.columnar.cells import is_non_blank
from erdesk.columnar.strings import match_regex
from erdesk.fields.registry import FIELDS
from erdesk.outputs.consent.statement_addresses import ADDRESS_CHANNELS
from erdesk.outputs.golden.related_columns import ADDRESS_FIELDS, get_address_label, is_bank_column
from erdesk.outputs.golden.schema import BIRTH_PARTS
from erdesk.outputs.merging.source_table import SourceTable
from erdesk.recipe.inference.header_parser import parse_header, tokenise_header

_NAME_FIELDS = ("name", "first_name", "last_name")
_TIMESTAMP_TYPES = frozenset({"updated_at", "created", "last_seen"})
_TIMESTAMP_PATTERN = re.compile(
    r"\b(time|timestamp|ts|modstamp|create|modified)\b|\bat$|^last .* (date|on)$"
)
_ID_SUFFIX_PATTERN = re.compile(r"\b(ids?|uid|uuid|guid|pk|identifier)\b.*|\bkey$")
_NON_ID_PATTERN = re.compile(r"\b(of|code)\b|^key ")
_DATE_CELL_PATTERN = r"\d{4}|\d[-/.]\d\d?[-/.]\d"
# Matches a header such as "ownerid" or "LEID", but not an English word such as "Paid".
_JOINED_ID_PATTERN = re.compile(
    r"(?!\w*(aid|valid|void|grid|kid|bid|liquid|fluid|solid|rapid|hybrid|roid|covid)$)\w+id"
)
_VERSION_PATTERN = re.compile(r"\b(checksum|etag|(row|record) ?version|version ?number)\b")
_EXTENSION_PATTERN = re.compile(r"ext(n|ension)?|durchwahl")


class ColumnLayout:
    """The protected columns of `table`, and the sets of columns that are filled together."""

    def __init__(self, table: SourceTable) -> None:
        self._table = table
        self._headers = {name: parse_header(name) for name in table.columns}
        self._words = {name: " ".join(tokenise_header(name)) for name in table.columns}
        self._fields = {name: table.rules.get_column_field(name) for name in table.columns}

    @cached_property
    def id_columns(self) -> set[str]:
        """Keys, ids, and columns that describe another object's id, as Account.Name does."""
        table = self._table
        candidates = [name for name, field in self._fields.items() if field not in FIELDS]
        references = set(filter(self._is_id, candidates)) - {table.key_column, *self._bank_columns}
        stems = {_ID_SUFFIX_PATTERN.sub("", self._words[name]).strip() for name in references}
        stems -= {
            "",
            _ID_SUFFIX_PATTERN.sub("", self._words.get(table.key_column or "", "")).strip(),
        }
        labels = {
            name
            for name, words in self._words.items()
            if words.removesuffix(" name") in stems and self._fields[name] not in _NAME_FIELDS
        }
        declared = {table.rules.ids, table.rules.groups, *(load.key_column for load in table.loads)}
        declared.update(table.list_field_columns("creator_key"))
        return references | labels | {name for name in table.columns if name in declared}

    def _is_id(self, name: str) -> bool:
        header, words = self._headers[name], self._words[name]
        is_numbered = (
            not header.tags.isdisjoint(("identifier", "codes"))
            and not header.semantic_types
            and not _NON_ID_PATTERN.search(words)
        )
        return is_numbered or bool(
            _ID_SUFFIX_PATTERN.search(words) or _JOINED_ID_PATTERN.fullmatch(words)
        )

    @cached_property
    def _bank_columns(self) -> set[str]:
        """The parts of a bank account. A routing number is one of them, and not an id."""
        return {name for name, field in self._fields.items() if is_bank_column(name, field)}

    @cached_property
    def timestamp_columns(self) -> set[str]:
        """The columns that the source system maintains: its timestamps and row versions."""
        return set(filter(self._is_timestamp, self._table.columns))

    def _is_timestamp(self, name: str) -> bool:
        field = self._fields[name]
        if field in FIELDS and field != "consent_date":
            return field == "updated_at"
        if _VERSION_PATTERN.search(self._words[name]):
            return True
        if not _TIMESTAMP_TYPES.isdisjoint(self._headers[name].semantic_types):
            return True
        # The header alone would also match "Time zone" and "Works at".
        return bool(
            _TIMESTAMP_PATTERN.search(self._words[name])
            and match_regex(self._table.read_text(name), _DATE_CELL_PATTERN).any()
        )

    @cached_property
    def protected_columns(self) -> set[str]:
        return self.id_columns | self.timestamp_columns

    @cached_property
    def created_column(self) -> str | None:
        """The column that holds each row's creation time."""
        names = (
            name
            for name, header in self._headers.items()
            if name in self.timestamp_columns
            and ("created" in header.semantic_types or "create" in header.tokens)
            and "by" not in header.tokens
        )
        return next(names, None)

    @cached_property
    def contact_columns(self) -> dict[str, list[str]]:
        """By channel, the columns that may receive an email or phone, in order of preference."""
        return {channel: self._list_contact_columns(channel) for channel in ADDRESS_CHANNELS}

    def _list_contact_columns(self, channel: str) -> list[str]:
        # Inference cannot map a column with no values, so those are recognised by header.
        empty_names = [
            name
            for name, header in self._headers.items()
            if header.semantic_types == (channel,)
            and header.is_exact
            and not header.modifier_types
            and not self._fields[name]
            and not is_non_blank(self._table.read_text(name)).any()
        ]
        names = [
            name
            for name in (*self._table.list_field_columns(channel), *empty_names)
            if name not in self.protected_columns
        ]

        def rank_column(name: str) -> tuple[bool, bool]:
            """Rank "Other phone" best for a number of unknown type, and "Mobile" worst."""
            tags = self._headers[name].tags
            return "mobile" in tags, "secondary" not in tags

        return names[:1] + sorted(names[1:], key=rank_column)

    @cached_property
    def contact_attributes(self) -> dict[str, str]:
        """The channel of each column that describes an email or phone, as "Phone Ext" does."""
        attributes = {}
        for name, header in self._headers.items():
            types = {*header.semantic_types, *header.modifier_types}
            if _EXTENSION_PATTERN.fullmatch(self._words[name]):
                types.add("phone")
            channels = [
                key for key, names in self.contact_columns.items() if names and key in types
            ]
            is_attribute = "about" in header.qualifiers or not header.semantic_types
            is_custom = self._fields[name] not in FIELDS and name not in self.protected_columns
            if channels and is_attribute and is_custom:
                attributes[name] = channels[0]
        return attributes

    def iter_column_sets(self, excluded_columns: set[str]) -> Iterator[list[str]]:
        """Yield the sets of columns that are filled from one record, except emails and phones."""
        excluded_columns = excluded_columns.union(
            self.protected_columns, self.contact_attributes, *self.contact_columns.values()
        )
        remaining_names = [name for name in self._table.columns if name not in excluded_columns]
        bank_names = [name for name in remaining_names if name in self._bank_columns]
        remaining_names = [name for name in remaining_names if name not in bank_names]
        column_sets = [
            bank_names,
            *self._split_address_columns(remaining_names),
            *(
                [name for name in remaining_names if self._fields[name] in fields]
                for fields in (_NAME_FIELDS, BIRTH_PARTS)
            ),
        ]
        yield from filter(None, column_sets)
        grouped_names = {*names for names in column_sets}
        yield from ([name] for name in remaining_names if name not in grouped_names)

    def _split_address_columns(self, names: list[str]) -> tuple[list[str], list[str]]:
        """Return the columns of the mapped address, and those of all other addresses."""
        labels = {
            name: label
            for name in names
            if (label := get_address_label(name, self._fields[name])) is not None
        }
        main_labels = {labels[name] for name in labels if self._fields[name] in ADDRESS_FIELDS}
        return (
            [name for name, label in labels.items() if label in main_labels],
            [name for name, label in labels.items() if label not in main_labels],
        )
