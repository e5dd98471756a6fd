"""Can reposts or picking carry a verdict about training, and what does guarding cost?

Usage: python -m benchmarks.verdicts [picking] [spread] [reposts] [samples] [table]

The figures behind docs/verdicts.md. `samples` reads the runs of benchmarks.diffusion.
"""

import io
import os
import shutil
import sys
import tempfile
from collections import Counter
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks import art, edits, pictures, runs
from coprguard_cli.jobs import marking
from coprguard_cli.jobs.audit import AuditOptions, audit, partition, read
from coprguard_cli.jobs.protect import ProtectOptions, protect
from coprguard_cli.keys import keyring
from coprguard_cli.keys.key import Key, Seed
from coprguard_cli.ledger.audits import AuditedImage, Audits
from coprguard_cli.ledger.database import Ledger
from coprguard_cli.mark.versions import CURRENT
from coprguard_cli.progress import silent
from coprguard_cli.statistics import agreement, pools, training
from coprguard_cli.statistics.training import ImageSet

KEYS = 1000
BATCHES, BATCH = 20, 20
SINGLES = 100
REPOSTS = 20
REPOST_EDITS = ("border", "caption", "padding", "screenshot", "grid", "collage", "turned", "third")
HOPELESS_Z = 2.5
"""No search reaches p = 0.02 below this, so such a set need not be weighed."""


def key(label):
    return Key("artist", "2020-01-01T00:00:00+00:00", Seed.public(label), bytes(32))


@contextmanager
def computer(owner):
    """A new state folder with one key, and a scratch folder."""
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["COPRGUARD_HOME"] = f"{scratch}/home"
        try:
            keyring.add(owner)
            yield Path(scratch)
        finally:
            del os.environ["COPRGUARD_HOME"]


def images_at(*paths):
    return partition.distinct(read.images_in(read.read(paths, CURRENT, "cpu", silent)))


@cache
def innocent():
    """Unmarked pictures of many kinds. They share little bias, which suits picking best."""
    found = images_at(*map(pictures.folder, ("pretraining", "portraits", "tuning")))
    order = np.random.default_rng(0).permutation(len(found))[: BATCHES * BATCH]
    return [AuditedImage(found[i].sha256, "", found[i].traits, found[i].reading) for i in order]


def verdict(suspects, signs, generated):
    pooled = pools.mean(map(pools.normalised, suspects.given))
    if agreement.z_scores(CURRENT, pooled, signs).max() < HOPELESS_Z:
        return "not_detected"
    evidence = training.set_test(CURRENT, suspects, None, signs, generated=generated)
    return agreement.verdict_for(evidence.p_value)


def strongest(verdicts):
    return min(verdicts, key=["detected", "suspicious", "not_detected"].index)


def picking():
    """Each way picks by the key's own scores, and states --generated to drop the other guard."""
    images = innocent()
    batches = [images[start : start + BATCH] for start in range(0, len(images), BATCH)]
    by_batch, by_image = (Audits(Ledger(create=False, file=Path(":memory:"))) for _ in "ab")
    fresh = [by_batch.count_images(batch) for batch in batches]
    growing = [by_batch.count_images(images[: BATCH * n]) for n in range(1, BATCHES + 1)]
    for image in images[:SINGLES]:
        by_image.count_images([image])
    seeds = [Seed.public(f"picker {number}") for number in range(KEYS)]
    signs = agreement.stacked(CURRENT, seeds)

    def z(sets):
        pooled = (pools.mean(map(pools.normalised, each)) for each in sets)
        return np.array([agreement.z_scores(CURRENT, reading, signs) for reading in pooled])

    of_images = z([image.reading] for image in images)[:, 0]
    of_batches, of_growing = (z(each.given for each in sets) for sets in (fresh, growing))
    counts = {}
    for column, seed in enumerate(seeds):
        scores, its = of_images[:, column], CURRENT.signs(seed)
        best = np.argsort(-scores.reshape(BATCHES, BATCH))[:, :2]
        ranked = np.argsort(-of_batches[:, 0, column])
        two_each = [batches[b][i] for b in range(BATCHES) for i in best[b]]
        singles = [images[i] for i in np.argsort(-scores[:SINGLES])[:20]]
        ways = {
            "The best 2 from each of 20 batches": [by_batch.count_images(two_each)],
            "The best 20 of 100 single images": [by_image.count_images(singles)],
            "The best 2, 5 or 10 whole batches": [
                by_batch.count_images([image for b in ranked[:n] for image in batches[b]])
                for n in (2, 5, 10)
            ],
        }
        for name, sets, found in [
            ("Any of 20 batches", fresh, of_batches),
            ("Any of 20 looks at a growing set", growing, of_growing),
        ]:
            hopeful = found[:, :, column].max(axis=1) >= HOPELESS_Z
            ways[name] = [each for each, worth in zip(sets, hopeful, strict=True) if worth]
        for name, sets in ways.items():
            row = counts.setdefault(name, {"with": Counter(), "without": Counter()})
            for rule, tried in [("with", sets), ("without", [ImageSet(s.given) for s in sets])]:
                found = [verdict(each, its, generated=True) for each in tried]
                row[rule][strongest([*found, "not_detected"])] += 1
    return counts


