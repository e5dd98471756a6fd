"""A salted Merkle tree: one hash that fixes a list, with a proof for each item that hides the rest.

The tree has the shape and the prefixes of RFC 9162, section 2.1.
"""

import hashlib
import hmac
import json
from collections.abc import Iterable
from typing import Any

Item = tuple[str | int, ...]


class Tree:
    """Each item's salt comes from `secret`, so nobody else can test a guess against a hash."""

    def __init__(self, items: Iterable[Item], secret: bytes) -> None:
        self._salts = {item: hmac.digest(secret, _encoded(item), "sha256") for item in items}
        leaves = sorted((_leaf(item, salt), item) for item, salt in self._salts.items())
        self._indices = {item: index for index, (_, item) in enumerate(leaves)}
        self._levels = [[leaf for leaf, _ in leaves]]
        while len(level := self._levels[-1]) > 1:
            parents = [_node(*pair) for pair in zip(level[::2], level[1::2], strict=False)]
            self._levels.append(parents + level[2 * len(parents) :])

    def reveal(self, items: Iterable[Item]) -> dict[str, Any]:
        """The root, the number of items, and a proof for each of `items`, as JSON."""
        root = self._levels[-1][0] if self._indices else hashlib.sha256().digest()
        shown = [self._proof(item) for item in items]
        return {"count": len(self._indices), "root": root.hex(), "shown": shown}

    def _proof(self, item: Item) -> dict[str, Any]:
        index = self._indices[item]
        path = [self._levels[level][at].hex() for level, at in _siblings(index, len(self._indices))]
        return {"item": list(item), "salt": self._salts[item].hex(), "index": index, "path": path}


def proven(revealed: dict[str, Any]) -> list[Item]:
    """The items that `Tree.reveal` showed. Raises ValueError unless each leads to the root.

    A path's shape follows from its index and the count, so a root cannot prove more items than
    the count says.
    """
    items = []
    for proof in revealed["shown"]:
        item, index, salt = tuple(proof["item"]), proof["index"], bytes.fromhex(proof["salt"])
        if not 0 <= index < revealed["count"] or len(salt) != hashlib.sha256().digest_size:
            raise ValueError("the proof is malformed")
        digest, siblings = _leaf(item, salt), _siblings(index, revealed["count"])
        for (_, at), sibling in zip(siblings, map(bytes.fromhex, proof["path"]), strict=True):
            digest = _node(digest, sibling) if at % 2 else _node(sibling, digest)
        if digest.hex() != revealed["root"]:
            raise ValueError("the proof does not lead to the root")
        items.append(item)
    return items


def _siblings(index: int, count: int) -> list[tuple[int, int]]:
    """The level and position of each sibling on the way up. An odd last node has none."""
    steps = ((level, (index >> level) ^ 1) for level in range((count - 1).bit_length()))
    return [(level, at) for level, at in steps if at << level < count]


def _encoded(item: Item) -> bytes:
    return json.dumps(item, separators=(",", ":")).encode()


def _leaf(item: Item, salt: bytes) -> bytes:
    return hashlib.sha256(b"\0" + salt + _encoded(item)).digest()


def _node(left: bytes, right: bytes) -> bytes:
    return hashlib.sha256(b"\1" + left + right).digest()
