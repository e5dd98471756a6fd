import base64
import hashlib
import json
import time
from pathlib import Path

import pytest
import rfc3161_client
from hypothesis import given
from hypothesis import strategies as st

from coprguard_cli.errors import CoprGuardError, UsageError
from coprguard_cli.jobs.stamp import stamp
from coprguard_cli.keys import keyring
from coprguard_cli.ledger import stamps
from coprguard_cli.ledger.database import Ledger
from coprguard_cli.ledger.pictures import Pictures, Protection
from coprguard_cli.stamps import authority as client
from coprguard_cli.stamps import proofs, tree
from coprguard_cli.stamps.stamp import statement
from tests import authority as loopback
from tests.helpers import fixed_key

authority = loopback.authority
pytestmark = pytest.mark.usefixtures("authority")


def sha256(data):
    return hashlib.sha256(data).digest()


def protected(key, numbers):
    """Ledger records alone, as a stamp reads no picture."""
    records = [
        Protection(
            time="2020-01-01T00:00:00+00:00",
            fingerprint=key.fingerprint,
            mark_version=1,
            settings="",
            original=b"/art/%d.png" % number,
            original_sha256=sha256(b"original %d" % number).hex(),
            output=b"/out/%d.png" % number,
            output_sha256=sha256(b"copy %d" % number).hex(),
            psnr=40.0,
            weak=False,
        )
        for number in numbers
    ]
    with Ledger() as ledger:
        for record in records:
            Pictures(ledger).add(record)
    return [stamps.as_stamped(record) for record in records]


def gathered(key, pictures):
    with Ledger() as ledger:
        found = proofs.gather(stamps.stored(ledger), [key.fingerprint], pictures)
    return json.loads(json.dumps(found))


def unstamped():
    with Ledger() as ledger:
        return stamps.unstamped(ledger)


def root_by_the_rfc(leaves):
    if len(leaves) == 1:
        return leaves[0]
    split = 1 << (len(leaves) - 1).bit_length() - 1
    return sha256(b"\1" + root_by_the_rfc(leaves[:split]) + root_by_the_rfc(leaves[split:]))


@given(st.integers(1, 70))
def test_every_item_is_proven_under_the_root_that_the_docs_define(count):
    items = [("item", number) for number in range(count)]
    revealed = tree.Tree(items, b"secret").reveal(items)
    assert tree.proven(revealed) == items
    leaves = [
        sha256(b"\0" + bytes.fromhex(proof["salt"]) + b'["item",%d]' % proof["item"][1])
        for proof in revealed["shown"]
    ]
    assert revealed["root"] == root_by_the_rfc(sorted(leaves)).hex()


@given(st.integers(2, 40), st.data())
def test_a_root_proves_no_more_items_than_its_count(count, data):
    items = [(number,) for number in range(count)]
    revealed = tree.Tree(items, b"secret").reveal(items)
    claimed, accepted = data.draw(st.integers(1, count - 1)), set()
    for proof in revealed["shown"]:
        for index in range(-1, count):
            try:
                shown = [proof | {"index": index}]
                accepted.update(tree.proven(revealed | {"count": claimed, "shown": shown}))
            except ValueError:
                continue
    assert len(accepted) <= claimed


def test_one_hash_is_sent_and_only_when_there_is_something_new(authority, key):
    protected(key, range(3))
    assert stamp(dry_run=True).pictures == 3
    assert authority.requests == []
    told = []
    result = stamp(trust=authority.root, on_send=lambda plan: told.append(len(authority.requests)))
    (query,) = authority.requests
    assert (told, result.authority, unstamped()) == ([0], "Loopback", [])
    assert bytes.fromhex(result.sent) in query
    assert len(query) < 32 + 40
    assert (stamp().status, len(authority.requests)) == ("unchanged", 1)
    protected(key, [3])
    assert stamp(trust=authority.root).pictures == 1
    keyring.add(fixed_key("second"))
    assert (stamp(trust=authority.root).keys, len(authority.requests)) == (2, 3)


def test_a_proof_shows_its_own_pictures_and_no_others(authority, key):
    other = fixed_key("pen name")
    keyring.add(other)
    used, *hidden = protected(key, range(5))
    stamp(trust=authority.root)
    (late,) = protected(key, [5])
    found = gathered(key, [used, late])
    secrets = [other.fingerprint, *(digest for picture in hidden for digest in picture[2:])]
    assert [secret for secret in secrets if secret in json.dumps(found)] == []
    check = proofs.check(found, [key.fingerprint], [used, late], authority.root)
    assert (check.status, check.keys, check.stamped_pictures) == ("trusted", 2, 1)
    assert check.key_time == check.picture_time == found[0]["time"]
    assert proofs.check(found, [other.fingerprint], hidden, authority.root).key_time is None


def test_each_picture_keeps_its_earliest_date(authority, key):
    first = protected(key, [0])
    early = stamp(trust=authority.root).time
    time.sleep(1)
    protected(key, [1])
    stamp(trust=authority.root)
    third = protected(key, [2])
    late = stamp(trust=authority.root).time
    found = gathered(key, first + third)
    check = proofs.check(found, [key.fingerprint], first + third, authority.root)
    assert (len(found), check.key_time, check.picture_time) == (2, early, late)
    assert early < late


def test_openssl_accepts_the_proof(authority, key):
    stamp(trust=authority.root)
    (proof,) = gathered(key, [])
    (authority.folder / "reply.tsr").write_bytes(base64.b64decode(proof["reply"]))
    (authority.folder / "text").write_bytes(statement(proof))
    assert b"OK" in authority.openssl("ts -verify -in reply.tsr -data text -CAfile root.pem")


