"""Export of the ledger's verdicts as labelled record pairs."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from erdesk.ledger import Constraints, Ledger
from erdesk.ledger.entry_tables import build_text_table
from erdesk.storage.duckdb_pool import open_memory_cursor
lazy from erdesk.sources import RecordSet

_PAIR_BATCH_SIZE = 100_000
_PAIRS_SQL = """
    with pairs as (
        select a.source as source_a, a.key as key_a, b.source as source_b, b.key as key_b,
            a.part = b.part as same, max(seq) as seq
        from verdict_records a join verdict_records b using (seq)
        where (a.source, a.key, a.ref) < (b.source, b.key, b.ref)
        group by a.ref, b.ref, source_a, key_a, source_b, key_b, same)
    select source_a, key_a, source_b, key_b, if(same, 'same', 'different') as verdict,
        same::int as match, decision, reviewer, time
    from pairs join signatures using (seq) order by all
"""


def iter_pair_tables(ledger: Ledger, record_set: RecordSet) -> Iterator[pa.Table]:
    """Yield each pair that a live verdict labels same or different, once, with current keys."""
    constraints = ledger.get_live_constraints()
    binding = constraints.filter(
        (constraints.kind != Constraints.INSUFFICIENT)
        & (record_set.find_indices(constraints.ref) >= 0)
    )
    record_indices, seqs = record_set.find_indices(binding.ref), np.unique(binding.seq)
    verdict_records = {
        "seq": binding.seq,
        "ref": binding.ref,
        "part": binding.part,
        "source": pa.array(record_set.sources, pa.string()).take(
            record_set.source_indices[record_indices]
        ),
        "key": record_set.read_stored_column("key").take(record_set.row_positions[record_indices]),
    }
    signatures = build_text_table(
        ledger.read_signatures(seqs.tolist()), ("decision", "reviewer", "time")
    )
    with open_memory_cursor() as connection:
        connection.register("verdict_records", pa.table(verdict_records))
        connection.register("signatures", signatures.append_column("seq", pa.array(seqs)))
        reader = connection.sql(_PAIRS_SQL).to_arrow_reader(_PAIR_BATCH_SIZE)
        yield reader.schema.empty_table()
        yield from (pa.Table.from_batches([batch]) for batch in reader)
