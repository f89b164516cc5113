"""Serialisation of a recipe as commented TOML, either in full or as a patch to existing text."""

import textwrap
import tomllib
from collections.abc import Iterator
from functools import cache
from typing import Any

from pydantic import BaseModel
from pydantic.fields import FieldInfo
lazy import tomlkit
lazy from tomlkit.items import Table

from erdesk.recipe.model import Recipe
from erdesk.recipe.validation import KeyPath, format_key_path, format_toml_string

_COMMENT_WIDTH = 100
_MAX_INLINE_LIST_LENGTH = 80

FORMAT_VERSION = 2
FILE_HEADER = f"""\
# The erdesk recipe: which field each column holds, and what makes two records the same.
# Edit it here, on the window's Recipe page or with `erdesk recipe`, then resolve again.
# Your comments are kept.

format = {FORMAT_VERSION}
"""


def render_recipe(recipe: Recipe) -> str:
    """Return `recipe` as TOML, with each setting's description as a comment."""
    return FILE_HEADER + "\n".join(_render_table((), recipe, set())) + "\n"


def patch_recipe_text(text: str, old_recipe: Recipe, new_recipe: Recipe) -> str:
    """Return `text`, the TOML of `old_recipe`, minimally edited to match `new_recipe`."""

    def patch_table(
        table: Any, old_values: dict[str, Any], new_values: dict[str, Any], new_table: Any
    ) -> None:
        for key in old_values.keys() - new_values.keys():
            table.pop(key, None)
        for key, value in new_values.items():
            if old_values.get(key) == value:
                continue
            if isinstance(value, dict) and isinstance(table.get(key), dict):
                patch_table(table[key], old_values.get(key, {}), value, new_table[key])
            elif table is document or (isinstance(table, Table) and not table.is_super_table()):
                table[key] = new_table[key]
            else:  # A [table] header cannot be nested in an inline or dotted table.
                table[key] = tomlkit.value(_format_value(value))

    document, new_text = tomlkit.parse(text), render_recipe(new_recipe)
    patch_table(
        document,
        tomllib.loads(render_recipe(old_recipe)),
        tomllib.loads(new_text),
        tomlkit.parse(new_text),
    )
    if "format" in document:  # The patch may have added keys that the older format lacks.
        document["format"] = FORMAT_VERSION
    return tomlkit.dumps(document)


def _render_table(
    key: KeyPath, table: BaseModel | dict[str, Any], written_comments: set[str]
) -> Iterator[str]:
    """Yield the lines of `table`: keys, then sub-tables. Each comment is written only once."""
    field_infos = type(table).model_fields if isinstance(table, BaseModel) else {}
    values = dict(table)
    for name, value in values.items():
        if not isinstance(value, BaseModel | dict):
            yield from _render_comment(
                field_infos.get(name), written_comments, name if value is None else None
            )
            if value is not None:
                yield f"{format_key_path((name,))} = {_format_value(value)}"
    for name, value in values.items():
        if isinstance(value, BaseModel | dict):
            comment = list(_render_comment(field_infos.get(name), written_comments, None))
            if value or comment:
                yield from ("", f"[{format_key_path((*key, name))}]", *comment)
                yield from _render_table((*key, name), value, written_comments)


def _render_comment(
    field_info: FieldInfo | None, written_comments: set[str], unset_key: str | None
) -> Iterator[str]:
    if (
        field_info is None
        or not field_info.description
        or field_info.description in written_comments
    ):
        return
    written_comments.add(field_info.description)
    yield from _wrap_comment(field_info.description)
    for example in field_info.examples or ():
        example_values = (
            example if isinstance(example, dict) else {unset_key: example} if unset_key else {}
        )
        yield from (
            f"#   {name} = {_format_value(value)}" for name, value in example_values.items()
        )


@cache
def _wrap_comment(text: str) -> tuple[str, ...]:
    return tuple(textwrap.wrap(text, _COMMENT_WIDTH, initial_indent="# ", subsequent_indent="# "))


def _format_value(value: Any) -> str:
    if isinstance(value, str):
        return format_toml_string(value)
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, BaseModel | dict):
        pairs = [(name, item) for name, item in dict(value).items() if item is not None]
        return (
            "{ "
            + ", ".join(
                f"{format_key_path((name,))} = {_format_value(item)}" for name, item in pairs
            )
            + " }"
        )
    if isinstance(value, list | tuple):
        items = [_format_value(item) for item in value]
        if sum(map(len, items)) < _MAX_INLINE_LIST_LENGTH:
            return f"[{', '.join(items)}]"
        return "[\n" + "".join(f"    {item},\n" for item in items) + "]"
    return str(value).removesuffix(".0")
