"""Tax ids of organisations: VAT numbers, employer identification numbers and the like."""

from contextlib import suppress

import pyarrow as pa
lazy from stdnum import vatin
lazy from stdnum.exceptions import ValidationError

from erdesk.columnar import strings
from erdesk.fields.types.identifier import IdentifierType, clean_identifier, clean_issued_number

_COUNTRY_CODE_LENGTH = 2
_COUNTRY_CODE_PATTERN = r"^([a-z]{2,3}|fr[a-z]{2})\d"
_LABEL_PATTERN = r"^(vat(no|id)?|ustid(nr)?|f?ein|tin|abn)(\d|[a-z]{2}\d)"
_REGISTER_SUFFIX_PATTERN = r"(\d)(mwst|tva|iva|mva)$"
"""Swiss and Norwegian numbers take a suffix that is often omitted."""


def _remove_country_code(tax_id: str) -> str:
    """Return the national form of a VAT number, or `tax_id` if it has no known country code."""
    with suppress(ValidationError):
        compact_id = vatin.compact(tax_id).lower()
        return compact_id.removeprefix(tax_id[:_COUNTRY_CODE_LENGTH])
    return tax_id


class TaxIdType(IdentifierType):
    """A tax id, which is the same with or without its country code."""

    def __init__(self) -> None:
        super().__init__("tax_id", "Tax id", pattern=r"(?i)[a-z\d ./:-]{0,12}\d[a-z\d ./-]{3,24}")

    def clean_values(self, cells: pa.Array) -> pa.Array:
        tax_ids = strings.replace_regex(clean_issued_number(cells), _LABEL_PATTERN, r"\4")
        tax_ids = strings.replace_regex(tax_ids, _REGISTER_SUFFIX_PATTERN, r"\1")
        tax_ids = strings.transform_where(
            tax_ids,
            strings.match_regex(tax_ids, _COUNTRY_CODE_PATTERN),
            strings.vectorise_transform(_remove_country_code),
        )
        return clean_identifier(tax_ids)
