"""The timestamps in a report: which ones it carries, and what they prove to its reader."""

import base64
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from coprguard_cli.errors import CoprGuardError
from coprguard_cli.stamps import authority, tree
from coprguard_cli.stamps.stamp import Stamp, StampedPicture, statement

Proof = dict[str, Any]


@dataclass(frozen=True)
class StampCheck:
    """A time is given only where a trusted authority vouches for it."""

    status: Literal["none", "untrusted", "trusted"]
    """'untrusted' if no root on this computer vouches for one of the report's timestamps."""
    authorities: list[str]
    key_time: str | None
    """By when every key that the report uses existed."""
    keys: int
    """How many keys the claimant had then, at most. 0 without a trusted timestamp."""
    pictures: int
    """How many pictures the report uses."""
    stamped_pictures: int
    picture_time: str | None
    """By when all of the stamped ones were marked."""


def gather(
    stamps: Iterable[Stamp], keys: Collection[str], pictures: Collection[StampedPicture]
) -> list[Proof]:
    """Proofs of the earliest date of each key and picture. `stamps` come oldest first."""
    proofs, keys_left, pictures_left = [], set(keys), set(pictures)
    for stamp in stamps:
        covered = pictures_left.intersection(stamp.contents.pictures)
        owners = keys_left.intersection(stamp.contents.keys) | {picture.key for picture in covered}
        if owners:
            proofs.append(stamp.proof(sorted(owners), sorted(covered)))
        keys_left -= owners
        pictures_left -= covered
    return proofs


def times(proofs: Iterable[Proof], kind: Literal["keys", "pictures"]) -> dict[tree.Item, str]:
    """The earliest time that the proofs state for each item of a kind."""
    newest_first = sorted(proofs, key=lambda proof: proof["time"], reverse=True)
    return {tuple(at["item"]): p["time"] for p in newest_first for at in p[kind]["shown"]}


def summary(
    proofs: list[Proof], keys: Collection[str], pictures: Collection[StampedPicture]
) -> StampCheck:
    """What the proofs state about these keys and pictures, taken at their word."""
    key_times, picture_times = times(proofs, "keys"), times(proofs, "pictures")
    of_keys = [key_times[key,] for key in keys if (key,) in key_times]
    of_pictures = [picture_times[picture] for picture in pictures if picture in picture_times]
    return StampCheck(
        status="trusted" if proofs else "none",
        authorities=sorted({proof["authority"] for proof in proofs}),
        key_time=max(of_keys) if of_keys and len(of_keys) == len(keys) else None,
        keys=max((proof["keys"]["count"] for proof in proofs), default=0),
        pictures=len(pictures),
        stamped_pictures=len(of_pictures),
        picture_time=max(of_pictures, default=None),
    )


def check(
    proofs: list[Proof],
    keys: Collection[str],
    pictures: Collection[StampedPicture],
    trust: Path | None = None,
) -> StampCheck:
    """Check the proofs offline. Raises CoprGuardError if one is false."""
    roots = authority.roots(trust) if proofs or trust else []
    trusted = [authority.is_trusted(*_opened(proof), roots) for proof in proofs]
    if all(trusted):
        return summary(proofs, keys, pictures)
    names = sorted({p["authority"] for p, good in zip(proofs, trusted, strict=True) if not good})
    return StampCheck("untrusted", names, None, 0, len(pictures), 0, None)


def _opened(proof: Proof) -> tuple[bytes, bytes]:
    """The authority's reply and the statement, once the rest of the proof is seen to fit them."""
    try:
        reply, text = base64.b64decode(proof["reply"], validate=True), statement(proof)
        stated = authority.Token(proof["time"], proof["authority"], authority.digest(text))
        if authority.read(reply) != stated:
            raise ValueError("the authority signed something else")
        keys = tree.proven(proof["keys"])
        if any(picture[:1] not in keys for picture in tree.proven(proof["pictures"])):
            raise ValueError("a picture's key is not among the stamped keys")
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise CoprGuardError(
            "A timestamp in the report is false: it does not prove what the report says it does."
        ) from error
    return reply, text
