"""Reading of recipe.toml, and writing that preserves the user's comments and layout."""

import logging
import re
import shutil
import threading
import tomllib
from collections.abc import Callable, Iterable
from functools import lru_cache
from os import PathLike
from pathlib import Path
from typing import Any

lazy import chardet

from erdesk.errors import RecipeError
from erdesk.recipe.column_mapping import (
    SourceColumnReader,
    collect_source_columns,
    validate_columns,
)
from erdesk.recipe.migration import migrate_custom_fields
from erdesk.recipe.model import Recipe
from erdesk.recipe.toml_writer import FORMAT_VERSION, patch_recipe_text, render_recipe
from erdesk.recipe.validation import MAX_QUOTED_LENGTH
from erdesk.storage.atomic_write import write_text_atomically
lazy from erdesk.storage.copy_log import log_copy
lazy from erdesk.storage.publishing import find_unused_path, publish_file
lazy from erdesk.storage.store import is_workspace

__all__ = ["RecipeFile", "decode_recipe_text", "parse_recipe", "read_recipe", "render_recipe"]

logger = logging.getLogger(__name__)

RESTORE_HINT = "An earlier run's recipe can be restored: see Runs, or `erdesk runs`."
MAX_RECIPE_BYTES = 8_000_000
_MAX_QUOTED_LINE_LENGTH = 120
# TOML is UTF-8, but Notepad offers these too.
_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "cp1252")
# Comments and valid strings are matched first, so that curly quotes inside them stay as they are.
_QUOTE_PATTERN = re.compile(
    r"""#.*|"{3}[\s\S]*?(?:"{3}|\Z)|'{3}[\s\S]*?(?:'{3}|\Z)"""
    r"""|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+'|(?P<space>\xa0)"""
    r"""|[“”„"](?P<double>[^“”"\n]{0,500}+)[“”"]|[‘’](?P<single>[^‘’'\n]{0,500}+)[‘’']"""
    r"""|["'].*"""
)


def parse_recipe(text: str, name: str = "recipe.toml") -> Recipe:
    """Return the recipe in the TOML `text`. Error messages are prefixed with the file `name`."""
    try:
        values = _parse_toml(_normalise_quotes(text))
        _validate_format_version(values.pop("format", FORMAT_VERSION))
        migrate_custom_fields(values)
        return Recipe.from_values(values)
    except RecipeError as error:
        raise RecipeError(f"{name}: {error}") from None


def read_recipe(path: Path) -> Recipe:
    """Return the recipe in the file at `path`, in any of `_ENCODINGS`."""
    return parse_recipe(_read_text(path), path.name)


