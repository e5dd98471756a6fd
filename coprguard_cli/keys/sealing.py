"""Signs a report. The signature covers the whole page, so what is read is what was signed."""

import codecs
import json
import re
from typing import Any

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

from coprguard_cli.errors import CoprGuardError
from coprguard_cli.keys.key import Key, fingerprint

FORMAT_VERSION = 1
RECORD = re.compile(rb'<script type="application/json" id="record">(.*?)</script>', re.DOTALL)
SEAL = re.compile(rb"<!-- coprguard signature ([0-9a-f]{128}) -->\s*\Z")


def signed_by(key: Key) -> dict[str, Any]:
    """The fields of the record that tie its signature to the key's fingerprint."""
    return {"format": FORMAT_VERSION, "commitment": key.seed.commitment, "signer": key.signer}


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
        signer = Ed25519PublicKey.from_public_bytes(bytes.fromhex(record["signer"]))
        signer.verify(bytes.fromhex(found[1].decode()), report[: found.start()])
        owned = fingerprint(record["commitment"], record["signer"]) == record["key"]
        newer = record["format"] > FORMAT_VERSION
    except (InvalidSignature, ValueError, KeyError, TypeError) as error:
        raise CoprGuardError(
            "The signature is wrong: the report was changed after signing."
        ) from error
    if not owned:
        raise CoprGuardError("The report was not signed by the owner of the key that it names.")
    if newer:
        raise CoprGuardError("This report was written by a newer coprguard: upgrade to check it.")
    return record
