"""The table within a grid: named columns, and data rows with their line numbers."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import replace
from itertools import zip_longest

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from erdesk.common.array_types import BoolArray
from erdesk.common.formatting import format_count, format_line_numbers, format_quoted_list
from erdesk.errors import SourceError
from erdesk.job import Job
from erdesk.sources.readers import header_detection
from erdesk.sources.readers.error_values import ErrorValues
from erdesk.sources.readers.footer_detection import MAX_FOOTER_ROWS, count_footer_rows
from erdesk.sources.readers.grid import Grid, GridRow, NoTableError, RowBlock
from erdesk.sources.readers.headerless import find_first_record, is_column_name, is_record
from erdesk.sources.readers.limits import (
    MAX_CELL_BYTES,
    make_cell_size_error,
    validate_column_count,
)


class _NewColumnsError(Exception):
    """A later row has cells outside the columns that the first rows use."""


class TableReader:
    """A table in `grid`. The constructor reads only the first rows; `stream_blocks` reads all.

    `header_row` is the header's line, 0 for no header, or None to detect it.
    """

    def __init__(
        self, grid: Grid, header_row: int | None, expected_columns: Collection[str]
    ) -> None:
        self._grid = grid
        self.format_location = grid.format_location
        rows = list(filter(header_detection.is_filled, grid.head_rows))
        self._header, self._first_line = self._find_header(rows, header_row, expected_columns)
        self.options = replace(grid.options, header_row=self._header.line)
        leading_lines = (row.line for row in rows if row.line < self._first_line)
        self._title_lines = [line for line in leading_lines if line != self._header.line]
        self._head_rows = [row for row in rows if row.line >= self._first_line]
        self._header_width = len(self._header.cells) or len(self._head_rows[0].cells)
        self.expected_cell_count = header_detection.infer_cell_count(self._header, self._head_rows)
        self._has_uncertain_header = (
            header_row is None
            and len(names := header_detection.get_non_empty_cells(self._header)) == 1
            and not (grid.header or self.has_known_header or is_column_name(names[0]))
        )
        self.keeps_all_rows = False
        """If set, blank rows, repeated headers and a footer are read as data rows."""
        self.unloaded_sheets: tuple[str, ...] = ()
        self.source_name: str | None = None
        """The default source name, for one of several files in an archive."""
        head_columns = zip_longest(
            self._header.cells, *(row.cells for row in self._head_rows), fillvalue=""
        )
        used_indices = (index for index, cells in enumerate(head_columns) if "".join(cells).strip())
        self._column_indices = sorted({*used_indices, *range(len(grid.header or ()))})
        self._skipped_lines: dict[str, list[int]] = {}
        self._overflow_lines: list[int] = []
        self._error_values = ErrorValues()

    def _find_header(
        self, rows: list[GridRow], line: int | None, expected_columns: Collection[str]
    ) -> tuple[GridRow, int]:
        """Return the header (with line 0 if no row holds it) and the first record's line."""
        if self._grid.header:
            return GridRow(0, self._grid.header), 1
        if not rows:
            raise NoTableError(f"{self.format_location()} is empty: it has no rows.")
        if line == 0:
            return GridRow(0, []), rows[0].line
        if line is None:
            index = header_detection.find_first_table_row(rows, expected_columns)
            if is_record(rows[index], rows[index + 1 :], expected_columns):
                return GridRow(0, []), rows[find_first_record(rows, index)].line
            line = rows[index].line
        header = next((row for row in rows if row.line == line), None)
        if not header:
            raise SourceError(
                f"{self.format_location(line)} holds no header. Choose another header row."
            )
        later_rows = [row for row in rows if row.line > line]
        last_header_row = (
            later_rows[0] if later_rows and header_detection.is_underline(later_rows[0]) else header
        )
        return header_detection.add_row_name_header(
            header, later_rows
        ), last_header_row.line + last_header_row.line_count

    @property
    def columns(self) -> tuple[str, ...]:
        return header_detection.build_column_names(self._header.cells, self._column_indices)

    @property
    def has_header(self) -> bool:
        return bool(self._header.cells)

    @property
    def stores_header(self) -> bool:
        """Whether the format names its columns, so that there is no header row to choose."""
        return bool(self._grid.header)

    @property
    def has_known_header(self) -> bool:
        return header_detection.count_header_cells(self._header) > 0

    def find_column(self, name: str) -> str | None:
        return header_detection.find_column(self.columns, name)

    @property
    def has_rows(self) -> bool:
        return bool(self._head_rows)

    def get_head_cells(self, column: str) -> pa.Array:
        """Return the cells of `column` in the first rows, without reading the file again."""
        index = self._column_indices[self.columns.index(column)]
        return pa.array(
            ["".join(row.cells[index : index + 1]) for row in self._head_rows], pa.string()
        )

    def read_first_rows(self, min_row_count: int, job: Job) -> RowBlock:
        """Return at least `min_row_count` rows, or all rows if there are fewer."""

        def collect_rows(blocks: Iterator[RowBlock]) -> RowBlock:
            rows = self._select_columns(RowBlock.from_rows([], 0))
            while len(rows) < min_row_count and (block := next(blocks, None)):
                rows = _concatenate_blocks(rows, block)
            return rows

        return self.stream_blocks(collect_rows, job)

    def to_arrow(self, blocks: list[RowBlock]) -> pa.Table:
        return pa.table(
            {
                name: pa.chunked_array([block.columns[index] for block in blocks], pa.string())
                for index, name in enumerate(self.columns)
            }
        )

    def stream_blocks[T](self, consume: Callable[[Iterator[RowBlock]], T], job: Job) -> T:
        """Return `consume(blocks)`. It is called a second time if later rows add columns."""
        try:
            return consume(self._iter_blocks(job))
        except _NewColumnsError:
            return consume(self._iter_blocks(job))

    def _iter_blocks(self, job: Job) -> Iterator[RowBlock]:
        """Yield the data rows. One block is buffered, so that a footer can be dropped from it."""
        self._skipped_lines, self._overflow_lines, self._error_values = {}, [], ErrorValues()
        initial_column_count, pending_block = len(self._column_indices), None
        for raw_block in self._grid.iter_blocks(self._first_line, self._header_width):
            job.raise_if_cancelled()
            block = self._drop_blank_and_header_rows(self._error_values.clear_cells(raw_block))
            self._scan_block(block)
            if len(self._column_indices) > initial_column_count or not len(block):
                continue
            if pending_block and len(block) > MAX_FOOTER_ROWS:
                yield pending_block
                pending_block = None
            pending_block = (
                _concatenate_blocks(pending_block, self._select_columns(block))
                if pending_block
                else self._select_columns(block)
            )
        if len(self._column_indices) > initial_column_count:
            raise _NewColumnsError
        if pending_block:
            yield self._drop_footer(pending_block)

    def _drop_blank_and_header_rows(self, block: RowBlock) -> RowBlock:
        if self.keeps_all_rows:
            return block
        block = block.filter(~_mark_equal_rows(block, []))
        if self._header.line and len(header_detection.get_non_empty_cells(self._header)) > 1:
            header_mask = _mark_equal_rows(block, self._header.cells)
            self._record_skipped_lines(
                "repeats the header on", block.line_numbers[header_mask].tolist()
            )
            block = block.filter(~header_mask)
        return block

    def _scan_block(self, block: RowBlock) -> None:
        """Record the new columns and overlong rows of `block`, and enforce the size limits."""
        header_width = len(self._header.cells)
        overflow_mask = np.zeros(len(block), np.bool_)
        column_indices = set(self._column_indices)
        for index, cells in enumerate(block.columns):
            if cells.nbytes > MAX_CELL_BYTES:
                sizes = pc.binary_length(cells).to_numpy()
                if sizes.max() > MAX_CELL_BYTES:
                    raise make_cell_size_error(
                        self.format_location(int(block.line_numbers[sizes.argmax()]))
                    )
            if index not in column_indices or index >= header_width > 0:
                non_empty_mask = ~_mark_equal_cells(cells, "")
                column_indices |= {index} if non_empty_mask.any() else set()
                overflow_mask |= non_empty_mask & (index >= header_width > 0)
        self._column_indices = sorted(column_indices)
        self._overflow_lines += block.line_numbers[overflow_mask].tolist()
        validate_column_count(len(column_indices), self.format_location())

    def _select_columns(self, block: RowBlock) -> RowBlock:
        return replace(block, columns=[block.get_column(index) for index in self._column_indices])

    def _drop_footer(self, block: RowBlock) -> RowBlock:
        if self._grid.header or self.keeps_all_rows:
            return block
        last_rows = block.to_rows(max(len(block) - MAX_FOOTER_ROWS - 1, 0))
        footer_count = count_footer_rows(last_rows, len(self._column_indices))
        keep_mask = np.arange(len(block)) < len(block) - footer_count
        self._record_skipped_lines(
            "ends with totals or closing words on", block.line_numbers[~keep_mask].tolist()
        )
        return block.filter(keep_mask)

    def _record_skipped_lines(self, reason: str, lines: list[int]) -> None:
        if lines:
            self._skipped_lines[reason] = sorted({*self._skipped_lines.get(reason, ()), *lines})

    def list_unknown_ranges(self) -> tuple[tuple[str, int, int], ...]:
        """Return (column, first line, last line) of the failed formulas read so far."""
        return self._error_values.list_unknown_ranges(self._get_names_by_index())

    def _get_names_by_index(self) -> dict[int, str]:
        return dict(zip(self._column_indices, self.columns, strict=True))

    def build_notes(self) -> list[str]:
        """Return notes for the user on the rows read so far."""
        location, notes = self.format_location(), list(self._grid.notes)
        if self._title_lines:
            notes.append(
                f"{location} has a title or notes on {format_line_numbers(self._title_lines)}: "
                "left out."
            )
        if not self.has_header:
            notes.append(f"{location} has no header row, so its columns are numbered.")
        elif self._has_uncertain_header:
            notes.append(
                f"{self.format_location(self._header.line)} was taken for the header. If it is a "
                "record, set the header row to none (--header-row 0)."
            )
        for reason, lines in self._skipped_lines.items():
            notes.append(f"{location} {reason} {format_line_numbers(lines)}: left out.")
        if overflow_lines := self._overflow_lines:
            indexed_names = self._get_names_by_index().items()
            extra_columns = [
                column for index, column in indexed_names if index >= len(self._header.cells)
            ]
            notes.append(
                f"{location} has {format_count(len(overflow_lines), 'row')} with more cells than "
                f"the header ({format_line_numbers(overflow_lines)}). The extra cells are kept in "
                f"{format_quoted_list(extra_columns, 3)}; check those rows for an unquoted "
                "separator."
            )
        return notes + self._error_values.list_notes(location, self._get_names_by_index())


