"""`erdesk entities`, `entity`, `override`, `relate`, `rules` and `projections`."""

import argparse

from erdesk.cli.context import (
    Subparsers,
    add_command,
    open_workspace,
    open_workspace_for_decisions,
    print_recorded,
)
from erdesk.cli.options import (
    add_effective_option,
    add_note_option,
    add_paging_options,
    add_reviewer_option,
    add_verdict_options,
)
from erdesk.cli.output import print_json, print_table
from erdesk.cli.serialisation import to_dict
from erdesk.errors import ErdeskError
lazy from erdesk.outputs.entities.detail import ValueOrigin
lazy from erdesk.outputs.entities.filters import EntityFilter
lazy from erdesk.outputs.entities.listing import MAX_SEARCH_RECORDS


def add_commands(commands: Subparsers) -> None:
    parser = add_command(
        commands, "entities", _run_entities, "list entities, or their groups", supports_json=True
    )
    parser.add_argument(
        "--search", metavar="WORDS", help="only entities with a record that contains WORDS"
    )
    parser.add_argument(
        "--by", default="", metavar="PROJECTION", help="list groups, such as household or brand"
    )
    parser.add_argument("--group", metavar="ID", help="the members of this group")
    parser.add_argument(
        "--sort",
        choices=("size", "file"),
        default="size",
        help="largest first (the default), or in file order",
    )
    parser.add_argument("--source", default="", help="only those with a record from this source")
    parser.add_argument(
        "--type", default="", choices=("person", "organisation"), help="only entities of this type"
    )
    add_paging_options(parser)

    parser = add_command(commands, "merge", _run_merge, "merge entities into one")
    parser.add_argument("ids", nargs="+", metavar="ID", help="two or more entity ids")
    parser.add_argument(
        "--keep-id", metavar="ID", help="the id that survives; by default the oldest"
    )
    add_note_option(parser)
    add_verdict_options(parser)

    parser = add_command(
        commands,
        "entity",
        _run_entity,
        "show a cleaned record, and the source of each value",
        supports_json=True,
    )
    parser.add_argument("id", help="an entity id")

    parser = add_command(commands, "override", _run_override, "set a cleaned value by hand")
    parser.add_argument("id", help="an entity id")
    parser.add_argument("column", help="a column of the cleaned record")
    exclusive_group = parser.add_mutually_exclusive_group(required=True)
    exclusive_group.add_argument("--value", help="the value, which may be empty")
    exclusive_group.add_argument("--clear", action="store_true", help="remove the override")
    _add_entry_options(parser)

    parser = add_command(commands, "relate", _run_relate, "state how two entities are connected")
    parser.add_argument("from_id", metavar="FROM", help="an entity id")
    parser.add_argument("type", metavar="TYPE", help="such as branch_of, or not_related")
    parser.add_argument("to_id", metavar="TO", help="an entity id")
    _add_entry_options(parser)

    parser = add_command(
        commands,
        "rules",
        _run_rules,
        "list or set the survivorship rule of each column",
        supports_json=True,
    )
    parser.add_argument(
        "rules", nargs="*", metavar="COLUMN=RULE", help="a blank rule restores the default"
    )
    parser.add_argument("--trust", nargs="*", metavar="SOURCE", help="the most trusted first")

    parser = add_command(
        commands,
        "projections",
        _run_projections,
        "list or add groupings of entities, such as households",
        supports_json=True,
    )
    parser.add_argument("name", nargs="?", help="the projection to add or remove")
    exclusive_group = parser.add_mutually_exclusive_group()
    exclusive_group.add_argument("--column", default="", help="group by this cleaned value")
    exclusive_group.add_argument(
        "--relationship",
        action="append",
        default=[],
        metavar="TYPE",
        help="group entities that have this relationship; may be repeated",
    )
    exclusive_group.add_argument("--remove", action="store_true", help="delete the projection")


def _add_entry_options(parser: argparse.ArgumentParser) -> None:
    add_note_option(parser)
    add_effective_option(parser)
    add_reviewer_option(parser)


