"""`erdesk recipe`: show and edit the recipe."""

import argparse
from collections.abc import Callable, Iterator
from pathlib import Path

from erdesk.cli.context import Subparsers, add_command, open_workspace
from erdesk.cli.output import print_json, print_notes, print_table, show_progress
from erdesk.errors import RecipeError
lazy from erdesk.common.formatting import format_invalid_choice
lazy from erdesk.fields.presets import get_preset
lazy from erdesk.recipe import edits
lazy from erdesk.recipe.formulas.functions import FUNCTIONS, OPERATORS
lazy from erdesk.recipe.model import Recipe

type RecipeEdit = Callable[[Recipe, argparse.Namespace], Recipe]

_BOOLEAN_ACTION = argparse.BooleanOptionalAction
_KIND_HELP = "create a custom field of this type: text, category, code, number, date or list"
_ROLE_HELP = "identifying, descriptive, context or ignored"
_SAVED_MESSAGE = "The recipe is saved. Run erdesk resolve to apply it."
_VALUE_ACTION_SUMMARIES = {
    "block": "never use these values for matching",
    "allow": "always use these values for matching, however common they are",
    "forget": "remove values from the blocked and allowed lists",
}


def add_commands(commands: Subparsers) -> None:
    summary = "show or change the column mapping and the matching rules"
    recipe = commands.add_parser("recipe", help=summary, description=summary)
    actions = recipe.add_subparsers(title="actions", metavar="ACTION", required=True)
    add_command(
        actions, "show", _run_show, "check the recipe, and print it as tables", supports_json=True
    )
    _add_source_actions(actions)
    _add_matching_actions(actions)
    parser = add_command(
        actions, "guess", _run_guess, "detect the mapping again, optionally for another preset"
    )
    parser.add_argument("sources", nargs="*", metavar="SOURCE", help="all, if none is named")
    parser.add_argument("--preset", help="people, businesses, creators or listings")
    parser = add_command(actions, "save", _run_save, "copy the recipe, for use with --recipe")
    parser.add_argument("file", type=Path, metavar="FILE", help="the TOML file to write")
    add_command(
        actions,
        "functions",
        _run_functions,
        "list the functions and operators of formulas",
        needs_workspace=False,
    )


def _add_edit_action(
    actions: Subparsers, name: str, edit: RecipeEdit, summary: str, *positional_names: str
) -> argparse.ArgumentParser:
    """Add the action `name`, which applies `edit` to the recipe and saves the result."""

    def run_edit(args: argparse.Namespace) -> None:
        with open_workspace(args) as workspace:
            old_recipe = workspace.recipe.read_required()
            new_recipe = workspace.recipe.update(lambda recipe: edit(recipe, args))
        print(
            "The recipe already has this setting." if new_recipe == old_recipe else _SAVED_MESSAGE
        )

    parser = add_command(actions, name, run_edit, summary)
    for argument in positional_names:
        parser.add_argument(argument, metavar=argument.upper())
    return parser


def _add_source_actions(actions: Subparsers) -> None:
    parser = _add_edit_action(
        actions, "map", _apply_map, "map a column to a field", "source", "column", "field"
    )
    parser.add_argument("--kind", help=_KIND_HELP)
    parser.add_argument("--role", help=_ROLE_HELP)
    _add_edit_action(
        actions,
        "unmap",
        _apply_unmap,
        "unmap a column: it is exported, but not compared",
        "source",
        "column",
    )
    parser = _add_edit_action(
        actions, "derive", _apply_derive, "calculate a field with a formula", "source", "field"
    )
    formula_group = parser.add_mutually_exclusive_group(required=True)
    formula_group.add_argument(
        "formula", nargs="?", metavar="FORMULA", help="such as 'left([zip], 5)'"
    )
    formula_group.add_argument("--remove", action="store_true", help="remove the formula")
    parser.add_argument("--kind", help=_KIND_HELP)
    parser = _add_edit_action(
        actions, "source", _apply_source_settings, "change how a source is read", "source"
    )
    parser.add_argument(
        "--duplicate-free", action=_BOOLEAN_ACTION, help="the source has no duplicates"
    )
    parser.add_argument("--role", choices=("list", "master", "none"), help="its role in a match")
    parser.add_argument("--date-order", metavar="ORDER", help="auto, dmy, mdy or ymd")
    parser.add_argument("--phone-region", metavar="COUNTRY", help="such as GB; '' for none")
    parser.add_argument(
        "--groups",
        metavar="COLUMN",
        help="a column of duplicate groups from another tool; '' for none",
    )
    parser.add_argument("--ids", metavar="COLUMN", help="master ids; '' for none")


