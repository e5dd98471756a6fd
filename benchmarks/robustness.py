"""What the mark does to a picture, how it is read in reposts, and its false alarms.

The figures of docs/results.md: 30 held-out pictures of each kind of art, each with a key of its
own. It takes about 7 minutes on one core.

Usage: python -m benchmarks.robustness [quality] [reposts] [table] [--tuning] [--earlier FOLDER]

`quality` also draws each picture's worst spot into runs/worst-spots. `--earlier` measures the
copies in FOLDER/KIND instead, which another release made. `--tuning` takes a few pictures of the
tuning half, and keeps nothing.
"""

import argparse
import io
import tempfile
from functools import cache
from pathlib import Path

import cv2
import flip_evaluator
import numpy as np
from PIL import Image

from benchmarks import art, edits, runs
from coprguard_cli.images import batch
from coprguard_cli.jobs import marking
from coprguard_cli.jobs.audit import read
from coprguard_cli.jobs.audit.scores import Scorer
from coprguard_cli.keys.key import Key, Seed
from coprguard_cli.mark import private
from coprguard_cli.mark.versions import CURRENT
from coprguard_cli.matching.finder import Finder
from coprguard_cli.statistics import agreement, pools, tails

PICTURES, TUNING_PICTURES, KEYS = 30, 6, 10_000
LEVELS = (0.1, 0.01, 1e-3, 1e-4, 1e-6)
SQUARE, WIDE = np.ones((3, 3), np.uint8), np.ones((5, 5), np.uint8)
SPOT_PX, SPOTS_A_SHEET = 156, 12
UNMARKED = "unmarked"


def key(label):
    return Key(label, "", Seed.public(f"held out {label}"), bytes(32))


@cache
def protected(path):
    return marking.mark(path.read_bytes(), key(path.stem), marking.Recipe(), CURRENT.networks())


def opened(data):
    return Image.open(io.BytesIO(data)).convert("RGB")


def outside(before, after):
    """How far each pixel lies outside the range of its 5 x 5 neighbourhood in the original."""
    return np.maximum(after - cv2.dilate(before, WIDE), cv2.erode(before, WIDE) - after).max(axis=2)


def visible(before, after):
    """The figures of one copy, and FLIP's map of it."""
    change = np.abs(after.astype(int) - before)
    flat = ~cv2.morphologyEx(before, cv2.MORPH_GRADIENT, SQUARE).any(axis=2)
    grey = cv2.dilate(np.ptp(before, axis=2), SQUARE) == 0
    unit = [pixels / np.float32(255) for pixels in (before, after)]
    colours = [cv2.GaussianBlur(cv2.cvtColor(u, cv2.COLOR_RGB2Lab), (0, 0), 2) for u in unit]
    errors, flip, _ = flip_evaluator.evaluate(*unit, "LDR", applyMagma=False)
    return errors[..., 0], {
        "psnr": float(10 * np.log10(255**2 / np.mean(change**2))),
        "flip": float(flip),
        "halo": int(outside(before, after.astype(np.int16)).max()),
        "flat_moved": int(change[flat].max(initial=0)),
        "grey_tinted": int(np.ptp(after, axis=2)[grey].max(initial=0)),
        "tint": float(np.quantile(outside(*(lab[..., 1:] for lab in colours)), 0.999)),
    }


