"""The keyed hashes of erased entities' fingerprints, which the catalog stores."""

import base64
import hmac
import secrets
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from erdesk.common.array_types import BoolArray, HashArray, IntArray
from erdesk.common.hashing import hash_integers
lazy from erdesk.sources.suppression.fingerprints import RULES, RowIdentities

REDACTION_MARK = "[erased]"
_KEY_BYTES = 32
# A token is a short keyed bucket number, for vectorised filtering, and then a truncated HMAC.
_BUCKET_BYTES, _DIGEST_BYTES = 3, 9
_TOKEN_BYTES = _BUCKET_BYTES + _DIGEST_BYTES
_BUCKET_BITS = 8 * _BUCKET_BYTES


@dataclass(frozen=True)
class SuppressionList:
    """`tokens_by_erasure` holds concatenated tokens by the id of the erasure's ledger entry."""

    key: bytes = b""
    tokens_by_erasure: Mapping[str, bytes] = field(default_factory=dict)

    def __bool__(self) -> bool:
        return bool(self.tokens_by_erasure)

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> Self:
        return cls(
            bytes.fromhex(stored.get("key", "")),
            {name: base64.b64decode(text) for name, text in stored.get("erasures", {}).items()},
        )

    def to_dict(self) -> dict[str, Any]:
        erasures = self.tokens_by_erasure.items()
        return {
            "key": self.key.hex(),
            "erasures": {name: base64.b64encode(tokens).decode() for name, tokens in erasures},
        }

    def add_erasures(self, fingerprints_by_erasure: Mapping[str, HashArray]) -> SuppressionList:
        keyed_list = replace(self, key=self.key or secrets.token_bytes(_KEY_BYTES))
        added_tokens = {
            erasure_id: b"".join(sorted(keyed_list._compute_tokens(fingerprints)))
            for erasure_id, fingerprints in fingerprints_by_erasure.items()
        }
        return replace(keyed_list, tokens_by_erasure={**self.tokens_by_erasure, **added_tokens})

    def remove_erasure(self, erasure_id: str) -> SuppressionList:
        tokens_by_erasure = dict(self.tokens_by_erasure)
        del tokens_by_erasure[erasure_id]
        return replace(self, tokens_by_erasure=tokens_by_erasure)

    def find_rows(self, identities: RowIdentities, rule_name: str | None = None) -> dict[int, str]:
        """Return the id of the erasure that matches by `rule_name`, or any rule, in row order."""
        erasure_by_row: dict[int, str] = {}
        rules = (rule for rule in RULES if rule_name in (None, rule.name))
        for _, rows, fingerprints in identities.iter_fingerprints(rules):
            candidate_mask = self._occupied_buckets[self._compute_buckets(fingerprints)]
            tokens = self._compute_tokens(fingerprints[candidate_mask])
            for row, token in zip(rows[candidate_mask].tolist(), tokens, strict=True):
                if erasure_id := self._erasure_by_token.get(token):
                    erasure_by_row.setdefault(row, erasure_id)
        return dict(sorted(erasure_by_row.items()))

    def _compute_buckets(self, fingerprints: HashArray) -> IntArray:
        salt = int.from_bytes(hmac.digest(self.key, b"bucket", "sha256")[:8])
        return (hash_integers(fingerprints, salt) >> np.uint64(64 - _BUCKET_BITS)).astype(np.int64)

    def _compute_tokens(self, fingerprints: HashArray) -> list[bytes]:
        pairs = zip(
            self._compute_buckets(fingerprints).tolist(), fingerprints.tolist(), strict=True
        )
        return [
            bucket.to_bytes(_BUCKET_BYTES)
            + hmac.digest(self.key, fingerprint.to_bytes(8), "sha256")[:_DIGEST_BYTES]
            for bucket, fingerprint in pairs
        ]

    @cached_property
    def _erasure_by_token(self) -> dict[bytes, str]:
        return {
            tokens[start : start + _TOKEN_BYTES]: erasure_id
            for erasure_id, tokens in self.tokens_by_erasure.items()
            for start in range(0, len(tokens), _TOKEN_BYTES)
        }

    @cached_property
    def _occupied_buckets(self) -> BoolArray:
        mask = np.zeros(1 << _BUCKET_BITS, np.bool_)
        mask[[int.from_bytes(token[:_BUCKET_BYTES]) for token in self._erasure_by_token]] = True
        return mask
