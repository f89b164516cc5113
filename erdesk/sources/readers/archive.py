"""Unpacks .gz files and the entries of .zip files into a private temporary directory."""

import gzip
import lzma
import re
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO
lazy from compression import zstd

from erdesk.errors import SourceError
from erdesk.job import Job
from erdesk.sources.readers.limits import MAX_ARCHIVE_ENTRIES, MAX_UNCOMPRESSED_BYTES
from erdesk.storage.temporary import TemporaryArea

GZIP_SIGNATURE = b"\x1f\x8b"
# A database's latest changes are in these files, which must be beside it.
_DATABASE_LOG_SUFFIXES = "-wal", "-journal", ".wal"
_CHUNK_BYTES = 1 << 20
_ENCRYPTED_FLAG = 1
_MAX_REASON_LENGTH = 120
_SYSTEM_ENTRY_PATTERN = re.compile(r"(^|/)(__MACOSX/|\.[^/.]|~\$|Thumbs\.db$|desktop\.ini$)")
_WORKBOOK_ENTRIES = frozenset({"[Content_Types].xml", "mimetype", "xl/workbook.xml"})
_DOCUMENT_NAMES_BY_ENTRY = {
    "word/document.xml": "a Word document",
    "ppt/presentation.xml": "a PowerPoint presentation",
    "Index/Document.iwa": "an Apple Numbers or Pages document",
}


class UnpackedPath(Path):
    """A temporary file, whose `name` tells the user where it came from.

    It refers to its `Unpacker`, so the file exists for as long as a reader holds the path.
    """

    label = ""
    unpacker: Unpacker | None = None

    @property
    def name(self) -> str:
        return self.label or super().name


class Unpacker:
    """Unpacks from the archive at `path`, up to `MAX_UNCOMPRESSED_BYTES` in total."""

    def __init__(self, path: Path, job: Job, workspace_directory: Path | None) -> None:
        self.path, self._job = path, job
        self._byte_count = self._file_count = 0
        with _translate_errors(path.name):
            self._area = TemporaryArea(workspace_directory)

    def unpack_gzip(self) -> UnpackedPath:
        with _translate_errors(self.path.name), gzip.open(self.path) as stream:
            return self._write_file(stream, self.path.name)

    def unpack_entries(self, entries: list[str]) -> list[UnpackedPath]:
        """Return a file for each of the ZIP archive's `entries`. A .gz entry is unpacked too."""
        paths = []
        with _translate_errors(self.path.name), zipfile.ZipFile(self.path) as archive:
            names = set(archive.namelist())
            for entry in entries:
                paths.append(path := self._unpack_entry(archive, entry))
                for suffix in _DATABASE_LOG_SUFFIXES:
                    if entry + suffix in names:
                        self._unpack_entry(archive, entry + suffix).rename(f"{path}{suffix}")
        return paths

    def _unpack_entry(self, archive: zipfile.ZipFile, entry: str) -> UnpackedPath:
        label = f"{self.path.name} [{entry}]"
        if archive.getinfo(entry).flag_bits & _ENCRYPTED_FLAG:
            raise SourceError(f"{label} is protected by a password. Unpack it first.")
        with _translate_errors(label), archive.open(entry) as stream:
            is_gzip = entry.lower().endswith(".gz")
            return self._write_file(gzip.GzipFile(fileobj=stream) if is_gzip else stream, label)

    def _write_file(self, stream: IO[bytes] | gzip.GzipFile, label: str) -> UnpackedPath:
        # An entry's own name is never used as a path, and its stated size is never trusted.
        self._file_count += 1
        path = UnpackedPath(self._area.path, str(self._file_count))
        path.label, path.unpacker = label, self
        with path.open("wb") as file:
            while chunk := stream.read(_CHUNK_BYTES):
                self._job.raise_if_cancelled()
                self._byte_count += len(chunk)
                if self._byte_count > MAX_UNCOMPRESSED_BYTES:
                    raise SourceError(
                        f"{self.path.name} unpacks to over {MAX_UNCOMPRESSED_BYTES // 10**9} GB, "
                        "which is the limit for an archive. Unpack it first."
                    )
                file.write(chunk)
        return path


def is_database_log(entry: str) -> bool:
    """Return True for a file that is read with its database, or that only indexes such a file."""
    return entry.endswith((*_DATABASE_LOG_SUFFIXES, "-shm"))


def list_zip_entries(path: Path) -> list[str] | None:
    """Return the sorted files in the ZIP archive at `path`, or None if it is a workbook."""
    if path.suffix.lower() != ".zip" and not zipfile.is_zipfile(path):
        return None
    with _translate_errors(path.name), zipfile.ZipFile(path) as archive:
        names = [entry.filename for entry in archive.infolist() if not entry.is_dir()]
    for entry, description in _DOCUMENT_NAMES_BY_ENTRY.items():
        if entry in names:
            raise SourceError(f"{path.name} is {description}. Save the table as CSV.")
    if not _WORKBOOK_ENTRIES.isdisjoint(names):
        return None
    if len(names) > MAX_ARCHIVE_ENTRIES:
        raise SourceError(f"{path.name} holds over {MAX_ARCHIVE_ENTRIES:,} files, the limit.")
    if len(set(names)) < len(names):
        name = next(name for name, count in Counter(names).items() if count > 1)
        raise SourceError(f"{path.name} holds two files named “{name}”. Unpack it first.")
    return sorted(name for name in names if not _SYSTEM_ENTRY_PATTERN.search(name))


@contextmanager
def _translate_errors(location: str) -> Iterator[None]:
    try:
        yield
    except NotImplementedError as error:
        raise SourceError(
            f"{location} uses a compression method that is not read. Unpack it first."
        ) from error
    except (
        zipfile.BadZipFile,
        zlib.error,
        lzma.LZMAError,
        zstd.ZstdError,
        EOFError,
        OSError,
        ValueError,
    ) as error:
        reason = (str(error) or "it ends too early")[:_MAX_REASON_LENGTH]
        raise SourceError(f"{location} could not be unpacked: {reason}.") from error
