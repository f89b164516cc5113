"""Fingerprints: 64-bit hashes of the combinations of normalised values that identify a row.

Stored suppressions depend on them, so the rules, salts and components must not change.
"""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, reduce
from itertools import product, zip_longest

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
lazy from nicknames import NickNamer

from erdesk.columnar import strings
from erdesk.columnar.cells import to_text_array
from erdesk.columnar.encoded_array import EncodedArray
from erdesk.columnar.frame import NormalisedParts
from erdesk.common.array_types import HashArray, IntArray
from erdesk.common.arrays import GOLDEN_RATIO_MULTIPLIER, take_or_default
from erdesk.common.hashing import hash_integers, hash_strings
from erdesk.common.parallel import call_concurrently, map_parallel
from erdesk.fields.field_type import FieldCells
from erdesk.fields.registry import build_field_types
from erdesk.recipe.column_mapping import ColumnReader, read_field_cells
from erdesk.recipe.model import SourceRules
from erdesk.sources.record_identity.row_hashing import hash_name, hash_rows, salt_with_column

_PERSONAL_ID_PARTS = ("national_id", "creator_key", "account")
_CODE_PARTS = ("registration_id", "tax_id", "bank_account", "barcode", "handle", "page")
_ORGANISATION_NAME_PARTS = ("company", "display_name", "title")
_IDENTITY_FIELDS = frozenset(
    (
        *("name", "email", "phone", "address", "birth_date", "website"),
        *(*_PERSONAL_ID_PARTS, *_CODE_PARTS, *_ORGANISATION_NAME_PARTS),
    )
)
PHONE_SUFFIX_LENGTH = 8
"""A phone is compared by its last digits, which no calling code or trunk prefix changes."""
_BLANK, _ANY = np.uint64(1), np.uint64(2)


@dataclass(frozen=True)
class Rule:
    """Rows match if they agree on all `components`.

    The first is a blocking key, so it must be selective and have no variants. A rule that is not
    `conclusive` can also match a relative who uses the same identifier.
    """

    name: str
    components: tuple[str, ...]
    conclusive: bool = True


# "birth" agrees unless both rows have a birth date and the dates differ. "anonymous" agrees only
# for a row that has no given name.
RULES = (
    Rule("row", ("row",)),
    Rule("key and name", ("key", "given_name", "surname", "birth")),
    Rule("email and name", ("email", "given_name", "birth")),
    Rule("phone and name", ("phone", "given_name", "birth")),
    Rule("identifier and name", ("code", "given_name", "birth")),
    Rule("address and name", ("address", "given_name", "surname", "birth")),
    Rule("birth date and name", ("birth_date", "given_name", "surname")),
    Rule("birth date, address and first name", ("birth_date", "address", "given_name")),
    Rule("phone and full name", ("phone", "given_name", "surname", "birth")),
    Rule("email and full name", ("email", "given_name", "surname", "birth")),
    Rule("email, with no name", ("email", "anonymous")),
    Rule("phone, with no name", ("phone", "anonymous")),
    Rule("email", ("email",), conclusive=False),
    Rule("identifier", ("personal_id",), conclusive=False),
)