def _run_entities(args: argparse.Namespace) -> None:
    with open_workspace(args) as workspace:
        entities, refs = workspace.outputs.entities, None
        if args.search:
            refs = [hit.ref for hit in workspace.review.search(args.search, MAX_SEARCH_RECORDS)]
        listing = (
            entities.list_group_members(args.group)
            if args.group
            else entities.listing(args.by, refs, args.sort, EntityFilter(args.source, args.type))
        )
        rows = [row.cells for row in listing.page(args.offset, args.limit)]
    if args.json:
        print_json({"total": listing.total, "columns": listing.headers, "rows": rows})
    else:
        print_table(listing.headers, rows)
        print(listing.description)


def _run_merge(args: argparse.Namespace) -> None:
    with open_workspace_for_decisions(args) as workspace:
        batch = workspace.decisions.merge_entities(
            args.ids, surviving_id=args.keep_id, note=args.note, supersede=args.supersede
        )
    print_recorded(batch, "the merge")


def _run_entity(args: argparse.Namespace) -> None:
    with open_workspace(args) as workspace:
        entity = workspace.outputs.entities.entity(args.id)
        relationships = workspace.outputs.entities.list_relationships(args.id)
    if args.json:
        print_json(to_dict(entity) | {"relationships": relationships})
        return
    values = (
        (
            value.column,
            value.value,
            value.rule,
            ", ".join(map(_format_origin, value.origins)),
            _format_discarded_values(value.lost),
        )
        for value in entity.values
        if value.value or value.lost
    )
    print_table(
        ("Column", "Value", "Rule", "From", "Other values"),
        values,
        f"{entity.title} ({entity.entity_id})",
    )
    members = ((member.source, member.key, member.line) for member in entity.members)
    print_table(("Source", "Key", "Line"), members, f"Records: {entity.record_count:,}")
    if relationships:
        rows = (
            (edge.description, edge.other_title, edge.other_id, edge.evidence)
            for edge in relationships
        )
        print_table(("It", "Entity", "Id", "Evidence"), rows, "Relationships")


def _format_origin(origin: ValueOrigin) -> str:
    return f"{origin.source} {origin.key}".strip()


def _format_discarded_values(origins: tuple[ValueOrigin, ...]) -> str:
    return "; ".join(f"{origin.value} ({_format_origin(origin)})" for origin in origins)


def _run_override(args: argparse.Namespace) -> None:
    with open_workspace(args) as workspace:
        entities = workspace.outputs.entities
        if args.clear:
            batch = entities.clear_override(args.id, args.column)
        else:
            batch = entities.override(args.id, args.column, args.value, args.note, args.effective)
    print_recorded(batch)


def _run_relate(args: argparse.Namespace) -> None:
    with open_workspace(args) as workspace:
        add_relationship = workspace.outputs.entities.add_relationship
        print_recorded(
            add_relationship(args.from_id, args.type, args.to_id, args.note, args.effective)
        )


def _run_rules(args: argparse.Namespace) -> None:
    if malformed_rules := [assignment for assignment in args.rules if "=" not in assignment]:
        raise ErdeskError(
            f"“{malformed_rules[0]}” needs a rule, as in {malformed_rules[0]}=longest."
        )
    with open_workspace(args) as workspace:
        rules = workspace.outputs.rules
        if args.rules or args.trust is not None:
            rules.choose(dict(assignment.rsplit("=", 1) for assignment in args.rules), args.trust)
        columns = rules.list_column_rules()
        trusted_sources = rules.list_trusted_sources()
    if args.json:
        print_json({"columns": columns, "trusted": trusted_sources})
        return
    rows = ((rule.column, "latest statement" if rule.is_fixed else rule.rule) for rule in columns)
    print_table(("Column", "Rule"), rows)
    if trusted_sources:
        print(f"Trusted, the most first: {', '.join(trusted_sources)}")


def _run_projections(args: argparse.Namespace) -> None:
    if not args.name and (args.column or args.relationship or args.remove):
        raise ErdeskError("Name the projection.")
    with open_workspace(args) as workspace:
        rules = workspace.outputs.rules
        if args.remove:
            rules.remove_projection(args.name)
        elif args.name:
            rules.add_projection(args.name, args.column, args.relationship)
        projections = rules.list_projections()
    if args.json:
        print_json(projections)
    else:
        print_table(
            ("Projection", "Groups by"),
            ((projection.name, projection.description) for projection in projections),
        )
