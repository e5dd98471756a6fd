"""Asks an RFC 3161 authority for a timestamp, and checks one offline."""

import hashlib
import http.client
import os
import ssl
import urllib.error
import urllib.parse
import urllib.request
import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import certifi
import rfc3161_client as rfc3161
from cryptography import x509
from cryptography.utils import CryptographyDeprecationWarning

from coprguard_cli.errors import CoprGuardError, UsageError

TIMEOUT_SECONDS = 20
LONGEST_REPLY_BYTES = 100_000
"""A reply with its chain of certificates takes under a tenth of this."""


@dataclass(frozen=True)
class Token:
    """What a reply says. It is worth nothing until `is_trusted` accepts the reply."""

    time: str
    authority: str
    digest: bytes


def digest(statement: bytes) -> bytes:
    """All that an authority learns of a statement."""
    return hashlib.sha256(statement).digest()


def read(reply: bytes) -> Token:
    """What a reply says, unchecked. Raises ValueError if it holds no timestamp."""
    response = rfc3161.decode_timestamp_response(reply)
    if response.status != rfc3161.PKIStatus.GRANTED:
        raise ValueError("no timestamp was granted")
    (signer,) = response.signed_data.signer_infos
    (subject,) = (
        certificate.subject
        for certificate in map(x509.load_der_x509_certificate, response.signed_data.certificates)
        if (certificate.issuer, certificate.serial_number) == (signer.issuer, signer.serial_number)
    )
    names = subject.get_attributes_for_oid(x509.NameOID.COMMON_NAME)
    name, info = str(names[0].value) if names else subject.rfc4514_string(), response.tst_info
    return Token(info.gen_time.isoformat(timespec="seconds"), name, info.message_imprint.message)


def roots(extra: Path | None) -> list[x509.Certificate]:
    """Mozilla's roots, and those of a file that the user chose. Never one that a reply carries."""
    if extra is None and (chosen := os.environ.get("COPRGUARD_TRUST")):
        extra = Path(chosen)
    with warnings.catch_warnings(action="ignore", category=CryptographyDeprecationWarning):
        public = x509.load_pem_x509_certificates(Path(certifi.where()).read_bytes())
    try:
        return public + (x509.load_pem_x509_certificates(extra.read_bytes()) if extra else [])
    except OSError as error:
        raise UsageError(f"Could not read {extra}: {error.strerror}.") from error
    except ValueError as error:
        raise UsageError(f"{extra} holds no certificate in PEM format.") from error


def is_trusted(reply: bytes, statement: bytes, trusted: list[x509.Certificate]) -> bool:
    """Whether an authority under one of the roots signed the reply, for this statement."""
    verifier = rfc3161.VerifierBuilder(roots=trusted).build()
    try:
        return verifier.verify(rfc3161.decode_timestamp_response(reply), digest(statement))
    except rfc3161.VerificationError:
        return False


def check_address(url: str) -> None:
    try:
        parts = urllib.parse.urlsplit(url)
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        usable = False
    if not usable:
        raise UsageError(f"An authority's address starts with http:// or https://, unlike '{url}'.")


def ask(url: str, statement: bytes, trusted: list[x509.Certificate]) -> bytes:
    """Send the statement's hash, and return a reply that has passed every check."""
    builder = rfc3161.TimestampRequestBuilder(statement, rfc3161.HashAlgorithm.SHA256)
    request = builder.build()
    reply = _with_sorted_certificates(_post(url, request.as_bytes()))
    try:
        response = rfc3161.decode_timestamp_response(reply)
        if response.status != rfc3161.PKIStatus.GRANTED:
            raise _failure(url, f"refused ({' '.join(response.status_string) or 'no reason'})")
        token = read(reply)
    except ValueError as error:
        raise _failure(url, "answered with something that is not a timestamp") from error
    if (token.digest, response.tst_info.nonce) != (digest(statement), request.nonce):
        raise _failure(url, "answered with a timestamp for another request")
    if not is_trusted(reply, statement, trusted):
        raise _failure(
            url,
            f"answered as '{token.authority}', with a signature that no trusted root vouches for",
            "If you trust that authority, pass its root certificate with --trust.",
        )
    return reply


def _with_sorted_certificates(reply: bytes) -> bytes:
    """Put the reply's certificates in DER's order. No signature covers their order.

    OpenSSL sends them as a chain, leaf first, which rfc3161-client refuses to parse.
    """
    try:
        signed_data = _children(_children(_children(reply)[1])[1])[0]
        certificates = _children(_children(signed_data)[3])
    except IndexError:  # a refusal, or no reply at all
        return reply
    return reply.replace(b"".join(certificates), b"".join(sorted(certificates)))


def _children(element: bytes) -> list[bytes]:
    """The elements inside a constructed DER element."""

    def span(at: int) -> tuple[int, int]:
        first = element[at + 1]
        start = at + 2 + (first - 128 if first > 127 else 0)
        return start, start + (int.from_bytes(element[at + 2 : start]) if first > 127 else first)

    children, (at, end) = [], span(0)
    while at < end:
        children.append(element[at : span(at)[1]])
        at += len(children[-1])
    return children


class _StayPut(urllib.request.HTTPRedirectHandler):
    """Follows no redirect, so that only the address that the user was told is contacted."""

    def redirect_request(self, *arguments: Any) -> None:
        return None


def _post(url: str, query: bytes) -> bytes:
    secure = urllib.request.HTTPSHandler(context=ssl.create_default_context(cafile=certifi.where()))
    try:
        request = urllib.request.Request(
            url, query, {"Content-Type": "application/timestamp-query", "User-Agent": "coprguard"}
        )
        opener = urllib.request.build_opener(_StayPut, secure)
        with opener.open(request, timeout=TIMEOUT_SECONDS) as answer:
            return bytes(answer.read(LONGEST_REPLY_BYTES))
    except urllib.error.HTTPError as error:
        error.close()
        raise _failure(url, f"refused (HTTP {error.code})") from error
    except (OSError, http.client.HTTPException, ValueError) as error:
        cause = error.reason if isinstance(error, urllib.error.URLError) else error
        if isinstance(cause, TimeoutError):
            raise _failure(url, f"did not answer within {TIMEOUT_SECONDS} seconds") from error
        said = getattr(cause, "strerror", None) or cause
        raise _failure(url, f"could not be reached ({said})") from error


def _failure(
    url: str, what: str, advice: str = "Try again later, or name another with --authority."
) -> CoprGuardError:
    return CoprGuardError(
        f"The timestamp authority at {url} {what}. Nothing was stamped, and nothing is lost. "
        + advice
    )
