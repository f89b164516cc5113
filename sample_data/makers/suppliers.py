"""A supplier list with one account per branch. An entity is a firm, with all of its branches.

A group is a set of unrelated firms whose names have the same stem.
"""

import numpy as np
import pyarrow as pa
from erdesk.sample_data.makers import attributes
from erdesk.sample_data.makers.sampler import HashSampler, RecordBatch
from erdesk.sample_data.makers.text import (
    StringArray,
    add_typos,
    concatenate,
    generate_word,
    join_non_empty,
    load_words,
    slugify,
    vary_case,
    where,
)

from erdesk.common.array_types import IntArray

FILE_FRACTIONS = {"suppliers": 1.0}
GROUP_COLUMN = ""
COPY_COUNT_WEIGHTS = (0.4, 0.25, 0.17, 0.11, 0.07)
_NAMESAKE_WEIGHTS = (0.8, 0.2)
_REPEATED_BRANCH_PROBABILITY = 0.3
_HEAD_OFFICE_PHONE_PROBABILITY = 0.7
_TRADES = (
    *("Packaging", "Fasteners", "Freight", "Timber", "Plastics", "Electrical", "Chemicals"),
    *("Workwear", "Catering", "Tooling", "Paper", "Steel", "Glass", "Hydraulics", "Coatings"),
)


def draw_group_sizes(group_sampler: HashSampler) -> IntArray:
    return 1 + group_sampler.draw_weighted_index("namesakes", _NAMESAKE_WEIGHTS)


def generate_trade(batch: RecordBatch) -> StringArray:
    """Return a trade word for each firm's name, which differs between the firms of a group."""
    indices = batch.group_sampler.draw_integer("trade", 0, len(_TRADES)) + batch.member_indices
    return pa.array(_TRADES).take(indices % len(_TRADES))


def generate_fields(batch: RecordBatch) -> dict[str, StringArray]:
    """Return a string column for each field of the records in `batch`."""
    group, firm, record = batch.group_sampler, batch.entity_sampler, batch.record_sampler
    # Some accounts repeat the firm's first branch, and are duplicates by any definition.
    branch_indices = np.where(
        record.draw_mask("repeated", _REPEATED_BRANCH_PROBABILITY), 0, batch.copy_indices
    )
    branch_ids = batch.entity_ids * len(COPY_COUNT_WEIGHTS) + branch_indices
    branch = HashSampler(branch_ids, batch.seed, "branch")
    address = attributes.generate_address(
        branch, attributes.get_town_sampler(branch, batch.record_count), record, batch.record_count
    )
    name = join_non_empty(
        generate_word(group, "starts", "surname_ends", 0.5), generate_trade(batch)
    )
    legal_form = where(
        record.draw_mask("legal form given", 0.4),
        firm.draw_word("legal form", load_words("legal_forms")),
    )
    phone_ids = np.where(
        record.draw_mask("head office phone", _HEAD_OFFICE_PHONE_PROBABILITY),
        branch_ids - branch_indices,
        branch_ids,
    )
    phone = attributes.generate_phone(phone_ids, record, batch.record_count)
    has_street = record.draw_mask("street given", 0.88)
    website = concatenate("www.", slugify(name), ".example")
    return {
        "company_name": vary_case(
            join_non_empty(add_typos(name, record, 0.05), legal_form), record, 0.1
        ),
        "street": where(has_street, address.street),
        "city": address.city,
        "state": address.state,
        "zip": where(has_street, address.zip),
        "phone": where(record.draw_mask("phone given", 0.85), phone),
        "website": where(record.draw_mask("website given", 0.85), website),
    }


def build_file_layouts(fields: dict[str, StringArray]) -> list[dict[str, StringArray]]:
    """Return the columns of each file in `FILE_FRACTIONS`, by header."""
    return [fields]
