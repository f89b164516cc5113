"""Notes on date columns whose order of day and month is assumed."""

import shlex
from collections.abc import Collection, Iterator, Mapping

import pyarrow as pa

from erdesk.fields.parsers.date import collect_order_evidence
from erdesk.recipe.column_mapping import ArrowColumnReader
from erdesk.recipe.date_orders import link_sources, list_date_columns, list_date_fields
from erdesk.recipe.model import Recipe

_ORDER_LABELS = {"dmy": "day first", "mdy": "month first", "ymd": "year first"}


def describe_assumed_orders(
    recipe: Recipe, samples: Mapping[str, pa.Table], reported_sources: Collection[str]
) -> Iterator[str]:
    """Yield a note for each date column of `reported_sources` whose order is ambiguous."""
    tables = [
        (ArrowColumnReader(sample), recipe.get_source_rules(name))
        for name, sample in samples.items()
    ]
    for (source, sample), dates in zip(samples.items(), link_sources(tables), strict=True):
        if source not in reported_sources:
            continue
        columns = list_date_columns(
            recipe.get_source_rules(source), list_date_fields(recipe.fields)
        )
        for column in (name for name in sample.column_names if name in columns):
            example = collect_order_evidence(sample[column]).ambiguous_example
            if example and not (order := dates.infer_order(sample[column])).is_settled:
                yield (
                    f"The order of day and month is ambiguous in “{column}” of “{source}”, so "
                    f"{example} is read {_ORDER_LABELS[order.assumed]}. Set the source's "
                    f"date_order in the recipe: erdesk recipe source {shlex.quote(source)} "
                    "-w DIR --date-order dmy (or mdy)."
                )