def worst_spot(before, after, errors):
    """The original and the copy at 100%, and then at 200%."""
    centre = np.unravel_index(cv2.blur(errors, (SPOT_PX // 4,) * 2).argmax(), errors.shape)
    panels = []
    for side in (SPOT_PX, SPOT_PX // 2):
        top, left = np.clip(np.array(centre) - side // 2, 0, np.array(errors.shape) - side)
        for pixels in (before, after):
            part = pixels[top : top + side, left : left + side]
            panels.append(cv2.resize(part, (SPOT_PX,) * 2, interpolation=cv2.INTER_NEAREST))
    return np.hstack(panels)


def quality(chosen, earlier):
    rows, spots = [], []
    for kind, path in chosen:
        row = {"kind": kind, "name": path.stem}
        if earlier and not (earlier / kind / path.name).exists():
            continue
        data = (earlier / kind / path.name).read_bytes() if earlier else protected(path).data
        before, after = np.array(opened(path.read_bytes())), np.array(opened(data))
        errors, figures = visible(before, after)
        rows.append(row | figures | ({} if earlier else {"shows": protected(path).shows}))
        spots.append(worst_spot(before, after, errors))
    folder = Path("runs", "worst-spots-earlier" if earlier else "worst-spots")
    folder.mkdir(parents=True, exist_ok=True)
    for start in range(0, len(spots) - 1, SPOTS_A_SHEET):
        some = spots[start : start + SPOTS_A_SHEET]
        sheet = np.vstack([np.hstack(pair) for pair in zip(some[::2], some[1::2], strict=False)])
        Image.fromarray(sheet).save(folder / f"{start:03}.png")
    return rows


class Originals:
    """What a ledger of these pictures would give an audit."""

    def __init__(self, paths):
        self.copies = {batch.sha256(path.read_bytes()): protected(path) for path in paths}
        self.find = Finder.of({sha: copy.reference for sha, copy in self.copies.items()}).find

    def copied_in(self, sha256):
        return None

    def shape(self, original_sha256):
        return self.copies[original_sha256].shape


def audited(image, originals):
    with tempfile.TemporaryDirectory() as folder:
        image.save(Path(folder, "image.bmp"))
        return read.read(folder, CURRENT, "cpu", lambda *_: None, originals)[0]


def reposts(chosen):
    """Each edit's score, and the readings of the resized original and copy for `false_alarms`."""
    originals, rows, readings = Originals([path for _, path in chosen]), [], []
    others = [edits.fitted(Image.open(path), 600) for path in art.paths("flat", "tuning")[-6:]]
    for kind, path in chosen:
        copy = edits.fitted(opened(protected(path).data), edits.POSTED_PX)
        posts = {name: edits.repost(copy, name, path.stem, others) for name in edits.EDITS}
        posts[UNMARKED] = edits.repost(opened(path.read_bytes()), "resized", path.stem)
        images = {name: audited(post, originals) for name, post in posts.items()}
        scorer, results = Scorer(CURRENT, key(path.stem).seed), {}
        for name, image in images.items():
            score = scorer(image)
            blind = agreement.z_scores(CURRENT, image.reading, CURRENT.signs(key(path.stem).seed))
            results[name] = {
                "found": bool(image.sightings),
                "z": round(score.value * CURRENT.score_scale, 1),
                "blind_z": round(float(blind.max()), 1),
                "proven": score.p_value <= agreement.DETECTED,
            }
        rows.append({"kind": kind, "name": path.stem, "edits": results})
        readings.append((images[UNMARKED], images["resized"]))
    return rows, readings


def false_alarms(readings):
    """With strangers' keys, for the unmarked originals and for the marked copies."""
    seeds = [Seed.public(f"stranger {number}") for number in range(KEYS)]
    strangers, limit = agreement.stacked(CURRENT, seeds), threshold_z()

    def private_z(image):
        """(keys,). Nothing is tested in an image that was not recognised."""
        if not image.sightings:
            return np.zeros(KEYS)
        found = image.sightings[0]
        signs = (private.signs(seed, found.original_sha256, found.shape) for seed in seeds)
        return np.array([one @ found.private for one in signs]) / np.linalg.norm(found.private)

    def counts(p_values):
        return [int((np.asarray(p_values) <= level).sum()) for level in LEVELS]

    results = {}
    for name, images in zip(
        ("Unmarked originals", "Another key's copies"), zip(*readings, strict=True), strict=True
    ):
        own = np.array([private_z(image) for image in images])
        blind = [
            np.max([agreement.z_scores(CURRENT, r, strangers).max(axis=0) for r in each], axis=0)
            for each in ([i.reading, *(s.aligned for s in i.sightings)] for i in images)
        ]
        pooled = pools.mean(image.reading for image in images)
        results[name] = {
            "flagged": float(np.mean(np.maximum(own, blind) >= limit)),
            "highest_private_z": float(own.max()),
            "private": counts([tails.bound(z) for z in own.sum(axis=0) / np.sqrt(len(own))]),
            "blind": counts(agreement.p_values(CURRENT, pooled, strangers).min(axis=0)),
        }
    return results


def threshold_z():
    return CURRENT.networks().card["threshold"] * CURRENT.score_scale


def print_by_kind(title, rows, lines):
    groups = {}
    for row in rows:
        groups.setdefault(row["kind"], []).append(row)
    cells = [[name, *map(cell, groups.values())] for name, cell in lines.items()]
    runs.print_table([title, *groups], cells)


def print_quality(title, rows):
    def of(name, summary, digits):
        return lambda group: f"{summary([row[name] for row in group]):.{digits}f}"

    lines = {"Protected": len, "PSNR, mean": of("psnr", np.mean, 1)}
    lines |= {"PSNR, lowest": of("psnr", min, 1), "FLIP, mean": of("flip", np.mean, 4)}
    lines |= {name: of(name, max, 0) for name in ("halo", "flat_moved", "grey_tinted")}
    lines |= {"tint, median": of("tint", np.median, 1), "tint, worst": of("tint", max, 1)}
    lines["tint over 2"] = lambda group: sum(row["tint"] > 2 for row in group)
    for shown in marking.SHOWS:
        lines[shown] = lambda group, s=shown: sum(s in row.get("shows", ()) for row in group)
    # The photographs' files name their authors.
    parted = [row | {"kind": "photograph"} if "_by_" in row["name"] else row for row in rows]
    print_by_kind(title, parted, lines)


def print_reposts(rows):
    def counted(test):
        return {
            name: lambda group, n=name: sum(test(row["edits"][n]) for row in group)
            for name in rows[0]["edits"]
        }

    print_by_kind("Recognised", rows, counted(lambda edit: edit["found"]))
    print_by_kind("Flagged", rows, counted(lambda edit: edit["z"] >= threshold_z()))
    print_by_kind("Proven", rows, counted(lambda edit: edit["proven"]))
    print_by_kind("Flagged blind", rows, counted(lambda edit: edit["blind_z"] >= threshold_z()))


def table(results):
    for name in ("quality", "quality-earlier"):
        if name in results:
            print_quality(name, results[name])
    if "reposts" in results:
        print_reposts(results["reposts"])
    for name, figures in results.get("false-alarms", {}).items():
        print(name, figures)


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("parts", nargs="*", default=["quality", "reposts"])
    parser.add_argument("--tuning", action="store_true")
    parser.add_argument("--earlier", type=Path)
    given, results = parser.parse_args(), {}
    half, count = ("tuning", TUNING_PICTURES) if given.tuning else ("held-out", PICTURES)
    chosen = [(kind, path) for kind in art.KINDS for path in art.paths(kind, half)[:count]]
    if "quality" in given.parts:
        results["quality-earlier" if given.earlier else "quality"] = quality(chosen, given.earlier)
    if "reposts" in given.parts:
        results["reposts"], readings = reposts(chosen)
        if not given.tuning:
            results["false-alarms"] = false_alarms(readings)
    if not given.tuning:
        for name, figures in results.items():
            runs.keep("robustness", name, figures)
    table(results if given.tuning else runs.kept("robustness"))


if __name__ == "__main__":
    main()