def _add_matching_actions(actions: Subparsers) -> None:
    parser = _add_edit_action(
        actions,
        "caution",
        _apply_caution,
        "shift the match threshold, from -6 (loose) to 12 (strict)",
    )
    parser.add_argument("caution", type=float, metavar="NUMBER")
    _add_edit_action(
        actions,
        "entity-level",
        _apply_entity_level,
        "say what one business is: site or organisation",
        "level",
    )
    parser = _add_edit_action(
        actions, "field", _apply_field_settings, "set a field's role, weight and rules", "field"
    )
    parser.add_argument("--role", help=_ROLE_HELP)
    parser.add_argument(
        "--must-agree", action=_BOOLEAN_ACTION, help="records that differ never merge"
    )
    parser.add_argument("--proves", action=_BOOLEAN_ACTION, help="agreement is enough to merge")
    parser.add_argument("--ignore", action=_BOOLEAN_ACTION, help="export it, but never compare it")
    parser.add_argument("--weight", type=float, help="a multiplier for its match weight")
    parser.add_argument("--kind", help=_KIND_HELP)
    parser.add_argument("--remove", action="store_true", help="remove a custom field")
    for name, summary in _VALUE_ACTION_SUMMARIES.items():
        parser = _add_edit_action(actions, name, _apply_value_rule, summary, "field")
        parser.add_argument("values", nargs="+", metavar="VALUE")
        parser.set_defaults(value_action=name)
    parser = _add_edit_action(
        actions, "guard", _apply_guard, "switch a safety rule on or off", "guard"
    )
    parser.add_argument("state", choices=("on", "off"))


def _apply_map(recipe: Recipe, args: argparse.Namespace) -> Recipe:
    recipe = edits.map_column(recipe, args.source, args.column, args.field, args.kind)
    return edits.set_field_role(recipe, args.field, args.role) if args.role else recipe


def _apply_unmap(recipe: Recipe, args: argparse.Namespace) -> Recipe:
    new_recipe = edits.map_column(recipe, args.source, args.column, None)
    if new_recipe == recipe:
        mapped_columns = recipe.get_mapped_columns(args.source)
        raise RecipeError(
            format_invalid_choice(args.column, mapped_columns, f"a mapped column of {args.source}")
        )
    return new_recipe


def _apply_derive(recipe: Recipe, args: argparse.Namespace) -> Recipe:
    return edits.derive_field(recipe, args.source, args.field, args.formula, args.kind)


def _apply_source_settings(recipe: Recipe, args: argparse.Namespace) -> Recipe:
    names = "duplicate_free", "date_order", "phone_region", "groups", "ids"
    settings = {name: value for name in names if (value := getattr(args, name)) is not None}
    if args.role:
        settings["role"] = None if args.role == "none" else args.role
    return edits.set_source(recipe, args.source, **settings)


def _apply_caution(recipe: Recipe, args: argparse.Namespace) -> Recipe:
    return edits.set_caution(recipe, args.caution)


def _apply_entity_level(recipe: Recipe, args: argparse.Namespace) -> Recipe:
    return edits.set_entity_level(recipe, args.level)


