"""Signs a report. The signature covers the whole page, so what is read is what was signed."""

import codecs
import json
import re
from collections.abc import Iterable
from typing import Any

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

from coprguard_cli.errors import CoprGuardError
from coprguard_cli.keys.key import Key, fingerprint

FORMAT_VERSION = 2
RECORD = re.compile(rb'<script type="application/json" id="record">(.*?)</script>', re.DOTALL)
SEAL = re.compile(rb"<!-- coprguard signature ([0-9a-f]{128}) -->\s*\Z")


def signed_by(key: Key, others: Iterable[Key] = ()) -> dict[str, Any]:
    """The fields of the record that tie its signature to the fingerprint of each key that it uses.

    The `others` sign the signer's name, so that nobody can claim a stranger's key as one of theirs.
    """
    endorsements = {
        other.fingerprint: _identity(other)
        | {"signature": other.sign(_endorsement(key.signer)).hex()}
        for other in others
        if other.fingerprint != key.fingerprint
    }
    return {"format": FORMAT_VERSION, **_identity(key), "keys": endorsements}


def seal(page: bytes, key: Key) -> bytes:
    return page + f"<!-- coprguard signature {key.sign(page).hex()} -->\n".encode()


def open_sealed(report: bytes) -> dict[str, Any]:
    """The report's record, once its signature has been checked."""
    # Editors, mail and version control add a byte-order mark and change line ends.
    report = report.removeprefix(codecs.BOM_UTF8).replace(b"\r\n", b"\n")
    found, embedded = SEAL.search(report), RECORD.search(report)
    if not found or not embedded:
        raise CoprGuardError("This is not a signed coprguard report, or it was changed.")
    try:
        record: dict[str, Any] = json.loads(embedded[1])
        _verify(record["signer"], found[1].decode(), report[: found.start()])
        newer = record["format"] > FORMAT_VERSION
        owned = newer or _owns_its_keys(record)
    except (InvalidSignature, ValueError, KeyError, TypeError, AttributeError) as error:
        raise CoprGuardError(
            "The signature is wrong: the report was changed after signing. Saving it from a "
            "browser does that too, so check the file as the artist sent it."
        ) from error
    if not owned:
        raise CoprGuardError("The report was not signed by the owner of the key that it names.")
    if newer:
        raise CoprGuardError("This report was written by a newer coprguard: upgrade to check it.")
    return record


def keys_of_findings(record: dict[str, Any]) -> list[str]:
    """The keys whose marks a record says were found; or, if there is none, the one that signed."""
    signing = [record["key"]]
    of_verdict = [] if record["verdict"] == "not_detected" else signing
    of_reposts = [row["key"] for row in record.get("files", ()) if row.get("marked")]
    return list(dict.fromkeys(of_verdict + of_reposts)) or signing


def _owns_its_keys(record: dict[str, Any]) -> bool:
    others = record.get("keys", {})
    for other in others.values():
        _verify(other["signer"], other["signature"], _endorsement(record["signer"]))
    owners = [(record["key"], record), *others.items()]
    named = {row.get("key") for row in record.get("files", ()) if row.get("marked")}
    return named <= {name for name, _ in owners} and all(
        fingerprint(owner["commitment"], owner["signer"]) == name for name, owner in owners
    )


def _identity(key: Key) -> dict[str, str]:
    return {"commitment": key.seed.commitment, "signer": key.signer}


def _endorsement(signer: str) -> bytes:
    return f"coprguard same owner\0{signer}".encode()


def _verify(signer: str, signature: str, message: bytes) -> None:
    public = Ed25519PublicKey.from_public_bytes(bytes.fromhex(signer))
    public.verify(bytes.fromhex(signature), message)