@dataclass(frozen=True)
class RowIdentities:
    """The hashed components of some rows. Each has an array per alternative value; 0 is blank."""

    components: Mapping[str, Sequence[HashArray]]
    first_names: EncodedArray

    @classmethod
    def from_parts(
        cls, parts: NormalisedParts, row_count: int, custom_types: Mapping[str, str]
    ) -> RowIdentities:
        """Return the components that depend only on the normalised `parts`."""

        def coalesce_parts(*names: str) -> EncodedArray:
            arrays = (encoded for name in names for encoded in parts.get(name, ()))
            return reduce(EncodedArray.coalesce, arrays, EncodedArray.create_empty(row_count))

        def hash_parts(names: Iterable[str]) -> list[HashArray]:
            return [hashes for name in names for hashes in hash_part(parts, name)]

        first_names = coalesce_parts("first_name")
        given_names, surnames = _hash_values(first_names), _hash_values(coalesce_parts("last_name"))
        has_no_personal_name = (given_names | surnames) == 0
        other_names = _hash_values(coalesce_parts(*_ORGANISATION_NAME_PARTS))
        given_names = np.where(has_no_personal_name, other_names, given_names)
        birth_dates = _hash_birth_dates(coalesce_parts("birth_date"))
        house_numbers, streets = (
            _hash_values(coalesce_parts(name)) for name in ("house_number", "street")
        )
        custom_codes = [name for name, type_name in custom_types.items() if type_name == "code"]
        components = {
            "email": hash_parts(["email"]),
            "phone": [
                _hash_values(encoded.map_values(_take_phone_suffixes))
                for encoded in parts.get("phone", ())
            ],
            "personal_id": hash_parts(_PERSONAL_ID_PARTS),
            "code": hash_parts([*_PERSONAL_ID_PARTS, *_CODE_PARTS, *custom_codes]),
            "address": [np.where(streets == 0, streets, streets + house_numbers)],
            "given_name": [given_names],
            "surname": [np.where(has_no_personal_name, _BLANK, surnames)],
            "anonymous": [(given_names == 0).astype(np.uint64)],
            "birth_date": [birth_dates],
            "birth": [np.maximum(birth_dates, _BLANK), np.full(row_count, _ANY)],
        }
        return cls(components, first_names)

    def add_variants(self) -> RowIdentities:
        """Return these rows with the forms in which a later file may have less of their data."""
        [birth_dates] = self.components["birth_date"]
        initials = self.first_names.map_values(lambda names: pc.utf8_slice_codeunits(names, 0, 1))
        return self._replace_components(
            given_name=[*self.components["given_name"], _hash_values(initials)],
            anonymous=[np.ones_like(birth_dates)],
            birth=[birth_dates, np.full_like(birth_dates, _BLANK), np.full_like(birth_dates, _ANY)],
        )

    def take_rows(self, rows: IntArray) -> RowIdentities:
        components = {
            name: [hashes[rows] for hashes in alternatives]
            for name, alternatives in self.components.items()
        }
        return RowIdentities(
            components, EncodedArray(self.first_names.codes[rows], self.first_names.values)
        )

    def list_blocking_keys(self) -> list[HashArray]:
        """Return each rule's first component. Rows with a fingerprint in common share one."""
        names = dict.fromkeys(rule.components[0] for rule in RULES)
        return [*self.components.get(name, ()) for name in names]

    def take_with_emails(self, rows: IntArray, emails: Sequence[HashArray]) -> RowIdentities:
        """Return the names of `rows`, with `emails` as their only identifiers."""
        components = {name: self.components[name] for name in ("given_name", "surname", "birth")}
        return (
            replace(self, components=components).take_rows(rows)._replace_components(email=emails)
        )

    def iter_suppressed_fingerprints(
        self, aliases: Sequence[Collection[str]]
    ) -> Iterator[tuple[Rule, IntArray, HashArray]]:
        """Yield the fingerprints of these rows' variants, which a birth date restricts.

        `aliases` has, for each row, all of the first names that its person has used.
        """
        variants = self.add_variants()
        [birth_dates] = self.components["birth_date"]
        nicknames = [
            sorted({nickname for name in names for nickname in (name, *_list_nicknames(name))})
            for names in aliases
        ]
        nickname_hashes = [
            hash_strings(strings.to_string_array(names))
            for names in zip_longest(*nicknames, fillvalue="")
        ]
        variants = variants._replace_components(
            given_name=[*variants.components["given_name"], *nickname_hashes],
            birth=[birth_dates, np.where(birth_dates == 0, _ANY, _BLANK)],
        )
        yield from variants.iter_fingerprints()
        swapped = variants._replace_components(
            given_name=self.components["surname"], surname=self.components["given_name"]
        )
        # Without the second name, a swapped surname would also match a relative.
        yield from swapped.iter_fingerprints(rule for rule in RULES if "surname" in rule.components)

    def iter_fingerprints(
        self, rules: Iterable[Rule] = RULES
    ) -> Iterator[tuple[Rule, IntArray, HashArray]]:
        """Yield batches of (rule, row indices, fingerprints)."""
        for rule in rules:
            alternatives = (self.components.get(name, ()) for name in rule.components)
            for columns in product(*alternatives):
                rows = np.flatnonzero(np.logical_and.reduce([column != 0 for column in columns]))
                hashes = np.full(len(rows), hash_name(rule.name))
                for column in columns:
                    hashes = hashes * np.uint64(GOLDEN_RATIO_MULTIPLIER) + column[rows]
                yield rule, rows, hash_integers(hashes)

    def _replace_components(self, **components: Sequence[HashArray]) -> RowIdentities:
        return replace(self, components={**self.components, **components})