def _apply_field_settings(recipe: Recipe, args: argparse.Namespace) -> Recipe:
    if args.remove:
        return edits.remove_field(recipe, args.field)
    if (args.ignore or args.role == "ignored") and (args.must_agree or args.proves):
        raise RecipeError("An ignored field can neither prove a match nor have to agree.")
    if args.kind:
        recipe = edits.add_field(recipe, args.field, args.kind)
    if args.role:
        recipe = edits.set_field_role(recipe, args.field, args.role)
    for role in edits.ROLES:
        if (enabled := getattr(args, role)) is not None:
            recipe = edits.set_role(recipe, args.field, role, enabled)
    return recipe if args.weight is None else edits.set_weight(recipe, args.field, args.weight)


def _apply_value_rule(recipe: Recipe, args: argparse.Namespace) -> Recipe:
    edits_by_action = {
        "block": edits.block_value,
        "allow": edits.allow_value,
        "forget": edits.forget_value,
    }
    edit = edits_by_action[args.value_action]
    for value in args.values:
        recipe = edit(recipe, args.field, value)
    return recipe


def _apply_guard(recipe: Recipe, args: argparse.Namespace) -> Recipe:
    return edits.set_guard(recipe, args.guard, args.state == "on")


def _run_guess(args: argparse.Namespace) -> None:
    with open_workspace(args) as workspace, show_progress() as job:
        unmapped_recipe = edits.clear_mapping(workspace.recipe.read_required(), args.sources)
        print_notes(workspace.load(recipe=unmapped_recipe, preset=args.preset, job=job).notes)
    print(_SAVED_MESSAGE)


def _run_save(args: argparse.Namespace) -> None:
    with open_workspace(args) as workspace:
        workspace.recipe.save_as(args.file)
    print(f"Saved {args.file}. Use it with: erdesk resolve FILE... --recipe {args.file}")


def _run_functions(args: argparse.Namespace) -> None:
    print_table(
        ("Function", "Gives"),
        ((function.usage, function.description) for function in FUNCTIONS.values()),
    )
    print(f"Operators: {' '.join(OPERATORS)}. A column goes in [brackets], and text in quotes.")


def _run_show(args: argparse.Namespace) -> None:
    with open_workspace(args) as workspace:
        recipe = workspace.recipe.read_validated()
        columns = workspace.recipe.get_source_columns()
    if args.json:
        print_json(recipe)
        return
    level = f" Entity level: {recipe.matching.entity_level}." if recipe.has_entity_level else ""
    print(f"Preset: {recipe.preset}. Caution: {recipe.matching.caution:g}.{level}\n")
    for source, rules in recipe.sources.items():
        rows = [
            (name, rules.get_column_field(name), recipe.get_column_role(source, name))
            for name in columns.get(source, ())
        ]
        rows += [
            (f"= {formula}", field, recipe.get_role(field))
            for field, formula in rules.derive.items()
        ]
        settings = rules.model_dump(exclude_defaults=True, exclude={"columns", "derive"})
        notes = [f"{key} = {value}".replace("= True", "= true") for key, value in settings.items()]
        print(
            ", ".join([f"Source {source}", *notes, *([] if source in columns else ["not loaded"])])
        )
        print_table(("Column", "Field", "Role"), rows)
    print_table(
        ("Field", "Type", "Rules", "Weight", "Blocked", "Allowed"), _iter_field_rows(recipe)
    )
    guards = get_preset(recipe.preset, recipe.matching.entity_level).guards
    guard_rows = (
        (guard.name, guard.name not in recipe.matching.guards_off, guard.label) for guard in guards
    )
    print_table(("Safety rule", "On", "Applies to"), guard_rows)


def _iter_field_rows(recipe: Recipe) -> Iterator[tuple[str, ...]]:
    matching = recipe.matching
    for field in recipe.get_compared_fields():
        roles = (role.replace("_", " ") for role in edits.ROLES if field in getattr(matching, role))
        value_lists = (
            ", ".join(values_by_field.get(field, ()))
            for values_by_field in (matching.block, matching.allow)
        )
        weight = f"{matching.weights.get(field, 1):g}"
        yield field, recipe.fields.get(field, ""), ", ".join(roles), weight, *value_lists
