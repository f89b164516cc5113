"""Runs the stages that do not depend on decisions: normalisation, blocking and comparison."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from erdesk.columnar.column import EncodedColumn
from erdesk.columnar.encoded_array import EncodedArray
from erdesk.columnar.frame import Frame
from erdesk.common.array_types import IntArray
from erdesk.common.arrays import sort_unique, unpack_pairs
from erdesk.common.memory import release_freed_memory
from erdesk.job import Job
from erdesk.recipe.model import Recipe
from erdesk.resolve import array_cache
from erdesk.resolve.preprocessing.blocking import (
    SkippedBlocks,
    generate_candidate_pairs,
    generate_spanning_pairs,
)
from erdesk.resolve.preprocessing.comparison import (
    ComparisonVectors,
    collect_blocking_rules,
    collect_comparisons,
    compute_comparison_vectors,
)
from erdesk.resolve.preprocessing.normalisation import (
    NORMALISATION_PROGRESS,
    annotate_frame,
    build_frame,
    get_ignored_parts,
    get_source_rules,
)
from erdesk.sources import RecordSet

COMPARISON_PROGRESS = 0.4
"""The fraction of a run that is complete when comparison starts."""


@dataclass(frozen=True)
class PreparedRun:
    frame: Frame
    comparison_vectors: ComparisonVectors
    skipped_blocks: list[SkippedBlocks]
    preliminary_clusters: IntArray
    """By record. `prepare_run` returns singletons, which term frequency estimation replaces."""
    imported_cluster_ids: IntArray | None
    """By record, the cluster from a source's `groups` or `ids` column, or -1."""


def get_preparation_key(recipe: Recipe) -> object:
    """Return the settings that preparation depends on. Equal keys give equal prepared runs."""
    rules = recipe.matching
    fields = recipe.fields, rules.block, rules.allow, rules.proves, rules.entity_level
    roles = [recipe.get_role(field) for field in recipe.get_compared_fields()]
    return recipe.preset, recipe.sources, fields, roles, get_ignored_parts(recipe)


def prepare_run(
    record_set: RecordSet, recipe: Recipe, job: Job, cache_directory: Path | None
) -> PreparedRun:
    with job.set_as_current():
        return _run_stages(record_set, recipe, job, cache_directory)


def _run_stages(
    record_set: RecordSet, recipe: Recipe, job: Job, cache_directory: Path | None
) -> PreparedRun:
    frame = build_frame(record_set, recipe, job, cache_directory)
    release_freed_memory(frame.row_count)
    job.report_progress("Finding pairs worth comparing", NORMALISATION_PROGRESS)
    pairs, skipped_blocks = generate_candidate_pairs(frame, collect_blocking_rules(frame, recipe))
    imported_cluster_ids = _read_imported_cluster_ids(record_set, recipe)
    if imported_cluster_ids is not None:
        pairs = sort_unique(np.concatenate([pairs, generate_spanning_pairs(imported_cluster_ids)]))
    job.report_progress(f"Comparing {len(pairs):,} pairs", COMPARISON_PROGRESS)
    comparisons = collect_comparisons(frame, recipe)
    for comparison in comparisons:
        if comparison.observe_candidates:
            comparison.observe_candidates(*unpack_pairs(pairs))
    arrays = array_cache.spill_arrays(
        {"pairs": pairs, "levels": compute_comparison_vectors(comparisons, pairs)}, record_set
    )
    comparison_vectors = ComparisonVectors(comparisons, arrays["pairs"], arrays["levels"])
    del pairs
    return PreparedRun(
        frame,
        comparison_vectors,
        skipped_blocks,
        np.arange(frame.row_count, dtype=np.int32),
        imported_cluster_ids,
    )


