"""Measures the finding of reposts, against a ledger of 10,000 pictures. See docs/reposts.md.

    edits       30 pictures of each kind in benchmarks/art.py, under each of benchmarks/edits.py
    lookalikes  the images of benchmarks/lookalikes.py, none of which is a repost
    strips      parts of long strips, and the strips whole
    thumbnails  a ledger that holds only the 64 px thumbnails of release 1.0.0
    speed       the time and memory of a whole audit of one image, and the finder's own share

The held-out half writes benchmarks/results/reposts/PART.json. The tuning half only prints.

Usage: python -m benchmarks.reposts [--half tuning] [--samples FOLDER...] [PART...]
"""

import argparse
import hashlib
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from benchmarks import art, edits, lookalikes
from benchmarks.pictures import on_white, pick
from coprguard_cli import storage
from coprguard_cli.images import display
from coprguard_cli.ledger import references
from coprguard_cli.ledger.database import Ledger
from coprguard_cli.ledger.pictures import Pictures, Protection
from coprguard_cli.matching import features, reference
from coprguard_cli.matching.finder import Finder
from coprguard_cli.training import corpus

RESULTS = Path(__file__).parent / "results/reposts"
FILLERS, FILLER_SOURCES, FILLER_SIZE = 10_000, 1_250, (640, 512)
FILLER_FOLDERS = {"computer", "signs_and_symbols", "office", "geography", "education", "games"}
PICTURES, LOOKALIKES = 30, 1_000
THUMBNAIL_EDITS = ["resized", "mirrored", "third", "border"]