def _mark_equal_cells(cells: pa.Array, text: str) -> BoolArray:
    trimmed = pc.utf8_trim_whitespace(cells)
    if text:
        trimmed = pc.utf8_ltrim(trimmed, "\ufeff")
    return pc.equal(trimmed, text.strip()).to_numpy(zero_copy_only=False)


def _mark_equal_rows(block: RowBlock, cells: list[str]) -> BoolArray:
    """Mark the rows that equal `cells`. Each column is compared only for the remaining rows."""
    row_indices = np.arange(len(block))
    for index in range(max(len(block.columns), len(cells))):
        if not len(row_indices):
            break
        column = block.get_column(index)
        column = column if len(row_indices) == len(block) else column.take(row_indices)
        row_indices = row_indices[
            _mark_equal_cells(column, cells[index] if index < len(cells) else "")
        ]
    equal_mask = np.zeros(len(block), np.bool_)
    equal_mask[row_indices] = True
    return equal_mask


def _concatenate_blocks(first: RowBlock, second: RowBlock) -> RowBlock:
    columns = [pa.concat_arrays(pair) for pair in zip(first.columns, second.columns, strict=True)]
    cell_counts = np.concatenate([first.cell_counts, second.cell_counts])
    return RowBlock(
        np.concatenate([first.line_numbers, second.line_numbers]),
        cell_counts,
        columns,
        second.progress,
    )
