"""The text of `erdesk --help`, which lists the commands by task."""

import argparse
from collections.abc import Mapping

DESCRIPTION = """Find, review and clean duplicate records, offline.

  erdesk                                  open the window
  erdesk demo                             open it on a sample
  erdesk resolve FILE -w DIR --out DIR    deduplicate a file, with no window
  erdesk COMMAND --help                   show a command's options

A workspace (-w) is a directory that holds loaded files and your decisions.
A source is a loaded file, an entity is a set of records that are one person
or thing, and a case is a set of records that needs your verdict."""

COMMANDS_BY_HEADING = {
    "start": "demo open resolve match standardise",
    "load files": "preview load sources remove recipe",
    "review": "summary patterns cases case pin search why verdict bulk decide pack "
    "second-looks adjudicate opinions",
    "export": "export columns merge-plan survivor audience pairs",
    "cleaned records": "entities entity merge override rules relate projections employers",
    "history": "ledger undo redo history changes timeline backup",
    "quality": "quality fix what-if runs audit score report",
    "personal data": "erase erasures subject-access",
}


def format_command_list(parsers: Mapping[str, argparse.ArgumentParser]) -> str:
    """Return each command's name and description, under `COMMANDS_BY_HEADING`."""
    name_width = max(map(len, parsers))
    return "\n\n".join(
        f"{heading}:"
        + "".join(f"\n  {name:{name_width}}  {parsers[name].description}" for name in names.split())
        for heading, names in COMMANDS_BY_HEADING.items()
    )
