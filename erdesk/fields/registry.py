"""The built-in field types and fields, and normalisation of a single column."""

from collections.abc import Callable, Mapping

import pyarrow as pa
import pyarrow.compute as pc

from erdesk.columnar import strings
from erdesk.fields.field_type import FieldCells, FieldSpec, FieldType
from erdesk.fields.parsers.date import parse_dates
from erdesk.fields.types.account import AccountType
from erdesk.fields.types.address import AddressType
from erdesk.fields.types.bank_account import BankAccountType
from erdesk.fields.types.barcode import BarcodeType
from erdesk.fields.types.category import CategoryType, GenderType
from erdesk.fields.types.company import CompanyType
from erdesk.fields.types.coordinates import CoordinatesType
from erdesk.fields.types.date import DATE_PATTERN, BirthDateType, DateType
from erdesk.fields.types.display_name import DisplayNameType
from erdesk.fields.types.email import EmailType
from erdesk.fields.types.employer import EmployerType
from erdesk.fields.types.free_text import FreeTextType, clean_free_text
from erdesk.fields.types.identifier import IdentifierType
from erdesk.fields.types.legal_form import LegalFormType
from erdesk.fields.types.number import NumberType
from erdesk.fields.types.person_name import PersonNameType
from erdesk.fields.types.phone import PhoneType
from erdesk.fields.types.record_type import RecordType
from erdesk.fields.types.second_address import SecondAddressType
from erdesk.fields.types.tax_id import TaxIdType
from erdesk.fields.types.title import TitleType
from erdesk.fields.types.value_list import ValueListType
from erdesk.fields.types.website import WebsiteType
from erdesk.fields.types.year import YearType
from erdesk.fields.vocabulary import is_placeholder

FIELD_TYPES: tuple[FieldType, ...] = (
    PersonNameType(),
    CompanyType(),
    LegalFormType(),
    RecordType(),
    TitleType(),
    DisplayNameType(),
    AccountType(),
    IdentifierType("creator_key", "Creator key", allows_typos=False),
    GenderType(),
    BirthDateType(),
    IdentifierType(
        "national_id", "National id", pattern=r"(?i)[a-z\d ./-]{0,12}\d[a-z\d ./-]{3,20}"
    ),
    IdentifierType(
        "registration_id",
        "Registration number",
        pattern=r"(?i)[a-z\d ./-]{0,12}\d[a-z\d ./-]{3,24}",
    ),
    TaxIdType(),
    BankAccountType(),
    BarcodeType(),
    EmailType(),
    PhoneType(),
    AddressType(),
    SecondAddressType(),
    CoordinatesType(),
    EmployerType(),
    WebsiteType(),
    CategoryType("brand", "Brand"),
    CategoryType("category", "Category"),
    NumberType("price", "Price", exact_m_probability=0.25),
    YearType(),
    FreeTextType("description", "Description"),
)
_UNCOMPARED_SPECS = (
    FieldSpec("updated_at", "Last modified", type_name="none", pattern=DATE_PATTERN),
    FieldSpec("consent", "Marketing consent", type_name="none"),
    FieldSpec("consent_date", "Date of consent", type_name="none", pattern=DATE_PATTERN),
    FieldSpec("status", "Status", type_name="none"),
    FieldSpec("headline", "Job title or headline", type_name="none"),
)
UNCOMPARED_FIELDS = {field.name: field for field in _UNCOMPARED_SPECS}
FIELDS: dict[str, FieldSpec] = {
    field.name: field
    for field in (
        *(spec for field_type in FIELD_TYPES for spec in field_type.fields),
        *_UNCOMPARED_SPECS,
    )
}
_CUSTOM_TYPE_FACTORIES: dict[str, Callable[[str, str], FieldType]] = {
    "text": FreeTextType,
    "category": CategoryType,
    "code": IdentifierType,
    "number": NumberType,
    "date": DateType,
    "list": ValueListType,
}
CUSTOM_FIELD_TYPES = tuple(_CUSTOM_TYPE_FACTORIES)
RESERVED_PART_NAMES = frozenset(
    part for field in FIELDS.values() for part in field.stored_parts
) | {
    "edition",
    "position",
    "standing",
    "title_notice",
    "title_part",
    "title_words",
}
"""Names that a custom field cannot take."""


def build_field_types(custom_types: Mapping[str, str]) -> list[FieldType]:
    """Return the built-in field types, plus one per (name, type name) in `custom_types`."""
    labelled = (
        (name, name.replace("_", " ").capitalize(), type_name)
        for name, type_name in sorted(custom_types.items())
    )
    return [
        *FIELD_TYPES,
        *(_CUSTOM_TYPE_FACTORIES[type_name](name, label) for name, label, type_name in labelled),
    ]


def normalise_cells(
    field: str,
    cells: pa.Array | pa.ChunkedArray,
    type_name: str | None = None,
    date_order: str = "auto",
) -> pa.Array:
    """Return `cells` as matching sees them; null if blank, a placeholder or unparseable.

    `type_name` is the type of `field` if it is a custom field.
    """
    column = cells.combine_chunks() if isinstance(cells, pa.ChunkedArray) else cells
    column = column.cast(pa.string())
    for field_type in build_field_types(
        {field: type_name} if type_name and field not in FIELDS else {}
    ):
        if spec := next(
            (field_spec for field_spec in field_type.fields if field_spec.name == field), None
        ):
            if spec.type_name == "date" and field not in spec.stored_parts:
                break
            parts = field_type.normalise_cells(
                FieldCells(len(column), lambda name: [column] * (name == field), date_order)
            )
            display_values = [
                encoded.decode() for part in spec.display_parts for encoded in parts.get(part, [])
            ]
            joined = pc.binary_join_element_wise(*display_values, " ", null_handling="replace")
            return _replace_empty_with_null(
                pc.utf8_trim(strings.replace_regex(joined, "  +", " "), " ")
            )
    if field in FIELDS and FIELDS[field].pattern == DATE_PATTERN:
        return parse_dates(column, date_order)
    return _replace_empty_with_null(clean_free_text(column))


def mark_placeholders(field: str | None, cells: pa.Array) -> pa.Array:
    """Return True for `cells` that are blank or placeholders, but not for unparseable ones."""
    type_name = FIELDS[field].type_name if field in FIELDS else ""
    placeholder_mask = is_placeholder(cells.fill_null(""), type_name)
    if field and type_name in ("email", "phone", "date", "website", "code"):
        matches_pattern = strings.match_regex(cells, f"^(?:{FIELDS[field].pattern or '.*'})$")
        placeholder_mask |= matches_pattern & strings.to_bool_array(
            normalise_cells(field, cells).is_null()
        )
    return pa.array(placeholder_mask)


def _replace_empty_with_null(values: pa.Array) -> pa.Array:
    return pc.if_else(strings.get_byte_lengths(values) == 0, None, values)