def fillers() -> Iterator[np.ndarray]:
    """Eight crops in perspective of each of 1,250 pictures that are in neither half of the art."""
    chance = np.random.default_rng(0)
    drawings = [
        p for p in corpus.package_pictures(corpus.CLIP_ART) if FILLER_FOLDERS & set(p.parts)
    ]
    sources = corpus.package_pictures("hedgewars-data") + corpus.wallpapers()
    square = np.float32([[0, 0], [1, 0], [1, 1], [0, 1]])
    for path in (sources + pick(drawings, FILLER_SOURCES))[:FILLER_SOURCES]:
        pixels = display.shrink(np.asarray(on_white(path)), 700)
        for _ in range(FILLERS // FILLER_SOURCES):
            quad = np.abs(square - chance.uniform(0, 0.3, (4, 2))) * pixels.shape[1::-1]
            warp = cv2.getPerspectiveTransform(np.float32(quad), np.float32(square * FILLER_SIZE))
            yield cv2.warpPerspective(pixels, warp, FILLER_SIZE)


def filled_ledger(home: Path) -> Ledger:
    """A ledger in `home` that holds the fillers."""
    kept = storage.cache() / "fillers.sqlite"
    if not kept.exists():
        with Ledger(file=kept.with_suffix(".partial")) as ledger, ledger.transaction():
            for number, pixels in enumerate(fillers()):
                name = hashlib.sha256(str(number).encode()).hexdigest()
                references.add(ledger, name, reference.make(pixels))
        ledger.file.rename(kept)
    with Ledger(file=kept) as ledger:
        references.finder(ledger)  # so that outdated features are made again only once
    return Ledger(file=Path(shutil.copy(kept, home / "ledger.sqlite")))


def named_art(half: str) -> dict[str, Path]:
    return {f"{kind}/{path.stem}": path for kind in art.KINDS for path in art.paths(kind, half)}


def found(finder: Finder, image: Image.Image) -> list[str]:
    return [match.original_sha256 for match in finder.find(np.asarray(image))]


def recognition(finder: Finder, half: str, names: Iterable[str], most: int | None = None) -> dict:
    """For each edit and kind: how many reposts were tried, and which of them were missed."""
    table: dict = defaultdict(dict)
    for kind in art.KINDS:
        paths = art.paths(kind, half)[:most]
        images = [edits.fitted(Image.open(path), edits.POSTED_PX) for path in paths]
        tiles = [image.reduce(2) for image in images]
        for edit in names:
            missed = []
            for number, (path, image) in enumerate(zip(paths, images, strict=True)):
                others = tiles[:number] + tiles[number + 1 :]
                suspect = edits.repost(image, edit, path.stem, others)
                if f"{kind}/{path.stem}" not in found(finder, suspect):
                    missed.append(path.stem)
            table[edit][kind] = {"tried": len(paths), "missed": missed}
    return table


def mistakes(finder: Finder, half: str, samples: list[Path]) -> dict:
    """Model samples make the count up to 1,000."""
    paths = [(p.parent.name, p) for p in sorted(lookalikes.folder(half).glob("same */*"))]
    generated = sorted(path for folder in samples for path in folder.rglob("*.png"))
    paths += [("model samples", path) for path in pick(generated, LOOKALIKES - len(paths))]
    taken = {
        f"{group}/{path.name}": names
        for group, path in paths
        if (names := found(finder, Image.open(path).convert("RGB")))
    }
    return {"tried": Counter(group for group, _ in paths), "taken": taken}


def strips(ledger: Ledger, half: str) -> dict:
    """Three strips of ten panels for each kind, 800 px wide. A site cuts them every 1,280 px."""
    made = {}
    for kind in art.KINDS:
        for number in range(3):
            paths = art.paths(kind, half)[10 * number : 10 * number + 10]
            panels = [edits.fitted(Image.open(path), 800, 8000) for path in paths]
            gaps = [(0, 120), (0, 0), (0, 0)]
            strip = np.vstack([np.pad(panel, gaps, constant_values=255) for panel in panels])
            made[f"{kind}/strip-{number}"] = Image.fromarray(strip)
            references.add(ledger, f"{kind}/strip-{number}", reference.make(strip))
    finder = references.finder(ledger)
    table: dict = defaultdict(lambda: defaultdict(lambda: {"tried": 0, "missed": []}))
    for name, strip in made.items():
        tops = range(0, strip.height - 1280, 1280)
        parts = [strip.crop((0, top, 800, top + 1280)) for top in tops]
        cases = [("whole", edits.saved(strip.resize((600, strip.height * 3 // 4))))]
        cases += [("part", edits.repost(part, "resized", n)) for n, part in enumerate(parts)]
        cases += [("screenshot", edits.repost(p, "screenshot", n)) for n, p in enumerate(parts)]
        for case, image in cases:
            cell = table[case][name.partition("/")[0]]
            cell["tried"] += 1
            cell["missed"] += [] if name in found(finder, image) else [name]
    return table


def thumbnails(half: str, samples: list[Path], most: int | None) -> dict:
    def thumbnail(path: Path) -> bytes:
        grey = display.shrink(np.asarray(Image.open(path).convert("L")), display.VIEW_SIDE)
        return cv2.imencode(".png", display.shrink(grey, 64))[1].tobytes()

    finder = Finder.of({name: thumbnail(path) for name, path in named_art(half).items()})
    table = recognition(finder, half, THUMBNAIL_EDITS, most)
    return table | {"lookalikes": mistakes(finder, half, samples)}


def core_ms(job: Callable, items: list) -> float:
    start = time.process_time()
    for item in items:
        job(item)
    return round((time.process_time() - start) * 1000 / len(items), 1)


def command(home: Path, *arguments: object) -> dict:
    """Run the product, and return its JSON, time and peak memory."""
    # A child's peak starts at its parent's, so a small process stands between.
    probe = (
        "import resource, subprocess, sys, time; start = time.perf_counter(); "
        "subprocess.run(sys.argv[1:]); used = resource.getrusage(resource.RUSAGE_CHILDREN); "
        "print(time.perf_counter() - start, used.ru_utime + used.ru_stime, used.ru_maxrss)"
    )
    line = [
        sys.executable,
        "-c",
        probe,
        sys.executable,
        "-m",
        "coprguard_cli",
        *arguments,
        "--json",
    ]
    environment = os.environ | {"COPRGUARD_HOME": str(home)}
    output = subprocess.check_output(list(map(str, line)), env=environment, text=True)
    result, _, cost = output.strip().rpartition("\n")
    wall, cpu, kilobytes = map(float, cost.split())
    return {"result": json.loads(result), "wall_s": wall, "cpu_s": cpu, "peak_mb": kilobytes / 1000}


def top_up(ledger: Ledger) -> None:
    """Give each picture as many features as a detailed painting has, by adding other pictures'."""
    rows = ledger.query("SELECT original_sha256, features FROM reference_features")[:FILLERS]
    size = features.PICTURE_FEATURES * features.FEATURE.itemsize
    with ledger.transaction():
        for number, (name, _) in enumerate(rows):
            full = b"".join(rows[number - 97 * step][1] for step in range(12))[:size]
            change = "UPDATE reference_features SET features = ? WHERE original_sha256 = ?"
            ledger.query(change, full, name)


def speed(ledger: Ledger, half: str) -> dict:
    top_up(ledger)
    home, finder = ledger.file.parent, references.finder(ledger)
    pictures = [edits.fitted(Image.open(p), 1024) for p in pick(list(named_art(half).values()), 40)]
    others = sorted(lookalikes.folder(half).glob("same artists/*"))[:40]
    unrelated = [np.asarray(Image.open(path).resize((1024, 1024))) for path in others]
    reposts = [np.asarray(edits.repost(picture, "border")) for picture in pictures]
    jpegs = [reference.make(np.asarray(picture)) for picture in pictures]
    figures = {
        "reference_kb": round(statistics.median(map(len, jpegs)) / 1000),
        "core_ms": {
            "reference": core_ms(reference.make, list(map(np.asarray, pictures))),
            "features": core_ms(lambda jpeg: Finder.of({"": jpeg}), jpegs),
            "open": core_ms(references.finder, [ledger] * 3),
            "no repost": core_ms(finder.find, unrelated),
            "repost": core_ms(finder.find, reposts),
        },
    }

    original = art.paths("painting", half)[0]
    command(home, "protect", original, "-o", home / "protected")
    record = Pictures(ledger).all()[0]
    with ledger.transaction():
        for (name,) in ledger.query("SELECT original_sha256 FROM reference_pictures"):
            if name != record.original_sha256:
                paths = {"original": name.encode(), "output": name.encode()}
                hashes = {"original_sha256": name, "output_sha256": name[::-1]}
                Pictures(ledger).add(Protection(**vars(record) | paths | hashes))
    edits.repost(Image.open(record.output_path).convert("RGB"), "border").save(home / "repost.png")
    runs = [command(home, "audit", home / "repost.png") for _ in range(5)]
    figures["audit"] = {
        "verdict": runs[0]["result"]["verdict"],
        "copy_of": runs[0]["result"]["files"][0]["copy_of"],
        "pictures": len(Pictures(ledger).all()),
    }
    for name in ("wall_s", "cpu_s", "peak_mb"):
        figures["audit"][name] = round(statistics.median(run[name] for run in runs), 2)
    return figures


def measure(part: str, half: str, samples: list[Path], most: int | None) -> dict:
    if part == "thumbnails":
        return thumbnails(half, samples, most)
    with tempfile.TemporaryDirectory() as home, filled_ledger(Path(home)) as ledger:
        if part == "strips":
            return strips(ledger, half)
        protected = named_art(half) | {
            p.stem: p for p in lookalikes.folder(half).glob("protected/*")
        }
        with ledger.transaction():
            for name, path in protected.items():
                if part == "lookalikes" or "/" in name:
                    references.add(ledger, name, reference.of_file(path.read_bytes()))
        if part == "speed":
            return speed(ledger, half)
        if part == "lookalikes":
            return mistakes(references.finder(ledger), half, samples)
        return recognition(references.finder(ledger), half, edits.EDITS, most)


def show(result: dict) -> None:
    for name, row in result.items():
        if isinstance(row, dict) and row.keys() == art.KINDS.keys():
            row = "  ".join(
                f"{k} {c['tried'] - len(c['missed'])}/{c['tried']}" for k, c in row.items()
            )
        print(f"{name:12} {row}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*")
    parser.add_argument("--half", choices=art.HALVES, default="held-out")
    parser.add_argument("--samples", type=Path, nargs="*", default=[])
    parser.add_argument("--most", type=int, default=PICTURES, help="pictures of each kind")
    options = parser.parse_args()
    cv2.setNumThreads(1)
    bytes(32_000_000)  # as in workers.in_order: glibc then keeps large blocks
    for part in options.parts or ["edits", "lookalikes", "strips", "thumbnails", "speed"]:
        result = measure(part, options.half, options.samples, options.most)
        show(result)
        if options.half == "held-out" and options.most >= PICTURES:
            RESULTS.mkdir(exist_ok=True)
            (RESULTS / f"{part}.json").write_text(json.dumps(result, indent=1) + "\n")


if __name__ == "__main__":
    main()
