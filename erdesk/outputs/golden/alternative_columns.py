"""Chooses among the columns that feed one field, so that a mobile does not displace a landline."""

from collections.abc import Sequence

from erdesk.outputs.record_dates import get_load_rules
from erdesk.recipe.inference.header_parser import parse_header
from erdesk.recipe.model import Recipe
from erdesk.sources import Load


def find_fallback_loads(recipe: Recipe, loads: Sequence[Load], field: str) -> frozenset[int] | None:
    """Return the numbers of the loads that have only a fallback for the main column of `field`.

    That is a later one of the source's columns, or a mobile where another load has a phone.
    Return None if every value of `field` is in a column of the main kind.
    """
    first_names, fallback_numbers, has_alternatives = {}, set(), False
    for load in loads:
        if not (names := get_load_rules(recipe, load).columns.get(field)):
            continue
        has_alternatives |= len(names) > 1
        if names[0] in load.columns:
            first_names[load.number] = names[0]
        else:
            fallback_numbers.add(load.number)
    if field == "phone":
        mobile_numbers = {
            number for number, name in first_names.items() if "mobile" in parse_header(name).tags
        }
        if mobile_numbers != first_names.keys():
            fallback_numbers |= mobile_numbers
    return frozenset(fallback_numbers) if has_alternatives or fallback_numbers else None