def save_reposts(folder, paths, edit, owner):
    """An edit of each picture. With no owner they stay unmarked."""
    folder.mkdir(exist_ok=True)
    for number, path in enumerate(paths):
        image = edits.repost(published(path, owner), edit, number)
        image.save(folder / f"repost-{number:03}.jpg", quality=95)


@cache
def published(path, owner):
    data = path.read_bytes()
    if owner:
        data = marking.mark(data, owner, marking.Recipe(), CURRENT.networks()).data
    return Image.open(io.BytesIO(data)).convert("RGB")


def spread():
    """Reposts among innocent images, by the weaker half alone. Their readings are carried over to
    each key by changing the signs of what the mark added, which is linear in them."""
    owner, paths = (
        key("spread"),
        art.paths("painting", "held-out")[:40] + art.paths("cel", "held-out")[:10],
    )
    its = CURRENT.signs(owner.seed).signature
    counts = {}
    for edit in ("border", "screenshot"):
        with computer(owner) as folder:
            for kind in ("clean", "marked"):
                save_reposts(folder / kind, paths, edit, owner if kind == "marked" else None)
            clean, marked = (
                [i.reading for i in read.read(folder / kind, CURRENT, "cpu", silent)]
                for kind in ("clean", "marked")
            )
        added = [(m.signature - c.signature) * its for c, m in zip(clean, marked, strict=True)]
        for count, total in [(1, 1), (3, 20), (20, 100), (50, 100), (10, 20)]:
            row = counts[f"{count} of {total}, {edit}"] = {"with": Counter(), "without": Counter()}
            for number in range(KEYS):
                signs = CURRENT.signs(Seed.public(f"reposted {number}"))
                chance = np.random.default_rng(number)
                readings = [
                    clean[i]._replace(signature=clean[i].signature + added[i] * signs.signature)
                    for i in chance.permutation(len(clean))[:count]
                ]
                others = chance.permutation(len(innocent()))[: total - count]
                suspects = ImageSet(readings + [innocent()[i].reading for i in others])
                evidence = training.set_test(CURRENT, suspects, None, signs)
                row["with"][agreement.verdict_for(evidence.p_value)] += 1
                row["without"][agreement.verdict_for(evidence.p_value_if_generated)] += 1
    return counts


def reposts():
    """Whole audits with no ledger, where reposts are half of the set or all of it."""
    strangers = sorted(pictures.folder("portraits").iterdir())[:REPOSTS]
    counts = {}
    for kind in art.KINDS:
        owner, paths = key(f"reposts of {kind}"), art.paths(kind, "held-out")[:REPOSTS]
        for edit in REPOST_EDITS:
            with computer(owner) as folder:
                save_reposts(folder / "set", paths, edit, owner)
                found = {"all": audit(folder / "set").training}
                (folder / "home/ledger.sqlite").unlink()
                for path in strangers:
                    shutil.copy(path, folder / "set")
                found["half"] = audit(folder / "set").training
            for share, answer in found.items():
                row = counts.setdefault(f"{kind}, {share}", {})
                row[edit] = answer.verdict if answer else "not_detected"
        published.cache_clear()
    return counts


def samples():
    """The runs' real samples, audited on a computer that protected the pictures."""
    rows, portraits = {}, pictures.folder("portraits")
    for name, figures in sorted(runs.kept("diffusion").items()):
        drawn = Path(
            "runs", name, "marked" if figures["settings"]["marked"] else "control", "samples"
        )
        if not (name.startswith(("full", "lora", "control")) and drawn.exists()):
            continue
        with computer(key(f"test key {figures['settings']['key']}")) as folder:
            protect(portraits, ProtectOptions(output=folder / "published"))
            whole = audit(drawn)
            stated = audit(drawn, AuditOptions(generated=True))
            paths = sorted(drawn.iterdir())
            rows[name] = {
                "images": len(paths),
                "taken for reposts": len(whole.copies),
                "z": round(whole.training.agreement.z, 2),
                "weaker half": whole.training.weaker_half_z
                and round(whole.training.weaker_half_z, 2),
                "verdict": whole.verdict,
                "with --generated": stated.verdict,
                "one deleted": audit(paths[1:]).verdict,
                "half": audit(paths[::2]).verdict,
            }
    return rows


def cell(value):
    if not isinstance(value, dict):
        return value
    return f"{value.get('detected', 0)} detected, {value.get('suspicious', 0)} suspicious"


def table():
    for name, rows in runs.kept("verdicts").items():
        columns = list(next(iter(rows.values())))
        lines = [[label, *map(cell, row.values())] for label, row in rows.items()]
        runs.print_table([name, *columns], lines)


PARTS = {"picking": picking, "spread": spread, "reposts": reposts, "samples": samples}

if __name__ == "__main__":
    for part in sys.argv[1:] or PARTS:
        if part != "table":
            runs.keep("verdicts", part, PARTS[part]())
    table()
