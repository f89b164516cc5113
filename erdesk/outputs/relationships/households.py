"""Clusters entities into households by address and surname, allowing a typo in either."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from erdesk.columnar.column import EncodedColumn
from erdesk.columnar.frame import Frame
from erdesk.columnar.strings import replace_regex, to_bool_array
from erdesk.columnar.tokens import hash_first_words, hash_last_words
from erdesk.common.array_types import BoolArray, FloatArray, IntArray
from erdesk.common.arrays import pack_pairs, sort_unique, unpack_pairs
from erdesk.common.groups import (
    ContiguousGroups,
    count_distinct_by_label,
    factorise_rows,
    find_first_indices,
    generate_group_pairs,
    label_components,
)
from erdesk.fields.parsers.numbered_street import have_different_areas
from erdesk.outputs.relationships import household_contacts
from erdesk.outputs.snapshot import EntityIndex

_ADDRESS_PARTS = ("house_number", "street", "street_type", "direction", "unit", "postcode", "city")
_BLOCKING_KEYS = (
    ("house_number", "street", "last_name"),
    ("house_number", "last_name", "postcode"),
    ("house_number", "last_name", "city"),
    ("house_number", "street", "unit", "postcode"),
    ("house_number", "street", "unit", "city"),
)
_MAX_BLOCK_SIZE = 24
_MAX_HOUSEHOLD_SIZE = 12
# In a building with this many surnames, a common surname may be shared by chance.
_MIN_LARGE_BUILDING_SURNAMES = 8
_COINCIDENCE_THRESHOLD = 0.1
_MIN_COMMON_SURNAME_COUNT = 3
# In shorter words one edit often gives a different name, as with Chen and Chan.
_MIN_TYPO_LENGTH = 5
_TRANSPOSITION_LENGTH = 4
AddressCodes = dict[str, IntArray]
"""Value codes by part name, for a list of addresses with surnames."""
_MAX_TYPO_DISTANCE = 1


def cluster_households(frame: Frame, entities: EntityIndex, record_times: FloatArray) -> IntArray:
    """Return a household label for each entity.

    Each entity is assigned one address, by `record_times`, so that a person who moves does not link
    two households.
    """
    entity_surnames = entities.compute_modes(frame.get_column("last_name").codes[0])
    record_indices, surnames = _find_residents(frame, entities, entity_surnames)
    rows = {part: frame.get_column(part).codes[0, record_indices] for part in _ADDRESS_PARTS}
    rows["last_name"] = surnames
    address_ids = factorise_rows(*rows.values())
    first_indices = find_first_indices(address_ids)
    addresses = {part: codes[first_indices] for part, codes in rows.items()}
    household_ids = _cluster_addresses(frame, addresses)[address_ids]
    current_rows = _select_current_addresses(
        entities, record_indices, household_ids, record_times[record_indices]
    )
    with_address = np.flatnonzero(current_rows >= 0)
    labels: IntArray = -1 - np.arange(entities.entity_count)
    labels[with_address] = household_ids[current_rows[with_address]]
    home_codes = {part: codes[current_rows[with_address]] for part, codes in rows.items()}
    uncertain_entities = with_address[
        _mark_uncertain_members(factorise_rows(labels[with_address]), home_codes)
    ]
    labels = household_contacts.split_by_contact(
        frame, entities, factorise_rows(labels + entities.entity_count), uncertain_entities
    )
    labels = household_contacts.merge_by_shared_email(
        frame, entities, labels, with_address, factorise_rows(*_get_address_codes(home_codes))
    )
    labels = household_contacts.merge_address_typos(
        frame, entities, labels, with_address, home_codes
    )
    labels = household_contacts.attach_by_contact(frame, entities, labels, current_rows < 0)
    for area in "postcode", "city":
        labels = household_contacts.attach_by_rare_surname(
            frame, entities, labels, current_rows < 0, entity_surnames, area
        )
    return labels


def _find_residents(
    frame: Frame, entities: EntityIndex, entity_surnames: IntArray
) -> tuple[IntArray, IntArray]:
    """Return record indices and surname codes for the records that have a street.

    A record appears with its own surname and, if different, its entity's most frequent one.
    """
    members = entities.members
    groups = entities.groups
    surnames = frame.get_column("last_name").codes[0, members]
    modal_surnames = entity_surnames[groups.group_ids]
    has_street = frame.get_column("street").codes[0, members] >= 0
    is_resident = (groups.sum_by_group(surnames >= 0) > 0)[groups.group_ids] & has_street
    use_record_surname = is_resident & (surnames >= 0)
    use_modal_surname = is_resident & (modal_surnames != surnames)
    record_indices = np.append(members[use_record_surname], members[use_modal_surname])
    return record_indices, np.append(
        surnames[use_record_surname], modal_surnames[use_modal_surname]
    )


def _cluster_addresses(frame: Frame, addresses: AddressCodes) -> IntArray:
    """Return a household id for each of the distinct `addresses`."""
    address_count = len(addresses["street"])
    pairs = unpack_pairs(sort_unique(np.concatenate([*_iter_candidate_pairs(addresses)])))
    household_ids = label_components(
        address_count, [_filter_matching_pairs(frame, addresses, *pairs)]
    )
    # An address with no town or unit may link two households. It then belongs to neither.
    fallback_cities = np.where(addresses["postcode"] < 0, addresses["city"], -1)
    postcode_counts = count_distinct_by_label(household_ids, addresses["postcode"])
    city_counts = count_distinct_by_label(household_ids, fallback_cities)
    is_ambiguous = (postcode_counts > 1) | ((postcode_counts == 0) & (city_counts > 1))
    area_codes = (
        np.where(is_ambiguous, codes, -1) for codes in (addresses["postcode"], fallback_cities)
    )
    has_several_units = count_distinct_by_label(household_ids, addresses["unit"]) > 1
    unit_codes = np.where(has_several_units, addresses["unit"], -1)
    return factorise_rows(household_ids, *area_codes, unit_codes)


def _iter_candidate_pairs(addresses: AddressCodes) -> Iterator[IntArray]:
    for block in _BLOCKING_KEYS:
        indices = np.flatnonzero(addresses[block[-1]] >= 0)
        left_indices, right_indices = generate_group_pairs(
            factorise_rows(*(addresses[part][indices] for part in block)), _MAX_BLOCK_SIZE
        )
        yield pack_pairs(indices[left_indices], indices[right_indices])


def _filter_matching_pairs(
    frame: Frame, addresses: AddressCodes, left_indices: IntArray, right_indices: IntArray
) -> tuple[IntArray, IntArray]:
    """Return the candidate pairs whose addresses and surnames match."""

    def mark_disagreements(part: str) -> BoolArray:
        return (
            (addresses[part][left_indices] != addresses[part][right_indices])
            & (addresses[part][left_indices] >= 0)
            & (addresses[part][right_indices] >= 0)
        )

    postcodes = addresses["postcode"][left_indices]
    same_postcode = (postcodes == addresses["postcode"][right_indices]) & (postcodes >= 0)
    is_conflicting = (
        mark_disagreements("unit")
        | mark_disagreements("street_type")
        | mark_disagreements("direction")
        | mark_disagreements("postcode")
    )
    is_conflicting |= mark_disagreements("city") & ~same_postcode
    left_indices = left_indices[~is_conflicting]
    right_indices = right_indices[~is_conflicting]
    street = frame.get_column("street")
    surname = frame.get_column("last_name")
    is_similar = _are_within_one_typo(
        street, addresses["street"][left_indices], addresses["street"][right_indices]
    )
    is_similar &= ~have_different_areas(
        street, addresses["street"][left_indices], addresses["street"][right_indices]
    )
    left_codes = addresses["last_name"][left_indices]
    right_codes = addresses["last_name"][right_indices]
    is_similar &= (
        _are_within_one_typo(surname, left_codes, right_codes)
        | _are_compound_variants(surname, left_codes, right_codes)
        | _are_transposed(surname, left_codes, right_codes)
    )
    return left_indices[is_similar], right_indices[is_similar]


def _are_within_one_typo(
    column: EncodedColumn, left_codes: IntArray, right_codes: IntArray
) -> BoolArray:
    """Mark the pairs of values that are equal or differ by one typo."""
    is_similar = left_codes == right_codes
    lengths = np.maximum(column.value_lengths[left_codes], column.value_lengths[right_codes])
    rows = np.flatnonzero(~is_similar & (lengths >= _MIN_TYPO_LENGTH))
    distances = column.compute_edit_distances(
        left_codes[rows], right_codes[rows], _MAX_TYPO_DISTANCE
    )
    rows = rows[distances <= _MAX_TYPO_DISTANCE]
    left_keys, right_keys = (
        _extract_initial_and_digits(column.ascii_values.take(codes[rows]))
        for codes in (left_codes, right_codes)
    )
    is_similar[rows] = to_bool_array(pc.equal(left_keys, right_keys))
    return is_similar


def _are_transposed(
    column: EncodedColumn, left_codes: IntArray, right_codes: IntArray
) -> BoolArray:
    """Mark the four-letter names that differ by transposing adjacent letters after the first."""
    is_transposed = np.zeros(len(left_codes), bool)
    rows = np.flatnonzero(
        (left_codes != right_codes)
        & (column.value_lengths[left_codes] == _TRANSPOSITION_LENGTH)
        & (column.value_lengths[right_codes] == _TRANSPOSITION_LENGTH)
    )
    left_values = column.values.take(left_codes[rows])
    right_values = column.values.take(right_codes[rows])
    for pattern in "^(.)(.)(.)", "^(..)(.)(.)":
        is_transposed[rows] |= to_bool_array(
            pc.equal(replace_regex(left_values, pattern, r"\1\3\2"), right_values)
        )
    return is_transposed


def _extract_initial_and_digits(values: pa.Array) -> pa.Array:
    """Keep the initial and digits, which separate Larson from Carson and Route 12 from 13."""
    return replace_regex(values, r"^(.)\D*|\D+", r"\1")


def _are_compound_variants(
    column: EncodedColumn, left_codes: IntArray, right_codes: IntArray
) -> BoolArray:
    """Mark the pairs in which one surname is the first or last word of the other."""
    first_words = column.get_pair_features(hash_first_words, left_codes, right_codes)
    last_words = column.get_pair_features(hash_last_words, left_codes, right_codes)
    has_single_word = (first_words[0] == last_words[0]) | (first_words[1] == last_words[1])
    has_shared_word = (first_words[0] == first_words[1]) | (last_words[0] == last_words[1])
    return has_single_word & has_shared_word


def _select_current_addresses(
    entities: EntityIndex,
    record_indices: IntArray,
    household_ids: IntArray,
    record_times: FloatArray,
) -> IntArray:
    """Return an index into `record_indices` for each entity's current address, or -1.

    This is its newest address or, on a tie, the one shared by most entities.
    """
    current_rows = np.full(entities.entity_count, -1)
    entity_indices = entities.entity_indices[record_indices]
    if len(entity_indices):
        groups, order = ContiguousGroups.from_labels(factorise_rows(entity_indices))
        # Two people with the same two addresses must get the same one, regardless of row order.
        first_records = np.full(household_ids.max() + 1, record_indices.max())
        np.minimum.at(first_records, household_ids, record_indices)
        keys = (
            record_times[order],
            count_distinct_by_label(household_ids, entity_indices)[order],
            -first_records[household_ids][order],
        )
        rows = order[groups.select_best(np.ones(len(entity_indices), bool), keys)]
        current_rows[entity_indices[rows]] = rows
    return current_rows


def _mark_uncertain_members(household_ids: IntArray, home_codes: AddressCodes) -> BoolArray:
    """Mark the entities for which a shared address and surname are insufficient evidence."""
    household_sizes = np.bincount(household_ids)[household_ids]
    building_ids = factorise_rows(
        *(home_codes[part] for part in ("house_number", "street", "unit", "postcode"))
    )
    household_counts = count_distinct_by_label(building_ids, household_ids)
    surname_counts = np.bincount(home_codes["last_name"])[home_codes["last_name"]] - household_sizes
    is_likely_coincidence = household_counts * surname_counts > _COINCIDENCE_THRESHOLD * len(
        household_ids
    )
    is_common_surname = (surname_counts >= _MIN_COMMON_SURNAME_COUNT) & is_likely_coincidence
    is_large_building = household_counts >= _MIN_LARGE_BUILDING_SURNAMES
    is_crowded = (is_large_building & is_common_surname) | (household_sizes > _MAX_HOUSEHOLD_SIZE)
    return (household_sizes > 1) & (is_crowded | (home_codes["house_number"] < 0))


def _get_address_codes(home_codes: AddressCodes) -> list[IntArray]:
    fallback_cities = np.where(home_codes["postcode"] < 0, home_codes["city"], -1)
    return [
        fallback_cities,
        *(home_codes[part] for part in ("house_number", "street", "unit", "postcode")),
    ]