def test_a_root_that_the_report_carries_is_not_trusted(authority, key, tmp_path):
    pictures = protected(key, [0])
    stamp(trust=authority.root)
    found = gathered(key, pictures)
    assert authority.openssl("x509 -in root.pem -outform DER") in base64.b64decode(
        found[0]["reply"]
    )
    (tmp_path / "namesake").mkdir()
    for trust in None, loopback.Authority(tmp_path / "namesake").root:
        check = proofs.check(found, [key.fingerprint], pictures, trust)
        assert (check.status, check.key_time, check.picture_time) == ("untrusted", None, None)


def test_a_date_changed_inside_the_reply_is_not_trusted(authority, key):
    stamp(trust=authority.root)
    (proof,) = gathered(key, [])
    digits = "".join(filter(str.isdigit, proof["time"][:19])).encode()
    other = b"%014d" % (int(digits) + (-1 if digits[-2:] == b"59" else 1))
    reply = base64.b64decode(proof["reply"]).replace(digits + b"Z", other + b"Z")
    proof |= {"reply": base64.b64encode(reply).decode(), "time": client.read(reply).time}
    assert proofs.check([proof], [key.fingerprint], [], authority.root).status == "untrusted"


@pytest.mark.parametrize(
    "change",
    [
        lambda proof: proof.update(time="2001-01-01T00:00:00+00:00"),
        lambda proof: proof.update(authority="IdenTrust"),
        lambda proof: proof.update(reply="AAAA"),
        lambda proof: proof.pop("pictures"),
        lambda proof: proof["keys"].update(count=1),
        lambda proof: proof["keys"].update(shown=[]),
        lambda proof: proof["keys"]["shown"][0].update(item=["0" * 32]),
        lambda proof: proof["pictures"]["shown"][0]["item"].__setitem__(2, "0" * 64),
        lambda proof: proof["pictures"]["shown"][0]["path"].pop(),
    ],
)
def test_a_false_proof_fails(change, authority, key):
    keyring.add(fixed_key("second"))
    pictures = protected(key, range(3))[:1]
    stamp(trust=authority.root)
    found = gathered(key, pictures)
    change(found[0])
    with pytest.raises(CoprGuardError, match="is false"):
        proofs.check(found, [key.fingerprint], pictures, authority.root)


def another_query():
    builder = rfc3161_client.TimestampRequestBuilder(b"other", rfc3161_client.HashAlgorithm.SHA256)
    return builder.build().as_bytes()


def with_another_nonce(query):
    return query[:-4] + bytes([query[-4] ^ 1]) + query[-3:]


@pytest.mark.parametrize(
    ("answer", "said"),
    [
        (lambda by, query: (503, b""), "refused .HTTP 503"),
        (lambda by, query: (302, b""), "refused .HTTP 302"),
        (lambda by, query: (200, by.reply(query, "refusing")), "refused .*not supported"),
        (lambda by, query: (200, b"<html>Sign in to the Wi-Fi"), "not a timestamp"),
        (lambda by, query: (200, by.reply(query)[:-9]), "not a timestamp"),
        (lambda by, query: (200, bytes.fromhex("30053003020100")), "not a timestamp"),
        (lambda by, query: (200, by.reply(another_query())), "another request"),
        (lambda by, query: (200, by.reply(with_another_nonce(query))), "another request"),
        (lambda by, query: (200, by.reply(query)[:-8] + bytes(8)), "no trusted root"),
        (lambda by, query: None, "could not be reached"),
        (lambda by, query: time.sleep(0.3), "did not answer"),
    ],
)
def test_a_failure_loses_nothing(answer, said, authority, key, home, monkeypatch):
    stamp(trust=authority.root)
    pictures, before = protected(key, range(2)), (home / "ledger.sqlite").read_bytes()
    authority.answer = lambda query: answer(authority, query)
    if said == "did not answer":
        monkeypatch.setattr(client, "TIMEOUT_SECONDS", 0.05)
    with pytest.raises(CoprGuardError, match=f"{authority.url} .*{said}"):
        stamp(trust=authority.root)
    assert (len(authority.requests), unstamped()) == (2, pictures)
    assert (home / "ledger.sqlite").read_bytes() == before


def test_an_unknown_authority_needs_its_root(authority, key, monkeypatch):
    with pytest.raises(CoprGuardError, match="--trust"):
        stamp()
    monkeypatch.setenv("COPRGUARD_TRUST", str(authority.root))
    assert stamp().status == "stamped"


def test_wrong_options_send_nothing(authority, key):
    Path("notes.txt").write_text("no certificate")
    for wrong in [{"url": "no address"}, {"trust": Path("notes.txt")}, {"trust": Path("absent")}]:
        with pytest.raises(UsageError):
            stamp(**wrong)
    assert authority.requests == []


@pytest.mark.parametrize("column", ["secret", "reply", "pictures"])
def test_a_damaged_stamp_is_left_out_and_made_again(column, authority, key):
    pictures = protected(key, [0])
    stamp(trust=authority.root)
    with Ledger() as ledger:
        ledger.query(f"UPDATE stamps SET {column} = x'00ff'")
    assert gathered(key, pictures) == []
    assert stamp(trust=authority.root).pictures == 1
    found = gathered(key, pictures)
    assert proofs.check(found, [key.fingerprint], pictures, authority.root).stamped_pictures == 1
