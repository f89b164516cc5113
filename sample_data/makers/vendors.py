"""An accounts-payable vendor master. An entity is a legal entity, with all of its accounts.

A group is a set of sister companies: one name stem and head office, but separate tax ids.
"""

import numpy as np
from erdesk.sample_data.makers import attributes
from erdesk.sample_data.makers.sampler import HashSampler, RecordBatch
from erdesk.sample_data.makers.suppliers import generate_trade
from erdesk.sample_data.makers.text import (
    FIRST_DAY,
    LAST_DAY,
    StringArray,
    add_typos,
    concatenate,
    format_cents,
    format_dates,
    format_integers,
    generate_word,
    join_non_empty,
    load_words,
    vary_case,
    where,
)

from erdesk.common.array_types import IntArray

FILE_FRACTIONS = {"vendors": 1.0}
GROUP_COLUMN = ""
COPY_COUNT_WEIGHTS = (0.62, 0.28, 0.1)
_SISTER_COUNT_WEIGHTS = (0.88, 0.12)
_PAYMENT_TERMS = ("Net 30", "Net 30", "Net 45", "Net 60", "Due on receipt")
# A factoring company collects the payments of several unrelated vendors in one account.
_FACTOR_ACCOUNT = "7700451209"


def draw_group_sizes(group_sampler: HashSampler) -> IntArray:
    return 1 + group_sampler.draw_weighted_index("sisters", _SISTER_COUNT_WEIGHTS)


def generate_fields(batch: RecordBatch) -> dict[str, StringArray]:
    """Return a string column for each field of the records in `batch`."""
    group, vendor, record = batch.group_sampler, batch.entity_sampler, batch.record_sampler
    is_duplicate = batch.copy_indices > 0
    address = attributes.generate_address(
        group, attributes.get_town_sampler(group, batch.record_count), record, batch.record_count
    )
    post_box = concatenate("PO Box ", vendor.draw_integer("post box", 100, 9000))
    phone = attributes.generate_phone(batch.group_ids, record, batch.record_count)
    created_days = record.draw_integer("created", FIRST_DAY, LAST_DAY)
    return {
        "Vendor Name": _generate_name(batch),
        "Street": where(is_duplicate & record.draw_mask("remit to", 0.3), post_box, address.street),
        "City": address.city,
        "State": address.state,
        "Zip": address.zip,
        "Phone": where(record.draw_mask("phone given", 0.7), phone),
        "Tax ID": where(record.draw_mask("tax id given", 0.7), _generate_tax_id(batch)),
        "Bank Account": where(record.draw_mask("bank given", 0.8), _generate_bank_account(batch)),
        "Payment Terms": record.draw_word("terms", _PAYMENT_TERMS),
        "Spend": format_cents((record.draw_uniform("spend") ** 3 * 9_000_000).astype(np.int64)),
        "Created Date": format_dates(created_days),
    }


def _generate_name(batch: RecordBatch) -> StringArray:
    record = batch.record_sampler
    name = join_non_empty(
        generate_word(batch.group_sampler, "starts", "surname_ends", 0.5), generate_trade(batch)
    )
    legal_form = batch.entity_sampler.draw_word("legal form", load_words("legal_forms"))
    is_retired = (batch.copy_indices > 0) & record.draw_mask("retired", 0.08)
    return join_non_empty(
        vary_case(
            join_non_empty(
                add_typos(name, record, 0.06),
                where(record.draw_mask("legal form given", 0.6), legal_form),
            ),
            record,
            0.2,
        ),
        where(is_retired, "- DO NOT USE"),
    )


def _generate_tax_id(batch: RecordBatch) -> StringArray:
    """Return an EIN for each vendor, with the prefix 00, which is never issued."""
    serial = format_integers((batch.entity_ids + 500) * attributes.SCATTER_PRIME % 10**7, 7)
    return concatenate("00", where(batch.record_sampler.draw_mask("hyphen", 0.7), "-"), serial)


def _generate_bank_account(batch: RecordBatch) -> StringArray:
    vendor, record = batch.entity_sampler, batch.record_sampler
    is_changed = (batch.copy_indices > 0) & record.draw_mask("changed account", 0.12)
    own_account, changed_account = (
        format_integers(sampler.draw_integer("account", 10**9, 10**10))
        for sampler in (vendor, record)
    )
    usual_account = where(vendor.draw_mask("factored", 0.03), _FACTOR_ACCOUNT, own_account)
    return where(is_changed, changed_account, usual_account)


def build_file_layouts(fields: dict[str, StringArray]) -> list[dict[str, StringArray]]:
    """Return the columns of each file in `FILE_FRACTIONS`, by header."""
    return [fields]
