"""The pack file format: JSON Lines of a header, cases, and appended verdicts and reversals.

A pack contains no file paths and no code.
"""

import os
from codecs import BOM_UTF8
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from datetime import date
from functools import cache
from pathlib import Path
from typing import Annotated, Literal, NotRequired, TypedDict, cast

from pydantic import AwareDatetime, Discriminator, Field, Tag, TypeAdapter, ValidationError
from pydantic_core import from_json, to_json

from erdesk.errors import DecisionError, ExportError
from erdesk.review.pack.validation import validate_pack_case, validate_pack_verdict
from erdesk.review.views import CaseParts, CaseView, ValueChoice, Verdict, VerdictKind
from erdesk.storage.atomic_write import write_atomically

PACK_SUFFIX = ".erpack"
FORMAT_VERSION = 2
MAX_PACK_BYTES = 128 * 2**20
MAX_LINE_BYTES = 16 * 2**20
_HEADER_PROBE_BYTES = 32
_MAX_LOCATION_LENGTH = 80
_MAX_MESSAGE_LENGTH = 160
_HEADER_KEY = "erdesk_pack"

EntryId = Annotated[str, Field(pattern="^D[0-9A-Z]{12}$")]


@dataclass(frozen=True)
class PackCase:
    """A case, with the digest of each record by ref, for detecting later changes."""

    view: Annotated[CaseView, Field(alias="view")]
    digests: Annotated[dict[int, int], Field(alias="digests")]
    line: Annotated[Literal["case"], Field(alias="line")] = "case"


class _VerdictJson(TypedDict):
    """The JSON schema of a `Verdict`. `id` must stay first: `_is_truncated_line` relies on it."""

    id: EntryId
    case_id: str
    verdict: VerdictKind
    parts: CaseParts
    reviewer: str
    time: AwareDatetime
    note: NotRequired[str]
    relationship: NotRequired[str | None]
    effective: NotRequired[date | None]
    surviving_id: NotRequired[str | None]
    replaces: NotRequired[tuple[EntryId, ...]]
    bulk: NotRequired[bool]
    choices: NotRequired[tuple[tuple[str, int, int | None], ...]]
    line: Literal["answer"]


@dataclass(frozen=True)
class PackReversal:
    """Undoes or restores the verdict `id`."""

    id: Annotated[EntryId, Field(alias="id")]
    line: Annotated[Literal["undo", "redo"], Field(alias="line")]


PackLine = PackCase | Verdict | PackReversal


@dataclass
class PackContents:
    """The state of a pack after its lines have been applied in order."""

    cases: dict[str, PackCase] = field(default_factory=dict)
    verdicts: dict[str, Verdict] = field(default_factory=dict)
    undone_ids: set[str] = field(default_factory=set)
    line_numbers: dict[str, int] = field(default_factory=dict)  # By verdict id.

    def add_line(self, line: PackLine, line_number: int = 0) -> None:
        if isinstance(line, PackCase):
            self.cases[line.view.case_id] = line
        elif isinstance(line, Verdict):
            self.verdicts[line.id], self.line_numbers[line.id] = line, line_number
        elif line.line == "undo":
            self.undone_ids.add(line.id)
        else:
            self.undone_ids.discard(line.id)

    def validate_line(self, line: PackLine) -> None:
        """Raise DecisionError if `line` is inconsistent with the lines added so far."""
        if isinstance(line, PackCase):
            validate_pack_case(line.view, is_duplicate=line.view.case_id in self.cases)
        elif isinstance(line, Verdict):
            if line.case_id not in self.cases:
                raise DecisionError("The pack has no such case.")
            if line.id in self.verdicts:
                raise DecisionError("This answer is in the pack twice.")
            validate_pack_verdict(self.cases[line.case_id].view, line)
        elif line.id not in self.verdicts:
            raise DecisionError("The pack has no such answer.")

    def get_live_verdicts(self) -> dict[str, Verdict]:
        """Return the latest verdict that is neither undone nor replaced, by case id."""
        verdicts = [
            verdict for verdict in self.verdicts.values() if verdict.id not in self.undone_ids
        ]
        replaced_ids = {verdict_id for verdict in verdicts for verdict_id in verdict.replaced_ids}
        return {verdict.case_id: verdict for verdict in verdicts if verdict.id not in replaced_ids}


def is_pack(path: Path) -> bool:
    """Return whether `path` has the pack suffix or, in case it was renamed, a pack header."""
    if path.suffix.lower() == PACK_SUFFIX or not path.is_file():
        return path.suffix.lower() == PACK_SUFFIX
    with path.open("rb") as file:
        prefix = file.read(_HEADER_PROBE_BYTES).removeprefix(BOM_UTF8)
    return prefix.startswith(f'{{"{_HEADER_KEY}"'.encode())


def write_pack(path: Path, cases: Iterable[PackCase]) -> None:
    """Write a new pack of `cases`. Raise ExportError if it would exceed the size limits."""
    # Half of MAX_PACK_BYTES is reserved for verdicts.
    with write_atomically(path) as temporary_path, temporary_path.open("wb") as file:
        file.write(to_json({_HEADER_KEY: FORMAT_VERSION}) + b"\n")
        for case in cases:
            line_bytes = file.write(_serialise_line(case) + b"\n")
            if line_bytes > MAX_LINE_BYTES or file.tell() > MAX_PACK_BYTES // 2:
                raise ExportError("These cases are too much for one pack. Choose fewer.")


