"""Reads delimited text: with Arrow where the quoting is valid, else with LenientCsvParser."""

import re
from collections.abc import Collection, Iterator
from functools import cache
from itertools import islice
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from erdesk.common.formatting import format_line_numbers
from erdesk.errors import SourceError
from erdesk.sources.readers.csv_fallback import LINE_END_PATTERN, LenientCsvParser, count_lines
from erdesk.sources.readers.delimiter_detection import detect_separator, parse_separator
from erdesk.sources.readers.encoding import detect_encoding
from erdesk.sources.readers.grid import HEAD_ROW_COUNT, GridRow, ReadOptions, RowBlock
from erdesk.sources.readers.limits import MAX_ROW_CHARACTERS
from erdesk.sources.readers.signatures import validate_text_signature
from erdesk.sources.readers.text import build_encoding_notes, iter_text_chunks, normalise_encoding

CHUNK_BYTES = 2 << 20
_HEAD_BYTES = 1 << 18
_FALLBACK_BATCH_SIZE = 2_048
_SEPARATOR_HINT_PATTERN = re.compile(r'"?sep=(.)"?[,;\t]*(?=[\r\n])', re.IGNORECASE)
_CODE_FENCE_PATTERN = re.compile(r"```\w*(?=[\r\n])")
_MIN_HEAD_LINES = 20
_MAX_HEAD_CHARACTERS = 4 * _HEAD_BYTES
# Wide files get larger chunks, because each chunk has a fixed cost per column.
_COLUMNS_PER_CHUNK_MULTIPLE = 50
_MAX_CHUNK_MULTIPLE = 4
# Arrow is told to accept at most this many cells beyond the header's.
_MAX_EXTRA_COLUMNS = 20
# With fewer columns, prose resembles a row. With more, the regular expression is too large.
_MIN_EMBEDDED_ROW_COLUMNS, _MAX_EMBEDDED_ROW_COLUMNS = 3, 500


