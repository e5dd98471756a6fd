"""What one timestamp covers, and the part of it that a report may show."""

import base64
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from coprguard_cli.stamps.tree import Tree


class StampedPicture(NamedTuple):
    """All that decides a picture's signs, and the copy that carries them."""

    key: str
    mark_version: int
    original_sha256: str
    copy_sha256: str


@dataclass(frozen=True)
class Contents:
    keys: list[str]
    """The fingerprints of all the keys that there were."""
    pictures: list[StampedPicture]
    """Those that no earlier stamp covers."""
    secret: bytes = field(repr=False)
    """The source of the salts."""

    def reveal(
        self, keys: Iterable[str] = (), pictures: Iterable[StampedPicture] = ()
    ) -> dict[str, Any]:
        """Both trees as JSON, with proofs for these keys and pictures alone."""
        return {
            "keys": Tree(zip(self.keys), self.secret).reveal(zip(keys)),
            "pictures": Tree(self.pictures, self.secret).reveal(pictures),
        }


@dataclass(frozen=True)
class Stamp:
    time: str
    """By the authority's clock."""
    authority: str
    """The name in the authority's certificate."""
    reply: bytes = field(repr=False)
    """The authority's TimeStampResp, in DER."""
    contents: Contents

    def proof(self, keys: Iterable[str], pictures: Iterable[StampedPicture]) -> dict[str, Any]:
        reply = base64.b64encode(self.reply).decode()
        revealed = self.contents.reveal(keys, pictures)
        return {"time": self.time, "authority": self.authority, "reply": reply, **revealed}


def statement(revealed: dict[str, Any]) -> bytes:
    """The text whose hash the authority signs. Its counts bound how many tries an accuser had."""
    lines = [
        f"{tree} {revealed[tree]['count']:d} {bytes.fromhex(revealed[tree]['root']).hex()}\n"
        for tree in ("keys", "pictures")
    ]
    return "".join(["coprguard stamp 1\n", *lines]).encode()
