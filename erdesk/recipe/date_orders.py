"""Inference of the day and month order of a source's dates."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import pyarrow as pa
import pyarrow.compute as pc

from erdesk.columnar import strings
from erdesk.fields.parsers.date import OrderEvidence, collect_order_evidence
from erdesk.fields.parsers.region import count_country_regions, count_phone_regions
from erdesk.fields.registry import FIELDS
from erdesk.fields.types.date import DATE_PATTERN
from erdesk.fields.vocabulary import load_word_list
from erdesk.recipe.column_mapping import ColumnReader
from erdesk.recipe.formulas.parser import Formula
from erdesk.recipe.model import SourceRules

DEFAULT_ORDER = "mdy"
_MAX_PHONES_PARSED = 200
# Below 1, so that a few foreign customers do not make a source's order uncertain.
_MIN_REGION_AGREEMENT = 0.8
_SEPARATED_DATE_PATTERN = r"^\s*\d\d?[-/.]\d\d?[-/.](\d\d|\d{4})(\s|T|$)"
_TRUNK_PREFIX_PATTERN = r"^\W*0[1-9](\D*\d){7,9}\D*$"

type Cells = pa.Array | pa.ChunkedArray


@dataclass(frozen=True)
class InferredOrder:
    """The order `assumed` for a column. Unless `is_settled`, 03/04/2025 may have the other one."""

    assumed: str
    is_settled: bool


class SourceDates:
    """Date order evidence in one table. Weaker evidence is read only when it is needed."""

    def __init__(
        self,
        table: ColumnReader,
        rules: SourceRules,
        get_sources: Callable[[], Iterable[SourceDates]] = tuple,
    ) -> None:
        self._table, self._rules, self._get_sources = table, rules, get_sources

    def infer_order(self, cells: Cells) -> InferredOrder:
        """Return the date order of `cells`, which must be an entire column of the table."""
        if self._rules.date_order != "auto":
            return InferredOrder(self._rules.date_order, True)
        return self._choose_order(collect_order_evidence(cells))

    def resolve_rules(self, columns: Iterable[str]) -> SourceRules:
        """Return the rules, with `date_order` set if `columns` are ambiguous by themselves."""
        if self._rules.date_order != "auto":
            return self._rules
        evidence = [collect_order_evidence(cells) for cells in self._read_columns(columns)]
        orders = {
            self._choose_order(column_evidence).assumed
            for column_evidence in evidence
            if column_evidence.ambiguous_example
        }
        if len(orders) != 1 or any(column_evidence.proofs["ymd"] for column_evidence in evidence):
            return self._rules
        return self._rules.model_copy(update={"date_order": orders.pop()})

    def _choose_order(self, evidence: OrderEvidence) -> InferredOrder:
        if evidence.proofs:
            return InferredOrder(evidence.likeliest_order, len(evidence.proofs) == 1)
        if not evidence.ambiguous_example:
            return InferredOrder(DEFAULT_ORDER, True)
        if self.proofs:
            return InferredOrder(_find_majority(self.proofs), len(self.proofs) == 1)
        local_orders = ["dmy"] * evidence.is_dotted + self._regional_orders
        external_orders = [
            order for source in self._get_sources() if source is not self for order in source.proofs
        ]
        if local_orders:
            return InferredOrder(
                local_orders[0],
                set(local_orders + external_orders) == {local_orders[0]}
                and self._has_uniform_regions,
            )
        # Another source may come from another system, so it can suggest an order but not settle it.
        hints = Counter(["dmy"] * self._has_trunk_prefixes + external_orders)
        return InferredOrder(_find_majority(hints), False)

    def _read_columns(self, names: Iterable[str]) -> list[pa.Array]:
        existing_names = (name for name in dict.fromkeys(names) if name in self._table.columns)
        return [self._table.read_column(name).combine_chunks() for name in existing_names]

    def _read_field(self, field: str) -> pa.Array:
        columns = self._read_columns(self._rules.columns.get(field, ()))
        return pa.concat_arrays([strings.to_string_array([]), *columns])

    @cached_property
    def proofs(self) -> Counter[str]:
        """The day and month orders that the table's date columns prove, mapped or not."""
        if self._rules.date_order != "auto":
            return Counter({self._rules.date_order} - {"ymd"})
        proofs: Counter[str] = Counter()
        for name in self._table.columns:
            cells = self._table.read_column(name).combine_chunks()
            dates = cells.filter(strings.match_regex(cells, _SEPARATED_DATE_PATTERN))
            is_date_column = len(dates) > strings.match_regex(cells, r"\d").sum() / 2
            if is_date_column:
                column_proofs = collect_order_evidence(dates).proofs
                proofs += Counter() if column_proofs["ymd"] else column_proofs
        return proofs

    @cached_property
    def _phone_sample(self) -> pa.Array:
        """A sample of the distinct phones that does not depend on row order."""
        phones = pc.unique(self._read_field("phone").drop_null())
        return phones.take(strings.hash_in_batches(phones).argsort()[:_MAX_PHONES_PARSED])

    @cached_property
    def _regional_votes(self) -> list[Counter[str]]:
        """Votes by `phone_region`, the country column and the phones, where each has any."""
        regions = (
            Counter(filter(None, [self._rules.phone_region])),
            count_country_regions(self._read_field("country")),
            count_phone_regions(self._phone_sample),
        )
        return [votes for votes in map(_count_orders, regions) if votes["dmy"] or votes["mdy"]]

    @property
    def _regional_orders(self) -> list[str]:
        return [_find_majority(votes) for votes in self._regional_votes]

    @property
    def _has_uniform_regions(self) -> bool:
        return all(
            votes[_find_majority(votes)] >= _MIN_REGION_AGREEMENT * votes.total()
            for votes in self._regional_votes
        )

    @property
    def _has_trunk_prefixes(self) -> bool:
        """Whether at least half of the phones start with 0, which rules out North America."""
        prefixed_count = strings.match_regex(self._phone_sample, _TRUNK_PREFIX_PATTERN).sum()
        return bool(prefixed_count >= len(self._phone_sample) / 2 > 0)


def _count_orders(regions: Counter[str]) -> Counter[str]:
    votes: Counter[str] = Counter()
    for region, count in regions.items():
        if region.lower() in load_word_list("regions", "mixed_order"):
            votes["mixed"] += count
        else:
            is_month_first = region.lower() in load_word_list("regions", "month_first")
            votes["mdy" if is_month_first else "dmy"] += count
    return votes


def _find_majority(votes: Counter[str]) -> str:
    return max((DEFAULT_ORDER, "dmy"), key=votes.__getitem__)


def link_sources(tables: Sequence[tuple[ColumnReader, SourceRules]]) -> list[SourceDates]:
    """Return a `SourceDates` for each of `tables`, able to use the others' evidence."""
    sources = [SourceDates(table, rules, lambda: sources) for table, rules in tables]
    return sources


def list_date_columns(rules: SourceRules, fields: Iterable[str]) -> list[str]:
    """Return the columns that are mapped to `fields` or read by their formulas."""
    columns: list[str] = []
    for field in fields:
        columns += rules.columns.get(field, ())
        columns += Formula(rules.derive[field]).columns if field in rules.derive else ()
    return columns


def is_date_field(field: str | None, custom_type: str | None) -> bool:
    return FIELDS[field].pattern == DATE_PATTERN if field in FIELDS else custom_type == "date"


def list_date_fields(custom_types: dict[str, str]) -> list[str]:
    fields = (*FIELDS, *custom_types)
    return [field for field in fields if is_date_field(field, custom_types.get(field))]
