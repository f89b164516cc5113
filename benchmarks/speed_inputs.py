"""Input generation and scoring for `speed.py`, which calls these in a subprocess."""

from pathlib import Path

from generate import generate_dataset

from erdesk.storage.duckdb_pool import open_memory_cursor

_CSV_OPTIONS = "header = true, all_varchar = true"
_FLATTEN_SQL = f"""
    select id, first_name, last_name, email, phone, address1 as street, city, zip, birthday as dob
    from read_csv($1, {_CSV_OPTIONS})
    union all
    select id, GivenName, Surname, EmailAddress, ContactNo, Street, Town, PostalCode,
        strftime(try_strptime(DOB, '%m/%d/%Y'), '%Y-%m-%d')
    from read_csv($2, {_CSV_OPTIONS})
    order by id limit $3
"""
_PAIR_COUNT_SQL = (
    "(select sum(n * (n - 1) / 2) from (select count(*) as n from joined group by {}))"
)
_F1_SQL = f"""
    with joined as (
        select entity, entity_id from read_csv($1, {_CSV_OPTIONS}) as known
        join read_csv($2, {_CSV_OPTIONS}) on known.id = record_key)
    select 2 * {_PAIR_COUNT_SQL.format("entity, entity_id")}
        / ({_PAIR_COUNT_SQL.format("entity")} + {_PAIR_COUNT_SQL.format("entity_id")})
"""


def generate_sources(
    preset: str, record_count: int, directory: Path, skew: str | None = None
) -> list[Path]:
    return generate_dataset(preset, record_count, directory, skew=skew)


def generate_flat_people(record_count: int, directory: Path) -> list[Path]:
    """Write one nine-column file from the two sources with separate name columns."""
    fernway_path, _, lumen_path = generate_dataset("people", record_count * 8 // 5, directory)
    with open_memory_cursor() as connection:
        rows = connection.sql(
            _FLATTEN_SQL, params=[str(fernway_path), str(lumen_path), record_count]
        )
        rows.write_csv(str(directory / "records.csv"))
    return [directory / "records.csv"]


def split_last_rows(path: Path, row_count: int) -> Path:
    """Move the last `row_count` rows of `path` to a new file, and return its path."""
    header, *lines = path.read_bytes().splitlines(keepends=True)
    path.write_bytes(b"".join([header, *lines[:-row_count]]))
    (tail_path := path.with_stem("added")).write_bytes(b"".join([header, *lines[-row_count:]]))
    return tail_path


def compute_f1(ground_truth_path: Path, lookup_path: Path) -> float:
    with open_memory_cursor() as connection:
        return float(
            connection.execute(_F1_SQL, [str(ground_truth_path), str(lookup_path)]).fetchall()[0][0]
        )