def append_pack_line(path: Path, *lines: PackLine) -> None:
    """Append `lines` durably.

    Each begins with a newline, in case a crash truncated the previous one.
    """
    try:
        with path.open("rb+") as file:
            file.seek(0, os.SEEK_END)
            file.write(b"".join(b"\n" + _serialise_line(line) for line in lines))
            file.flush()
            os.fsync(file.fileno())
    except OSError as error:
        raise DecisionError(
            f"The answer cannot be saved in {path} ({error.strerror}). "
            "Copy the pack to a folder of your own, and open it there."
        ) from error


def read_pack(path: Path) -> PackContents:
    """Parse and validate the pack at `path`. Raise DecisionError naming the first invalid line."""
    contents, lines = PackContents(), _iter_lines(path)
    _validate_header(path, next(lines, (0, b""))[1])
    for line_number, text in lines:
        try:
            line = _parse_line(text)
            contents.validate_line(line)
        except ValidationError as error:
            if _is_truncated_line(text, error):
                continue
            raise _make_line_error(path, line_number, _format_validation_error(error)) from None
        except DecisionError as error:
            raise _make_line_error(path, line_number, str(error)) from None
        contents.add_line(line, line_number)
    return contents


def _serialise_line(line: PackLine) -> bytes:
    if isinstance(line, PackCase):  # A third faster than through the union.
        return _get_case_adapter().dump_json(line, by_alias=True)
    if not isinstance(line, Verdict):
        return _get_line_adapter().dump_json(line, by_alias=True)
    return _get_line_adapter().dump_json(
        _VerdictJson(
            id=line.id,
            case_id=line.case_id,
            verdict=cast(VerdictKind, line.kind),
            parts=tuple(map(tuple, line.parts)),
            reviewer=line.reviewer,
            time=line.time,
            note=line.note,
            relationship=line.relationship,
            effective=line.effective,
            surviving_id=line.surviving_id,
            replaces=line.replaced_ids,
            bulk=line.bulk,
            choices=tuple((choice.column, choice.ref, choice.index) for choice in line.choices),
            line="answer",
        )
    )


def _parse_line(text: bytes) -> PackLine:
    line = _get_line_adapter().validate_json(text, strict=True)
    if isinstance(line, PackCase | PackReversal):
        return line
    return Verdict(
        id=line["id"],
        case_id=line["case_id"],
        kind=line["verdict"],
        parts=line["parts"],
        reviewer=line["reviewer"],
        time=line["time"],
        note=line.get("note", ""),
        relationship=line.get("relationship"),
        effective=line.get("effective"),
        surviving_id=line.get("surviving_id"),
        replaced_ids=line.get("replaces", ()),
        bulk=line.get("bulk", False),
        choices=tuple(ValueChoice(*choice) for choice in line.get("choices", ())),
    )


@cache
def _get_case_adapter() -> TypeAdapter[PackCase]:
    return TypeAdapter(PackCase)


@cache
def _get_line_adapter() -> TypeAdapter[PackCase | _VerdictJson | PackReversal]:
    tagged_line = (
        Annotated[PackCase, Tag("case")]
        | Annotated[_VerdictJson, Tag("answer")]
        | Annotated[PackReversal, Tag("undo")]
        | Annotated[PackReversal, Tag("redo")]
    )
    discriminator = Discriminator(
        _get_tag,
        custom_error_type="invalid_line",
        custom_error_message="The key “line” must be case, answer, undo or redo",
    )
    return TypeAdapter(Annotated[tagged_line, discriminator])


def _get_tag(line: object) -> str | None:
    """Return the "line" key of a parsed JSON object, or of a line that is being serialised."""
    if isinstance(line, PackCase | PackReversal):
        return line.line
    return str(line.get("line")) if isinstance(line, dict) else None


def _iter_lines(path: Path) -> Iterator[tuple[int, bytes]]:
    if not path.is_file():
        raise DecisionError(f"There is no file at {path}.")
    if path.stat().st_size > MAX_PACK_BYTES:
        raise DecisionError(
            f"{path} is over {MAX_PACK_BYTES >> 20} MB, the most for a review pack."
        )
    with path.open("rb") as file:
        for line_number, text in enumerate(iter(lambda: file.readline(MAX_LINE_BYTES + 1), b""), 1):
            if len(text) > MAX_LINE_BYTES:
                raise _make_line_error(
                    path, line_number, f"The line is over {MAX_LINE_BYTES >> 20} MB."
                )
            if text := text.strip():
                yield line_number, text


def _validate_header(path: Path, text: bytes) -> None:
    try:
        is_newer = from_json(text.removeprefix(BOM_UTF8))[_HEADER_KEY] > FORMAT_VERSION
    except ValueError, LookupError, TypeError:
        raise DecisionError(f"{path} is not a review pack.") from None
    if is_newer:
        raise DecisionError(f"{path} was made by a newer erdesk. Upgrade erdesk to open it.")


def _is_truncated_line(text: bytes, error: ValidationError) -> bool:
    """Return whether `text` is an appended line that a crash truncated before it was saved."""
    prefix = b'{"id":"D'
    return "EOF while parsing" in error.errors()[0]["msg"] and prefix.startswith(
        text[: len(prefix)]
    )


def _format_validation_error(error: ValidationError) -> str:
    first_error = error.errors()[0]
    location = ".".join(map(str, first_error["loc"]))[:_MAX_LOCATION_LENGTH]
    return f"{location or 'It is damaged'}: {first_error['msg'][:_MAX_MESSAGE_LENGTH]}."


def _make_line_error(path: Path, line_number: int, message: str) -> DecisionError:
    return DecisionError(f"{path}, line {line_number}: {message} Ask for the pack again.")
