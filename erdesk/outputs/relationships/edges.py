"""Typed, directed edges between entities, both inferred and manual.

An inferred group is a star around one member, so a chain of n branches has n - 1 edges.
"""

from collections.abc import Collection, Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from erdesk.columnar.cells import concatenate_strings, repeat_string, take_or_blank
from erdesk.common.array_types import IntArray
from erdesk.common.arrays import pack_pairs
from erdesk.common.groups import factorise_rows
from erdesk.outputs.relationships import brands
from erdesk.outputs.relationships.manual_edges import ManualEdge, get_manual_edges
from erdesk.outputs.relationships.projections import (
    BRAND,
    HOUSEHOLD,
    ProjectedGroups,
    infer_group_labels,
    list_projection_names,
    project_entities,
)
from erdesk.outputs.relationships.schema import EDGE_SCHEMA
from erdesk.outputs.snapshot import OutputSnapshot
lazy from erdesk.outputs.relationships.works_at import find_colleague_links


def get_relationship_edges(snapshot: OutputSnapshot) -> pa.Table:
    """Return all edges in `EDGE_SCHEMA`. A pair's manual edges replace its inferred ones."""
    return snapshot.get_or_compute(get_relationship_edges, lambda: _build_edges(snapshot))


def find_relationship_links(
    snapshot: OutputSnapshot, types: Collection[str]
) -> list[tuple[IntArray, IntArray]]:
    """Return the entity pairs with an edge of `types`. "works_at" links colleagues."""
    table = get_relationship_edges(snapshot).filter(pc.field("type").isin(list(types)))
    links = [(table["start"].to_numpy(), table["end"].to_numpy())]
    if "works_at" in types:
        links.append(find_colleague_links(snapshot))
    return links


def _build_edges(snapshot: OutputSnapshot) -> pa.Table:
    manual_edges = pa.Table.from_pylist(
        [_build_manual_row(edge) for edge in get_manual_edges(snapshot)], EDGE_SCHEMA
    )
    inferred_edges = pa.concat_tables([EDGE_SCHEMA.empty_table(), *_iter_inferred_edges(snapshot)])
    return pa.concat_tables(
        [
            manual_edges,
            inferred_edges.filter(
                ~np.isin(_pack_endpoints(inferred_edges), _pack_endpoints(manual_edges))
            ),
        ]
    )


def _pack_endpoints(table: pa.Table) -> IntArray:
    return pack_pairs(table["start"].to_numpy(), table["end"].to_numpy())


def _build_manual_row(edge: ManualEdge) -> dict[str, object]:
    entry = edge.entry
    evidence = f"stated by {entry.reviewer}" + (f": {entry.note}" if entry.note else "")
    values = (
        edge.from_entity,
        edge.to_entity,
        edge.type,
        evidence,
        entry.id,
        str(entry.effective or ""),
    )
    return dict(zip(EDGE_SCHEMA.names, values, strict=True))


def _iter_inferred_edges(snapshot: OutputSnapshot) -> Iterator[pa.Table]:
    built_in = set(list_projection_names(snapshot)) - snapshot.recipe.outputs.projections.keys()
    if HOUSEHOLD in built_in:
        starts, ends = _build_star_links(snapshot, project_entities(snapshot, HOUSEHOLD))
        yield _build_edge_table(
            starts, ends, "same_household", "same address, and a shared surname or email"
        )
    if BRAND in built_in:
        yield from _iter_business_edges(snapshot, project_entities(snapshot, BRAND))


def _build_star_links(
    snapshot: OutputSnapshot, projected: ProjectedGroups
) -> tuple[IntArray, IntArray]:
    """Return links from each member to its group's representative.

    Only the members that were grouped by inference, and not separated by a user, are linked.
    """
    inferred_groups = ProjectedGroups(
        projected.name,
        snapshot,
        factorise_rows(projected.group_ids, infer_group_labels(snapshot, projected.name)),
    )
    representatives = inferred_groups.representatives[inferred_groups.group_ids]
    starts = np.flatnonzero(representatives != np.arange(len(representatives)))
    return starts, representatives[starts]


def _iter_business_edges(snapshot: OutputSnapshot, brand: ProjectedGroups) -> Iterator[pa.Table]:
    starts, ends = _build_star_links(snapshot, brand)
    sites, names = (
        snapshot.entities.compute_modes(snapshot.frame.get_column(part).codes[0])
        for part in ("website", "company")
    )
    is_same_site = (sites[starts] == sites[ends]) & (sites[starts] >= 0)
    site_evidence = concatenate_strings(
        "similar names on ",
        take_or_blank(snapshot.frame.get_column("website").values, sites[starts]),
    )
    name_evidence = pc.if_else(
        names[starts] == names[ends], "same name", "a name and a site in common"
    )
    edge_types = pc.if_else(
        brand.head_office_mask[ends] & ~brand.head_office_mask[starts], "branch_of", "same_brand"
    )
    yield _build_edge_table(
        starts, ends, edge_types, pc.if_else(is_same_site, site_evidence, name_evidence)
    )
    record_brands = brand.representatives[brand.group_ids][snapshot.entities.entity_indices]
    starts, ends, domains = brands.find_shared_domain_links(snapshot.frame, record_brands)
    yield _build_edge_table(
        starts, ends, "shares_domain", concatenate_strings("different names on ", domains)
    )


def _build_edge_table(starts: IntArray, ends: IntArray, *texts: pa.Array | str) -> pa.Table:
    """Return an edge table. `texts` are the type and the evidence, as arrays or constants."""
    columns = (
        repeat_string(text, len(starts)) if isinstance(text, str) else text
        for text in (*texts, "", "")
    )
    return pa.table([starts, ends, *columns], schema=EDGE_SCHEMA)
