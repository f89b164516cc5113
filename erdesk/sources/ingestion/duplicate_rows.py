"""Handles repeated keys and identical rows, within a file and across a source's files."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from erdesk.common.array_types import BoolArray, HashArray, IntArray
from erdesk.common.formatting import format_count, format_line_numbers
from erdesk.common.hashing import hash_strings
from erdesk.job import Job
from erdesk.sources.ingestion.key_detection import CONTENT_KEY_LENGTH, hashes_to_refs
from erdesk.sources.ingestion.staged_load import StagedLoad, rewrite_load
from erdesk.sources.load import Load
from erdesk.sources.record_identity.row_hashing import (
    concatenate_hashes,
    hash_rows,
    is_in_sorted,
    mark_duplicates,
    number_occurrences,
    pair_by_occurrence,
)


def hash_row_contents(load: Load, job: Job, row_mask: BoolArray | None = None) -> HashArray:
    """Return a hash of the cells of each row of `load`, or of the rows in `row_mask`."""
    batch_hashes, start = [], 0
    for batch in load.iter_batches(load.stored_names):
        job.raise_if_cancelled()
        batch_slice = slice(start, start := start + len(batch))
        selected_rows = batch if row_mask is None else batch.filter(pa.array(row_mask[batch_slice]))
        batch_hashes.append(hash_rows(selected_rows.columns, load.columns))
    return concatenate_hashes(batch_hashes)


def have_same_rows(new_load: Load, previous_load: Load, job: Job) -> bool:
    """Return whether two loads differ at most in the order of their rows and columns."""
    layouts = [
        (set(load.columns), load.row_count, load.key_column) for load in (new_load, previous_load)
    ]
    if layouts[0] != layouts[1] or new_load.unknown_ranges != previous_load.unknown_ranges:
        return False
    new_hashes, previous_hashes = (
        np.sort(
            hash_row_contents(load, job)
            + load.read_stored_column("surplus").to_numpy().astype(np.uint64)
        )
        for load in (new_load, previous_load)
    )
    return np.array_equal(new_hashes, previous_hashes)


def mark_keyless_rows(load: Load) -> BoolArray:
    if load.key_column is None:
        return np.ones(load.row_count, np.bool_)
    return pc.equal(pc.utf8_trim_whitespace(load.read_column(load.key_column)), "").to_numpy()


def _hash_possible_copies(
    staged: StagedLoad, other_loads: Sequence[Load], job: Job
) -> list[HashArray]:
    """Hash only the rows of `other_loads` that agree with `staged` in its most distinct column."""
    sample = staged.get_sample()
    column = max(staged.load.columns, key=lambda name: len(sample[name].unique()))
    values = staged.load.read_column(column).combine_chunks()

    def hash_load(load: Load) -> HashArray:
        if column not in load.columns:
            return hash_row_contents(load, job)
        row_mask = pc.is_in(load.read_column(column), values).to_numpy()
        return hash_row_contents(load, job, row_mask) if row_mask.any() else concatenate_hashes([])

    return list(map(hash_load, other_loads))


def drop_existing_rows(
    staged: StagedLoad, other_loads: Sequence[Load], location: str, job: Job
) -> StagedLoad:
    """Drop rows that `other_loads` already hold, so that appending a file is idempotent.

    Equal cells are not enough, since they may be true duplicates. The keys must be equal too, or
    one file must be a subset of the other.
    """
    load = staged.load
    existing_hashes = _hash_possible_copies(staged, other_loads, job)
    existing_indices, equal_indices = pair_by_occurrence(
        concatenate_hashes(existing_hashes), hash_row_contents(load, job)
    )
    load_indices = np.repeat(np.arange(len(other_loads)), list(map(len, existing_hashes)))[
        existing_indices
    ]
    is_load_contained = np.bincount(load_indices, minlength=len(other_loads)) == [
        other_load.row_count for other_load in other_loads
    ]
    is_subset = len(equal_indices) == load.row_count
    dropped_indices = equal_indices[
        ~mark_keyless_rows(load)[equal_indices] | is_load_contained[load_indices] | is_subset
    ]
    notes = list(staged.notes)
    if len(equal_indices) > len(dropped_indices):
        notes.append(
            f"{location} has {format_count(len(equal_indices) - len(dropped_indices), 'row')} "
            f"equal to rows that “{load.source}” already had. With no key to go by, they were "
            "added as well."
        )
    if not len(dropped_indices):
        return replace(staged, notes=tuple(notes))
    keep_mask = np.ones(load.row_count, np.bool_)
    keep_mask[dropped_indices] = False
    lines = load.read_stored_column("line").to_numpy()[~keep_mask]
    notes.append(
        f"{location} has {format_count(len(dropped_indices), 'row')} that “{load.source}” already "
        f"had ({format_line_numbers(lines)}). They were not added again."
    )
    load = rewrite_load(load, job, new_columns={}, keep_mask=keep_mask)
    return replace(staged, load=load, refs=staged.refs[keep_mask], sample=None, notes=tuple(notes))


def disambiguate_refs(staged: StagedLoad, job: Job) -> StagedLoad:
    """Give distinct refs to rows with equal keys: by content, then by occurrence number."""
    duplicate_mask = mark_duplicates(staged.refs)
    if not duplicate_mask.any():
        return staged
    refs = staged.refs.copy()
    row_hashes = refs[duplicate_mask].view(np.uint64) + hash_row_contents(
        staged.load, job, duplicate_mask
    )
    refs[duplicate_mask] = hashes_to_refs(
        row_hashes + number_occurrences(row_hashes).view(np.uint64)
    )
    return replace(staged, refs=refs, sample=None, refs_changed=True)


def suffix_duplicate_keys(load: Load, other_loads: Sequence[Load]) -> pa.Array | None:
    """Return the keys with -2, -3... on identical keyless rows, or None if there are none."""
    keyless_mask = mark_keyless_rows(load)
    if not keyless_mask.any():
        return None
    keys = load.read_stored_column("key").combine_chunks()
    existing_hashes = (
        hash_strings(
            pc.utf8_slice_codeunits(other_load.read_stored_column("key"), 0, CONTENT_KEY_LENGTH)
        )
        for other_load in other_loads
    )
    all_hashes = concatenate_hashes([*existing_hashes, hash_strings(keys)])
    occurrence_numbers = number_occurrences(all_hashes)[-load.row_count :]
    repeat_mask = keyless_mask & (occurrence_numbers > 0)
    if not repeat_mask.any():
        return None
    mask = pa.array(repeat_mask)
    suffixes = pa.array(occurrence_numbers[repeat_mask] + 1).cast(pa.string())
    suffixed_keys = pc.binary_join_element_wise(keys.filter(mask), suffixes, "-")
    return pc.replace_with_mask(keys, mask, suffixed_keys)


def build_key_notes(staged: StagedLoad, other_loads: Sequence[Load], location: str) -> list[str]:
    """Return notes on blank and repeated keys. Must be called before `disambiguate_refs`."""
    load = staged.load
    if load.key_column is None:
        return []
    blank_mask = (
        mark_keyless_rows(load) if staged.blank_key_count else np.zeros(load.row_count, np.bool_)
    )
    problems = {"a blank": blank_mask, "a repeated": mark_duplicates(staged.refs) & ~blank_mask}
    if other_loads:
        existing_hashes = np.sort(
            concatenate_hashes(
                hash_strings(other_load.read_stored_column("key")) for other_load in other_loads
            )
        )
        problems["an already used"] = (
            is_in_sorted(hash_strings(load.read_stored_column("key")), existing_hashes)
            & ~blank_mask
        )
    notes = []
    for problem, row_mask in problems.items():
        if row_mask.any():
            lines = load.read_stored_column("line").to_numpy()[row_mask]
            notes.append(
                f"{location} has {format_count(len(lines), 'row')} with {problem} key in "
                f"“{load.key_column}” ({format_line_numbers(lines)}). All were kept."
            )
    return notes


def resolve_ref_collisions(
    refs: IntArray, new_mask: BoolArray, used_refs: list[IntArray]
) -> IntArray:
    """Rehash the `refs` in `new_mask` until they are unique and none is among `used_refs`."""
    if not used_refs:
        return refs
    refs, sorted_used_refs = refs.copy(), np.sort(np.concatenate(used_refs))
    while (
        collision_mask := new_mask & (is_in_sorted(refs, sorted_used_refs) | mark_duplicates(refs))
    ).any():
        refs[collision_mask] = hashes_to_refs(
            refs[collision_mask] + number_occurrences(refs[collision_mask])
        )
    return refs
