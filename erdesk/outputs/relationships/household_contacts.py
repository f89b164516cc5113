"""Refines household labels by shared contacts and rare surnames.

Each public function takes a household label per entity, `labels`, and returns new labels.
"""

from collections.abc import Iterator, Sequence
from itertools import product

import numpy as np

from erdesk.columnar.frame import Frame
from erdesk.common.array_types import BoolArray, IntArray
from erdesk.common.groups import (
    count_distinct_by_label,
    factorise_rows,
    generate_star_links,
    label_components,
)
from erdesk.outputs.snapshot import EntityIndex

# Limits on a surname's expected household count in an area, tried from the loosest down.
_RARITY_THRESHOLDS = np.geomspace(0.4, 0.0125, 11)
# A limit is accepted if this many same-surname pairs with addresses fall under it, and this
# fraction of them share a household.
_MIN_PAIR_COUNT = 200
_MIN_PRECISION = 0.9


def _iter_shared_contacts(
    frame: Frame,
    entities: EntityIndex,
    entity_indices: IntArray,
    parts: Sequence[str] = ("phone", "email"),
) -> Iterator[tuple[IntArray, IntArray, IntArray]]:
    """Yield, for each of `parts`, the values that occur in more than one of `entity_indices`.

    Each item holds indices into `entity_indices`, record indices and value codes.
    """
    record_indices, groups = entities.get_entity_records(entity_indices)
    for part in parts:
        column = frame.get_column(part)
        codes = column.usable_codes[:, record_indices]
        layers, items = np.nonzero(np.append(column.value_counts > 1, False)[codes])
        codes, owners = codes[layers, items], groups.group_ids[items]
        is_shared = count_distinct_by_label(codes, owners) > 1
        yield owners[is_shared], record_indices[items[is_shared]], codes[is_shared]


def split_by_contact(
    frame: Frame, entities: EntityIndex, labels: IntArray, uncertain_entities: IntArray
) -> IntArray:
    """Keep `uncertain_entities` in one household only if they share a phone or an email."""
    links = (
        generate_star_links(
            contact_owners, factorise_rows(labels[uncertain_entities][contact_owners], codes)
        )
        for contact_owners, _, codes in _iter_shared_contacts(frame, entities, uncertain_entities)
    )
    component_ids = np.full(len(labels), -1)
    component_ids[uncertain_entities] = label_components(len(uncertain_entities), links)
    return factorise_rows(labels, component_ids)


def merge_by_shared_email(
    frame: Frame,
    entities: EntityIndex,
    labels: IntArray,
    with_address: IntArray,
    addresses: IntArray,
) -> IntArray:
    """Merge households with different surnames that share an address and an email."""
    links = (
        generate_star_links(
            labels[with_address][contact_owners], factorise_rows(addresses[contact_owners], codes)
        )
        for contact_owners, _, codes in _iter_shared_contacts(
            frame, entities, with_address, ["email"]
        )
    )
    return label_components(len(labels), links)[labels]


def merge_address_typos(
    frame: Frame,
    entities: EntityIndex,
    labels: IntArray,
    with_address: IntArray,
    home_codes: dict[str, IntArray],
) -> IntArray:
    """Merge households that differ only in street or house number, and share a contact."""
    links = []
    for contact_owners, _, codes in _iter_shared_contacts(frame, entities, with_address):
        part_codes = {part: values[contact_owners] for part, values in home_codes.items()}
        for agreeing_part, area in product(("house_number", "street"), ("postcode", "city")):
            keys = factorise_rows(
                codes,
                part_codes["last_name"],
                part_codes["unit"],
                part_codes[agreeing_part],
                part_codes[area],
            )
            is_complete = (part_codes[agreeing_part] >= 0) & (part_codes[area] >= 0)
            links.append(
                generate_star_links(
                    labels[with_address][contact_owners[is_complete]],
                    factorise_rows(keys[is_complete]),
                )
            )
    return label_components(len(labels), links)[labels]


def attach_by_contact(
    frame: Frame, entities: EntityIndex, labels: IntArray, without_address: BoolArray
) -> IntArray:
    """Attach entities with no full address to the one household that shares a contact.

    The household must also have the same surname or street.
    """
    links = []
    contacts = _iter_shared_contacts(frame, entities, np.arange(entities.entity_count))
    for (entity_indices, record_indices, codes), part in product(contacts, ("last_name", "street")):
        part_codes = frame.get_column(part).codes[0, record_indices]
        contact_owners = entity_indices[part_codes >= 0]
        keys = factorise_rows(codes[part_codes >= 0], part_codes[part_codes >= 0])
        household_counts = count_distinct_by_label(
            keys, np.where(without_address[contact_owners], -1, labels[contact_owners])
        )
        links.append(
            generate_star_links(
                labels[contact_owners[household_counts <= 1]],
                factorise_rows(keys[household_counts <= 1]),
            )
        )
    return _merge_labels(labels, without_address, links)


def attach_by_rare_surname(
    frame: Frame,
    entities: EntityIndex,
    labels: IntArray,
    without_address: BoolArray,
    surnames: IntArray,
    area: str,
) -> IntArray:
    """Attach entities with no street to the only household of a rare surname in their `area`.

    This is wrong where relatives live near each other, so it is first validated on the entities
    that have addresses. `surnames` has each entity's most frequent surname code.
    """
    area_codes = entities.compute_modes(frame.get_column(area).codes[0])
    entity_indices = np.flatnonzero((surnames >= 0) & (area_codes >= 0))
    names, areas = surnames[entity_indices], area_codes[entity_indices]
    household_ids = factorise_rows(labels[entity_indices])
    keys = factorise_rows(names, areas)
    with_address = ~without_address[entity_indices]
    expected_counts = (
        count_distinct_by_label(names, household_ids)
        * count_distinct_by_label(areas, household_ids)
        / (household_ids.max(initial=0) + 1)
    )
    # Only entities that share their surname and area with another form pairs.
    paired = np.flatnonzero(with_address & (np.bincount(keys, with_address)[keys] > 1))
    paired_keys, paired_counts = factorise_rows(keys[paired]), expected_counts[paired]
    household_keys = factorise_rows(paired_keys, household_ids[paired])
    for threshold in _RARITY_THRESHOLDS:
        is_counted = paired_counts < threshold
        pair_count = _count_pairs(paired_keys[is_counted])
        if (
            pair_count >= _MIN_PAIR_COUNT
            and _count_pairs(household_keys[is_counted]) >= _MIN_PRECISION * pair_count
        ):
            is_rare = expected_counts < threshold
            is_rare &= count_distinct_by_label(keys, np.where(with_address, household_ids, -1)) <= 1
            return _merge_labels(
                labels,
                without_address,
                [
                    generate_star_links(
                        labels[entity_indices[is_rare]], factorise_rows(keys[is_rare])
                    )
                ],
            )
    return labels


def _count_pairs(labels: IntArray) -> int:
    sizes = np.bincount(labels)
    return int((sizes * (sizes - 1) // 2).sum())


def _merge_labels(
    labels: IntArray, without_address: BoolArray, links: list[tuple[IntArray, IntArray]]
) -> IntArray:
    """Merge `labels` along `links`, except in components with more than one address."""
    merged_labels = label_components(len(labels), links)[labels]
    is_ambiguous = (
        count_distinct_by_label(
            factorise_rows(merged_labels), np.where(without_address, -1, labels)
        )
        > 1
    )
    return factorise_rows(merged_labels, np.where(is_ambiguous, labels, -1))