def read_label_column(record_set: RecordSet, recipe: Recipe, setting: str) -> pa.Array | None:
    """Return, by record, the column that each source names under `setting`: `groups` or `ids`."""
    column_names = [
        getattr(get_source_rules(recipe, load.source), setting) for load in record_set.loads
    ]
    if not any(column_names):
        return None
    label_arrays = [
        load.read_column(name).combine_chunks()
        if name in load.columns
        else pa.nulls(load.row_count, pa.string())
        for load, name in zip(record_set.loads, column_names, strict=True)
    ]
    return (
        EncodedArray.from_strings(pc.utf8_trim_whitespace(pa.concat_arrays(label_arrays)))
        .decode()
        .take(record_set.row_positions)
    )


def _read_imported_cluster_ids(record_set: RecordSet, recipe: Recipe) -> IntArray | None:
    labels = read_label_column(record_set, recipe, "groups")
    if labels is not None:
        # A record with a blank group label is a singleton cluster.
        has_groups_column = np.array(
            [bool(get_source_rules(recipe, source).groups) for source in record_set.sources]
        )
        codes = EncodedArray.from_strings(labels).codes
        unlabelled_indices = np.flatnonzero(
            (codes < 0) & has_groups_column[record_set.source_indices]
        )
        codes = codes.copy()
        codes[unlabelled_indices] = codes.max(initial=-1) + 1 + np.arange(len(unlabelled_indices))
        return codes
    labels = read_label_column(record_set, recipe, "ids")
    return None if labels is None else EncodedArray.from_strings(labels).codes


def serialise_prepared_run(prepared_run: PreparedRun) -> array_cache.NamedArrays:
    """Return the arrays to cache. Changing a name requires a new `CACHE_VERSION`."""
    frame, skipped_blocks = prepared_run.frame, prepared_run.skipped_blocks
    arrays: dict[str, np.ndarray | pa.Array] = {
        "pairs": prepared_run.comparison_vectors.pairs,
        "levels": prepared_run.comparison_vectors.levels,
        "rough": prepared_run.preliminary_clusters,
        "skipped keys": pa.array([blocks.key_name for blocks in skipped_blocks], pa.string()),
        "skipped counts": np.array(
            [(blocks.value_count, blocks.record_count) for blocks in skipped_blocks], np.int64
        ),
        **{f"learned {name}": array for name, array in frame.statistics.items()},
    }
    if prepared_run.imported_cluster_ids is not None:
        arrays["given"] = prepared_run.imported_cluster_ids
    for part, column in frame.columns.items():
        arrays[f"codes {part}"], arrays[f"values {part}"] = column.codes, column.values
        arrays[f"owners {part}"] = column.entity_counts
        arrays[f"filtered {part}"] = column.filtered_mask
        if column.usable_codes is not column.codes:
            arrays[f"usable {part}"] = column.usable_codes
    return arrays


def deserialise_prepared_run(
    arrays: array_cache.NamedArrays, record_set: RecordSet, recipe: Recipe
) -> PreparedRun:
    """Rebuild a prepared run from the output of `serialise_prepared_run`."""
    frame = Frame(record_set.record_count, {})
    for name, array in arrays.items():
        prefix, _, part = name.partition(" ")
        if prefix == "learned":
            frame.statistics[part] = array
        elif prefix == "codes":
            frame.columns[part] = EncodedColumn(array, arrays[f"values {part}"])
        elif prefix == "owners":
            frame.columns[part].entity_counts = array
        elif prefix == "filtered":
            frame.columns[part].filtered_mask = array
        elif prefix == "usable":
            frame.columns[part].usable_codes = array
    annotate_frame(frame, record_set, recipe)
    comparison_vectors = ComparisonVectors(
        collect_comparisons(frame, recipe), arrays["pairs"], arrays["levels"]
    )
    skipped_blocks = zip(
        arrays["skipped keys"].to_pylist(), arrays["skipped counts"].tolist(), strict=True
    )
    return PreparedRun(
        frame,
        comparison_vectors,
        [SkippedBlocks(key, *counts) for key, counts in skipped_blocks],
        arrays["rough"],
        arrays.get("given"),
    )
