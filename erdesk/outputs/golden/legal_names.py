"""Tells an organisation's legal name from its trade names."""

from functools import cache

import numpy as np
import pyarrow as pa

from erdesk.columnar import strings
from erdesk.columnar.cells import dictionary_encode
from erdesk.common.array_types import IntArray
from erdesk.common.arrays import pack_ordered
from erdesk.common.groups import ContiguousGroups
from erdesk.fields.vocabulary import load_word_list

# These also end trade names, and "Denver CO".
_WEAK_ENDINGS = frozenset({"co", "company", "pa"})
_NAME_TABLE = strings.build_byte_table(drop="'.")


@cache
def _build_legal_form_pattern() -> str:
    forms, phrases, prefixes, endings = (
        "|".join(word for word in load_word_list("companies", key) if word not in _WEAK_ENDINGS)
        for key in ("legal_forms", "legal_phrases", "legal_prefixes", "legal_endings")
    )
    return rf" ({forms}|{phrases})( |$)|^({prefixes}) | ({endings})$|株式会社|有限|주식회사"


def rank_legal_names(names: pa.Array, trade_names: pa.Array, groups: ContiguousGroups) -> IntArray:
    """Return a rank for each of `names`, which is highest for a legal name.

    A legal form raises the rank. It is lowered if another record of the group has the name in
    `trade_names`.
    """
    folded = strings.fold_text(pa.concat_arrays([names, trade_names]), _NAME_TABLE)
    name_codes, trade_codes = np.split(dictionary_encode(folded)[0], 2)
    is_trade_name = np.isin(
        pack_ordered(groups.group_ids, name_codes),
        pack_ordered(groups.group_ids, trade_codes)[trade_codes != name_codes],
    )
    has_legal_form = strings.match_regex(folded[: len(names)], _build_legal_form_pattern())
    return np.where(is_trade_name, 0, 2) + has_legal_form