class DelimitedGrid:
    """The rows of a delimited text file. Detects whatever `options` leaves unset."""

    header: list[str] | None = None

    def __init__(self, path: Path, options: ReadOptions, expected_columns: Collection[str]) -> None:
        self._path = path
        self._encoding = normalise_encoding(options.encoding or detect_encoding(path))
        self._encoding_notes = (
            [] if options.encoding else build_encoding_notes(path, self._encoding)
        )
        self.notes = self._encoding_notes
        self._head_text, self._has_more = self._read_head_text()
        validate_text_signature(path.name, self._head_text)
        hint = _SEPARATOR_HINT_PATTERN.match(self._head_text)
        self._first_line = 2 if hint or _CODE_FENCE_PATTERN.match(self._head_text) else 1
        self._head_row_count = HEAD_ROW_COUNT + (options.header_row or 0)
        parse_head = cache(self._parse_head)
        if requested_separator := options.separator or (hint and hint[1]):
            self._separator = parse_separator(requested_separator)
        else:
            self._separator = detect_separator(
                self._head_text, parse_head, expected_columns, options.header_row
            )
        self._escaped_separator = f"\\x{ord(self._separator):02x}"
        self.head_rows = parse_head(self._separator)
        self.options = ReadOptions(encoding=self._encoding, separator=self._separator)

    def format_location(self, line: int | None = None) -> str:
        return f"{self._path.name}, line {line}," if line else self._path.name

    def _read_head_text(self) -> tuple[str, bool]:
        """Return the file's first complete lines, and whether more text follows them."""
        text = ""
        for chunk, progress in iter_text_chunks(self._path, self._encoding, _HEAD_BYTES):
            text += chunk
            is_long_enough = (
                count_lines(text) > _MIN_HEAD_LINES
                or _find_last_line_end(text) > _MAX_HEAD_CHARACTERS
            )
            if progress < 1 and is_long_enough:
                return text[: _find_last_line_end(text)], True
            self._validate_line_length(text[_find_last_line_end(text) :], count_lines(text) + 1)
        return text, False

    def _parse_head(self, separator: str) -> list[GridRow]:
        rows = LenientCsvParser(separator, self.format_location).parse_rows(
            self._head_text, 1, has_more=self._has_more
        )
        return list(islice(rows, self._first_line - 1, self._head_row_count))

    def iter_blocks(self, first_line: int, column_count: int) -> Iterator[RowBlock]:
        fallback_parser = LenientCsvParser(self._separator, self.format_location, column_count)
        embedded_row_lines = []
        for block in self._parse_chunks(fallback_parser, first_line, column_count):
            if self._has_more or '"' in self._head_text:
                embedded_row_lines += self._find_embedded_row_lines(block, column_count)
            yield block
        stray_quote_template = (
            "opens a quote that never closes on {}. It was kept as an ordinary character."
        )
        embedded_rows_template = (
            "has a quoted cell that seems to hold whole rows on {}. Check for a stray quote."
        )
        self.notes = self._encoding_notes + [
            f"{self.format_location()} {template.format(format_line_numbers(lines))}"
            for template, lines in (
                (stray_quote_template, fallback_parser.stray_quote_lines),
                (embedded_rows_template, sorted(set(embedded_row_lines))),
            )
            if lines
        ]

    def _find_embedded_row_lines(self, block: RowBlock, column_count: int) -> list[int]:
        """Return the lines of cells that contain whole rows, as two stray quotes would cause."""
        if not _MIN_EMBEDDED_ROW_COLUMNS <= column_count <= _MAX_EMBEDDED_ROW_COLUMNS:
            return []
        multiline_rows = np.flatnonzero(np.append(np.diff(block.line_numbers) > 2, True))
        cell_pattern = rf"[^{self._escaped_separator}\n]*"
        row_pattern = (
            rf"\n{cell_pattern}(?:{self._escaped_separator}{cell_pattern}){{{column_count - 1}}}\n"
        )
        matches = [
            pc.indices_nonzero(pc.match_substring_regex(multiline_cells, row_pattern)).to_numpy()
            for cells in block.columns
            if pc.any(
                pc.match_substring(multiline_cells := cells.take(multiline_rows), "\n")
            ).as_py()
        ]
        return [
            int(line) for indices in matches for line in block.line_numbers[multiline_rows[indices]]
        ]

    def _parse_chunks(
        self, fallback_parser: LenientCsvParser, first_line: int, column_count: int
    ) -> Iterator[RowBlock]:
        chunk_bytes = CHUNK_BYTES * min(
            1 + column_count // _COLUMNS_PER_CHUNK_MULTIPLE, _MAX_CHUNK_MULTIPLE
        )
        remainder, line, max_column_count = "", 1, column_count
        for chunk, progress in iter_text_chunks(self._path, self._encoding, chunk_bytes):
            text = remainder + chunk
            end = len(text) if progress == 1 else _find_last_line_end(text)
            start, line = _skip_lines(text, end, line, first_line)
            if parsed := self._parse_with_arrow(text, start, end, max_column_count, line, progress):
                block, end, line = parsed
                yield block
            else:
                has_more = progress < 1 and len(text) < MAX_ROW_CHARACTERS
                rows = fallback_parser.parse_rows(text[start:end], line, has_more=has_more)
                while batch := list(islice(rows, _FALLBACK_BATCH_SIZE)):
                    yield RowBlock.from_rows(batch, progress)
                    max_cell_count = max(len(row.cells) for row in batch)
                    max_column_count = max(
                        max_column_count, min(max_cell_count, column_count + _MAX_EXTRA_COLUMNS)
                    )
                end, line = start + fallback_parser.offset, fallback_parser.line
            remainder = text[end:]
            self._validate_line_length(remainder[_find_last_line_end(remainder) :], line)

    def _parse_with_arrow(
        self, text: str, start: int, end: int, column_count: int, line: int, progress: float
    ) -> tuple[RowBlock, int, int] | None:
        """Parse `text[start:end]`, which starts on `line`.

        Returns the block, its end offset and the next line, or None if Arrow might misread it.
        """
        has_quotes = '"' in text
        data = text[start:end].encode()
        if has_quotes and not self._has_valid_quoting(data):
            end = _find_last_unquoted_line_end(text, start, end)
            data = text[start:end].encode()
            if progress == 1 or not self._has_valid_quoting(data):
                return None
        try:
            columns = self._read_arrow_columns(data, column_count)
        except pa.ArrowInvalid:  # A row has too many cells, or there are no rows.
            return None
        if (
            has_quotes and column_count > 1 and columns[1].null_count
        ):  # Possibly a row quoted whole.
            single_cells = columns[0].filter(columns[1].is_null())
            if pc.any(pc.match_substring(single_cells, self._separator)).as_py():
                return None
        cell_counts = np.full(len(columns[0]), column_count, np.int16)
        for cells in columns:
            if cells.null_count:
                cell_counts -= cells.is_null().to_numpy(zero_copy_only=False)
        columns = [cells.fill_null("") if cells.null_count else cells for cells in columns]
        line_counts = np.ones(len(columns[0]), np.int32)
        if has_quotes and count_lines(text[start:end]) + (text[end - 1] not in "\r\n") > len(
            line_counts
        ):
            for cells in columns:
                line_counts += pc.count_substring_regex(cells, LINE_END_PATTERN.pattern).to_numpy()
        next_lines = line + np.cumsum(line_counts, dtype=np.int32)
        return (
            RowBlock(next_lines - line_counts, cell_counts, columns, progress),
            end,
            int(next_lines[-1]),
        )

    def _has_valid_quoting(self, data: bytes) -> bool:
        """Validate first, because Arrow silently drops or merges text around a misplaced quote."""
        separator = self._escaped_separator
        cell_pattern = rf'(?:"(?:[^"]|"")*"| *(?:[^" {separator}\r\n][^{separator}\r\n]*)?)'
        text_pattern = rf"\A{cell_pattern}(?:[{separator}\r\n]{cell_pattern})*\z"
        return pc.match_substring_regex(pa.scalar(data, pa.binary()), text_pattern).as_py()

    def _read_arrow_columns(self, data: bytes, column_count: int) -> list[pa.Array]:
        names = [str(index) for index in range(column_count)]
        table = csv.read_csv(
            pa.BufferReader(data),
            csv.ReadOptions(use_threads=False, block_size=len(data) + 1, column_names=names),
            csv.ParseOptions(
                delimiter=self._separator,
                newlines_in_values=True,
                ignore_empty_lines=False,
                pad_short_rows=True,
            ),
            csv.ConvertOptions(check_utf8=False, column_types=dict.fromkeys(names, pa.string())),
        )
        return [
            column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
            for column in table.columns
        ]

    def _validate_line_length(self, unfinished_line: str, line: int) -> None:
        if len(unfinished_line) > MAX_ROW_CHARACTERS:
            raise SourceError(
                f"{self.format_location(line)} is over {MAX_ROW_CHARACTERS // 10**6} million "
                "characters long, which is the limit for one row."
            )


def _find_last_line_end(text: str) -> int:
    # A final \r may be half of \r\n.
    return max(text.rfind("\n"), text.rfind("\r", 0, len(text) - 1)) + 1


def _find_last_unquoted_line_end(text: str, start: int, end: int) -> int:
    """Return the offset of the last line end that follows an even number of quotes."""
    quote_count = text.count('"', start, end)
    for _ in range(_FALLBACK_BATCH_SIZE):
        if quote_count % 2 == 0:
            break
        previous_end = max(text.rfind("\n", start, end - 1) + 1, start)
        quote_count, end = quote_count - text.count('"', previous_end, end), previous_end
    return end


def _skip_lines(text: str, end: int, line: int, first_line: int) -> tuple[int, int]:
    """Return the offset and number of `first_line`, or of the line at `end` if that comes first."""
    start = 0
    for line_end in islice(LINE_END_PATTERN.finditer(text, 0, end), max(first_line - line, 0)):
        start, line = line_end.end(), line + 1
    return (start if line >= first_line else end), line