class RecipeFile:
    """A workspace's recipe.toml. Every call re-reads it, because the user may edit it."""

    def __init__(
        self, path: Path, loads: Callable[[], Iterable[SourceColumnReader]] = tuple
    ) -> None:
        self.path = path
        self._get_loads = loads
        self._write_lock = threading.RLock()
        self._cached_recipe: tuple[str, Recipe] | None = None

    def read(self) -> Recipe | None:
        """Return the recipe, or None if the file does not exist."""
        if not self.path.exists():
            return None
        text, cached = _read_text(self.path), self._cached_recipe
        if cached is None or cached[0] != text:
            cached = self._cached_recipe = text, parse_recipe(text, self.path.name)
        return cached[1]

    def read_required(self) -> Recipe:
        """Return the recipe. Raise RecipeError if the file does not exist."""
        if recipe := self.read():
            return recipe
        if self.get_source_columns():
            raise RecipeError(f"{self.path} is missing. {RESTORE_HINT}")
        raise RecipeError("This workspace has no recipe yet. Load a file first.")

    def get_source_columns(self) -> dict[str, list[str]]:
        """Return the column names of each loaded source."""
        return collect_source_columns(self._get_loads())

    def read_validated(self) -> Recipe:
        """Return the recipe. Raise RecipeError if it references a column that is not loaded."""
        validate_columns(recipe := self.read_required(), self.get_source_columns())
        return recipe

    def read_or_set_aside(self) -> Recipe | None:
        """Return the recipe. If the file is invalid, copy it to a backup and return None."""
        try:
            return self.read()
        except RecipeError:
            backup_path = self.path.with_suffix(".unreadable.toml")
            if backup_path.exists():
                backup_path = find_unused_path(backup_path, "kept")
            shutil.copy(self.path, backup_path)
            logger.warning("Kept the unreadable %s as %s.", self.path.name, backup_path)
            return None

    def write(self, recipe: Recipe) -> None:
        """Save `recipe`, changing only the keys that differ. An invalid file is backed up first."""
        with self._write_lock:
            previous_recipe = self.read_or_set_aside()
            if previous_recipe is None:
                write_text_atomically(self.path, render_recipe(recipe))
            elif previous_recipe != recipe:
                text = patch_recipe_text(
                    _normalise_quotes(_read_text(self.path)), previous_recipe, recipe
                )
                if parse_recipe(text) != recipe:
                    raise RecipeError(f"{self.path.name} is laid out unusually. Edit it by hand.")
                write_text_atomically(self.path, text)

    def update(self, change: Callable[[Recipe], Recipe]) -> Recipe:
        """Apply `change`, such as a function of `recipe.edits`, and return the saved recipe."""
        with self._write_lock:
            recipe = change(previous_recipe := self.read_required())
            validate_columns(recipe, self.get_source_columns(), previous_recipe)
            self.write(recipe)
            return recipe

    def save_as(self, path: str | PathLike[str]) -> None:
        """Copy the recipe file, with its comments, to `path`."""
        self.read_required()
        path = Path(path).expanduser()
        if path.exists() and path.suffix.lower() != ".toml":
            raise RecipeError(f"{path} is not a recipe, and would be lost. Choose a .toml name.")
        if not path.parent.is_dir():
            raise RecipeError(f"There is no folder {path.parent} to save the recipe in.")
        with publish_file(path) as staged_path:
            staged_path.write_text(_read_text(self.path), "utf-8", newline="\n")
        if is_workspace(self.path.parent):
            log_copy(self.path.parent, "file", path)


def _read_text(path: Path) -> str:
    if not path.is_file():
        raise RecipeError(f"There is no recipe file at {path}.")
    if path.stat().st_size > MAX_RECIPE_BYTES:
        raise RecipeError(
            f"{path.name} is over {MAX_RECIPE_BYTES // 10**6} MB: too large for a recipe."
        )
    try:
        return decode_recipe_text(path.read_bytes())
    except UnicodeError:
        raise RecipeError(f"{path.name} is not readable text. Save it as UTF-8.") from None


@lru_cache(maxsize=2)
def decode_recipe_text(data: bytes) -> str:
    if data.isascii() and b"\0" not in data:  # Importing chardet would delay every command.
        return data.decode().replace("\r\n", "\n")
    detection = chardet.detect(data, max_bytes=MAX_RECIPE_BYTES, include_encodings=_ENCODINGS)
    return data.decode(detection["encoding"] or "utf-8").replace("\r\n", "\n")


def _normalise_quotes(text: str) -> str:
    """Replace the curly quotes and non-breaking spaces that word processors insert."""

    def replace_match(match: re.Match[str]) -> str:
        if match["double"] is not None:
            return f'"{match["double"]}"'
        if match["single"] is not None:
            return f"'{match['single']}'"
        return " " if match["space"] else match[0]

    return _QUOTE_PATTERN.sub(replace_match, text.removeprefix("\ufeff"))


def _parse_toml(text: str) -> dict[str, Any]:
    try:
        return tomllib.loads(text)
    except RecursionError:
        raise RecipeError("brackets are nested too deeply.") from None
    except ValueError as error:
        location = re.search(r" \(at line (\d+), column \d+\)", str(error))
        if not location:
            raise RecipeError(f"{error}. Is a quote or a bracket left open?") from None
        line = text.split("\n")[int(location[1]) - 1].strip()[:_MAX_QUOTED_LINE_LENGTH]
        problem = str(error).replace(location[0], "")
        hint = " Text goes in quotes." if problem == "Invalid value" else ""
        raise RecipeError(f"line {location[1]}, {line!r}: {problem}.{hint}") from None


def _validate_format_version(version: object) -> None:
    if not isinstance(version, int) or version < 1:
        raise RecipeError(
            f"format: this must be {FORMAT_VERSION}, not {version!r:.{MAX_QUOTED_LENGTH}}."
        )
    if version > FORMAT_VERSION:
        raise RecipeError("format: this recipe is from a newer erdesk. Upgrade erdesk to use it.")
