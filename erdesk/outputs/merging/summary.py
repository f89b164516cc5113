"""The counts of a source's merge plan, and the notes that report them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from erdesk.common.formatting import format_count, format_list, format_quoted_list
from erdesk.outputs.merging.groups import MergeGroups
from erdesk.outputs.merging.updates import SourceUpdates
from erdesk.recipe.merge_settings import MergeSettings


@dataclass(frozen=True)
class MergeSummary:
    """The plan for `source`. Without a `key_column`, only its deduplicated file is exported."""

    source: str
    key_column: str | None
    columns: tuple[str, ...]
    settings: MergeSettings
    has_dates: bool
    """Whether a column dates the rows. Otherwise the fullest is the "newest" and the "oldest"."""
    record_count: int
    group_count: int
    merged_away_count: int
    open_group_count: int
    """Groups of duplicates that are left out because of an open case."""
    unusable_record_count: int
    """Duplicates that are left out for a blank or repeated key, or for surplus cells."""

    @property
    def is_rule_inapplicable(self) -> bool:
        return self.settings.survivor in ("newest", "oldest") and not self.has_dates

    def describe_rule(self) -> str:
        rule, column = self.settings.survivor, self.settings.column
        if self.is_rule_inapplicable:
            return "fullest"
        return f"{rule} {column}" if column else rule


def build_merge_summary(merge_groups: MergeGroups) -> MergeSummary:
    table, rules = merge_groups.table, merge_groups.table.rules
    return MergeSummary(
        table.source,
        table.key_column,
        tuple(table.columns),
        merge_groups.settings,
        "updated_at" in {*rules.columns, *rules.derive} or bool(merge_groups.layout.created_column),
        table.row_count,
        merge_groups.groups.group_count,
        len(merge_groups.rows) - merge_groups.groups.group_count,
        merge_groups.open_group_count,
        merge_groups.unusable_row_count,
    )


def iter_omission_notes(summaries: Sequence[MergeSummary]) -> Iterator[str]:
    """Yield a sentence for each reason why duplicates are left out of the plan."""
    yield from _format_counts(
        "Left unmerged because of an open case: {}.",
        {summary.source: summary.open_group_count for summary in summaries},
        "group",
    )
    yield from _format_counts(
        "Left unmerged because of a blank or repeated key, or too many cells: {}.",
        {summary.source: summary.unusable_record_count for summary in summaries},
        "record",
    )


def iter_missing_key_notes(summaries: Sequence[MergeSummary]) -> Iterator[str]:
    if names := [summary.source for summary in summaries if not summary.key_column]:
        yield (
            f"{format_quoted_list(names)} {'has' if len(names) == 1 else 'have'} no key column, "
            "so no merge plan and no updates. Load the file again and choose its ID column "
            "(--key), or use the deduplicated file."
        )


def iter_update_notes(updates: Mapping[str, SourceUpdates]) -> Iterator[str]:
    """Yield a sentence for each effect of `updates`, by source, that a steward should check."""
    yield from _format_counts(
        "Given an opt-out that is recorded elsewhere: {}.",
        {source: updates[source].refusal_counts.written for source in updates},
        "record",
    )
    yield from _format_counts(
        "Still opted in, with no column in which to write an opt-out from elsewhere: {}. "
        "Contact people only from the audience file.",
        {source: updates[source].refusal_counts.unwritable for source in updates},
        "record",
    )
    yield from _format_counts(
        "Not kept on a surviving record, and listed by the export “discarded”: {}.",
        {source: updates[source].discarded_contact_count for source in updates},
        "email or phone",
        "emails or phones",
    )


def _format_counts(
    template: str, counts: Mapping[str, int], noun: str, plural: str = ""
) -> Iterator[str]:
    """Yield `template` filled with the non-zero `counts` by source, unless there is none."""
    phrases = [
        f"{format_count(count, noun, plural)} in “{source}”"
        for source, count in counts.items()
        if count
    ]
    if phrases:
        yield template.format(format_list(phrases, len(phrases)))