def normalise_identifiers(
    table: ColumnReader, keys: pa.Array, rules: SourceRules, custom_types: Mapping[str, str]
) -> NormalisedParts:
    """Return the normalised parts of the identifying fields. A key may be an email address."""

    @cache
    def read_cells(field: str) -> list[pa.Array]:
        columns = [to_text_array(cells) for cells in read_field_cells(rules, field, table)]
        return [*columns, keys] if field == "email" and _has_email_keys(keys) else columns

    custom_codes = {name: kind for name, kind in custom_types.items() if kind == "code"}
    field_types = [
        field_type
        for field_type in build_field_types(custom_codes)
        if any(field.name in _IDENTITY_FIELDS.union(custom_codes) for field in field_type.fields)
        and any(read_cells(field.name) for field in field_type.fields)
    ]
    cells = FieldCells(table.row_count, read_cells, rules.date_order, rules.phone_region)
    parts_by_type = map_parallel(lambda field_type: field_type.normalise_cells(cells), field_types)
    return {
        part: [encoded for encoded in arrays if len(encoded.values)]
        for parts in parts_by_type
        for part, arrays in parts.items()
    }


def read_identities(
    table: ColumnReader,
    source: str,
    keys: pa.Array,
    rules: SourceRules,
    custom_types: Mapping[str, str],
    parts: NormalisedParts | None = None,
) -> RowIdentities:
    """Return all components of the rows of `table`, which belong to `source` and have `keys`.

    `parts` are the rows' normalised values, if a run has cached them.
    """

    def hash_normalised_values() -> RowIdentities:
        row_parts = parts
        if row_parts is None or _has_email_keys(keys):
            row_parts = normalise_identifiers(table, keys, rules, custom_types)
        return RowIdentities.from_parts(row_parts, table.row_count, custom_types)

    def hash_cells() -> HashArray:
        row_hashes = np.zeros(table.row_count, np.uint64)
        for column in table.columns:
            row_hashes += hash_rows([table.read_column(column)], [column])
        return row_hashes

    identities, row_hashes = call_concurrently(hash_normalised_values, hash_cells)
    return identities._replace_components(
        key=[salt_with_column(hash_strings(keys), source)],
        row=[salt_with_column(row_hashes, source)],
    )


def hash_part(parts: NormalisedParts, name: str) -> list[HashArray]:
    return [salt_with_column(_hash_values(encoded), name) for encoded in parts.get(name, ())]


def _has_email_keys(keys: pa.Array) -> bool:
    return bool(pc.any(pc.match_substring(keys, "@")).as_py())


def _hash_values(encoded: EncodedArray) -> HashArray:
    return take_or_default(hash_strings(encoded.values), encoded.codes, default=0)


def _take_phone_suffixes(numbers: pa.Array) -> pa.Array:
    return pc.utf8_slice_codeunits(numbers, -PHONE_SUFFIX_LENGTH)


def _hash_birth_dates(dates: EncodedArray) -> HashArray:
    """Hash ISO `dates` symmetrically in day and month, whose order each file infers separately."""
    swapped_dates = dates.map_values(
        lambda values: strings.replace_regex(values, r"^(.*)-(.*)-(.*)$", r"\1-\3-\2")
    )
    return np.add(_hash_values(dates), _hash_values(swapped_dates))


@cache
def _load_nicknamer() -> NickNamer:
    return NickNamer()


def _list_nicknames(name: str | None) -> list[str]:
    if not name:
        return []
    return sorted(_load_nicknamer().nicknames_of(name) | _load_nicknamer().canonicals_of(name))
