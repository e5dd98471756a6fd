"""Reposts are found wherever the picture is in them, and look-alikes are not."""

import hashlib
import random
import shutil
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageOps

from benchmarks import edits, lookalikes
from coprguard_cli.ledger import references
from coprguard_cli.ledger.database import Ledger
from coprguard_cli.ledger.pictures import Pictures, Protection
from coprguard_cli.matching import features, geometry, reference
from coprguard_cli.matching.alignment import align
from coprguard_cli.matching.finder import Finder
from tests.helpers import ROOT, encoded, paint

GOLDEN = ROOT / "tests/golden"


@cache
def painting(number):
    return paint(number, (640, 480))


@cache
def drawing(number):
    """Black strokes on white."""
    chance, page = np.random.default_rng(number), np.full((600, 520, 3), 255, np.uint8)
    for _ in range(16):
        knots = (chance.uniform(110, 410, 2) + chance.uniform(-90, 90, (4, 2))).astype(np.float32)
        stroke = cv2.resize(knots, (2, 60), interpolation=cv2.INTER_CUBIC) * (16, 18)
        cv2.polylines(page, [stroke.astype(np.int32)], False, (0, 0, 0), 3, cv2.LINE_AA, 4)
    return Image.fromarray(page)


def sticker(mouth=(20, 160), eyes=(170, 300)):
    image = Image.new("RGB", (1024, 1024), "white")
    pen = ImageDraw.Draw(image)
    pen.ellipse((60, 60, 960, 960), "gold", "black", 16)
    pen.arc((280, 380, 740, 800), *mouth, "black", 20)
    for x in eyes:
        pen.ellipse((2 * x, 320, 2 * x + 70, 430), "black")
    return image.reduce(2)


def finder_of(**pictures):
    return Finder.of({name: reference.make(np.asarray(image)) for name, image in pictures.items()})


def names(finder, image):
    return [match.original_sha256 for match in finder.find(np.asarray(image))]


@pytest.fixture(scope="module")
def finder():
    kinds = [painting, drawing]
    return finder_of(**{f"{kind.__name__} {n}": kind(n) for kind in kinds for n in range(9)})


@pytest.fixture
def ledger():
    with Ledger() as opened:
        yield opened


@pytest.mark.parametrize("kind", [painting, drawing])
@pytest.mark.parametrize("edit", [name for name in edits.EDITS if name != "ninth"])
def test_each_edit_is_recognised(finder, kind, edit):
    repost = edits.repost(kind(3), edit, others=[kind(20), kind(21)])
    assert names(finder, repost) == [f"{kind.__name__} 3"]


def test_other_pictures_in_the_same_style_are_no_reposts(finder):
    assert [names(finder, kind(n)) for kind in (painting, drawing) for n in range(20, 26)] == [
        []
    ] * 12


def framed(image, number):
    page = painting(30).resize((760, 760))
    page.paste(ImageOps.fit(image, (560, 560)), (100, 100))
    return page


@pytest.mark.parametrize("template", [framed, lookalikes.titled, lookalikes.on_page])
@pytest.mark.parametrize("kind", [painting, drawing])
def test_a_shared_frame_or_title_makes_no_repost(template, kind):
    finder = finder_of(ours=template(kind(0), 1))
    assert names(finder, edits.saved(template(kind(0), 1))) == ["ours"]
    assert names(finder, edits.saved(template(kind(1), 1))) == []


def test_a_shared_badge_makes_no_repost():
    ours, theirs = painting(0).copy(), painting(1).resize((400, 400))
    ours.paste(painting(2).resize((130, 130)), (300, 200))
    theirs.paste(painting(2).resize((300, 300)), (50, 50))
    assert align(np.asarray(ours), np.asarray(theirs)) is None
    assert align(np.asarray(ours), np.asarray(ours.crop((270, 170, 460, 360)))) is not None


def test_every_picture_in_a_contact_sheet_is_found_at_its_place(finder):
    sheet = Image.new("RGB", (1280, 720), "white")
    for n in range(9):
        sheet.paste(painting(n).resize((300, 225)), (n % 3 * 400, n // 3 * 240))
    matches = finder.find(np.asarray(sheet))
    places = {match.original_sha256: match.corners[0] for match in matches}
    assert len(matches) == 9
    for n in range(9):
        assert places[f"painting {n}"] == pytest.approx((n % 3 * 400, n // 3 * 240), abs=1.5)


def test_versions_that_fit_equally_are_all_given_and_a_clearly_worse_one_is_not():
    signed, repainted = painting(0).copy(), painting(0).copy()
    edits.write(signed, (560, 455), 14, random.Random(0), words=1)
    repainted.paste(painting(1).crop((0, 0, 640, 90)))
    assert names(finder_of(repainted=repainted), painting(0)) == ["repainted"]
    finder = finder_of(plain=painting(0), signed=signed, repainted=repainted)
    assert sorted(names(finder, painting(0))) == ["plain", "signed"]


@pytest.mark.parametrize("edit", ["resized", "border", "turned", "mirrored", "screenshot"])
def test_a_sticker_with_few_features_is_found(edit):
    assert names(finder_of(sticker=sticker()), edits.repost(sticker(), edit)) == ["sticker"]


def test_another_face_on_the_same_sticker_is_no_repost():
    assert names(finder_of(sticker=sticker()), sticker((200, 340), (130, 345))) == []


def test_a_long_strip_is_found_whole_and_in_parts():
    strip = np.vstack([drawing(n) for n in range(20)])
    finder = finder_of(strip=strip)
    assert names(finder, geometry.resized(strip, 0.8)) == ["strip"]
    (match,) = finder.find(strip[7000:7800])
    assert match.share == pytest.approx(800 / len(strip), rel=0.1)
    assert match.corners[0] == pytest.approx((0, -7000), abs=10)


@pytest.mark.parametrize("kind", [painting, drawing])
@pytest.mark.parametrize(("angle", "scale", "mirrored"), [(7, 0.7, False), (130, 1.6, True)])
def test_alignment_is_good_to_a_fraction_of_a_pixel(kind, angle, scale, mirrored):
    original, side = np.asarray(kind(0)), round(900 * scale)
    truth = cv2.getRotationMatrix2D((0, 0), angle, scale) * [-1 if mirrored else 1, 1, 1]
    truth[:, 2] = side / 2 - truth[:, :2] @ original.shape[1::-1] / 2
    suspect = cv2.warpAffine(original, truth, (side, side), flags=cv2.INTER_CUBIC)
    match = align(original, np.asarray(edits.saved(Image.fromarray(suspect))))
    assert match.mirrored == mirrored
    assert np.abs(match.corners - geometry.corners(original) @ truth.T).max() < 0.3 * scale
    assert np.abs(match.aligned.astype(int) - original)[match.cover].mean() < 5


def test_the_cover_leaves_out_a_caption_and_what_was_cropped_away():
    suspect = np.array(painting(0))[:, :480].copy()
    suspect[400:440] = 0
    match = align(np.asarray(painting(0)), suspect)
    assert match.cover[:390, :470].mean() > 0.99
    assert not match.cover[405:435].any()
    assert not match.cover[:, 482:].any()
    assert (match.aligned[:, 482:] == 255).all()


@pytest.mark.parametrize("shape", [(1, 1), (1, 900), (30, 30), (48, 4000), (300, 300)])
@pytest.mark.parametrize("levels", [1, 256])
def test_tiny_and_blank_images_match_nothing_either_way(finder, shape, levels):
    odd = np.random.default_rng(0).integers(0, levels, (*shape, 3), np.uint8)
    assert finder.find(odd) == []
    assert names(finder_of(odd=odd), painting(0)) == []


def test_a_reference_is_small_and_close_to_its_picture():
    original = np.asarray(paint(0, (2000, 1500)))
    data = reference.make(original)
    assert len(data) < 45_000
    expected = cv2.resize(original, (683, 512), interpolation=cv2.INTER_AREA)
    assert cv2.PSNR(reference.pixels(data), expected) > 33


def test_threads_share_a_ledger_and_its_finder(ledger):
    jpegs = {str(n): reference.make(np.asarray(painting(n))) for n in range(6)}
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda name: references.add(ledger, name, jpegs[name]), jpegs))
        finder = references.finder(ledger)
        found = list(pool.map(lambda n: names(finder, painting(n)), range(7)))
    assert found == [[name] for name in jpegs] + [[]]


def test_an_empty_ledger_finds_nothing():
    with Ledger(create=False) as ledger:
        assert names(references.finder(ledger), painting(0)) == []


@pytest.mark.parametrize(
    "change",
    ["DELETE FROM reference_features", "UPDATE reference_features SET version = 0, features = x''"],
)
def test_missing_or_outdated_features_are_made_again_once(ledger, change):
    references.add(ledger, "ours", reference.make(np.asarray(painting(0))))
    references.finder(ledger)
    ledger.query(change)
    steps = []
    for _ in range(2):
        finder = references.finder(ledger, lambda *step: steps.append(step))
        assert names(finder, painting(0)) == ["ours"]
    assert len(steps) == 1


def test_a_ledger_that_cannot_be_written_finds_pictures_that_were_never_indexed(ledger):
    for number in range(3):
        references.add(ledger, str(number), reference.make(np.asarray(painting(number))))
    ledger.query("PRAGMA query_only = ON")
    finder = references.finder(ledger)
    assert [names(finder, painting(n)) for n in range(4)] == [["0"], ["1"], ["2"], []]
    assert ledger.query("SELECT * FROM reference_features") == []


def old_picture(ledger, number):
    """Records a picture as release 1.0.0 did, and returns the record."""
    files = [Path(f"{number}.{kind}").absolute() for kind in ("png", "jpeg")]
    for path in files:
        painting(number).save(path)
    places = [(bytes(path), hashlib.sha256(path.read_bytes()).hexdigest()) for path in files]
    record = Protection("2025", "key", 1, "", *places[0], *places[1], 40.0, False)
    Pictures(ledger).add(record)
    thumbnail = encoded(painting(number).convert("L").resize((85, 64), Image.Resampling.BOX))
    ledger.query("INSERT INTO thumbnails VALUES (?,?)", record.original_sha256, thumbnail)
    return record


def sources(ledger, image):
    return [match.source for match in references.finder(ledger).find(np.asarray(image))]


def test_an_old_picture_gets_the_best_reference_that_is_on_disk(ledger):
    record = old_picture(ledger, 0)
    original, copy = record.original_path.read_bytes(), record.output_path.rename("away")
    painting(1).save(record.original_path)
    assert sources(ledger, painting(0)) == ["thumbnail"]
    assert sources(ledger, painting(1)) == []
    copy.rename(record.output_path)
    assert sources(ledger, painting(0)) == ["copy"]
    assert not references.has(ledger, record.original_sha256)
    record.original_path.write_bytes(original)
    assert sources(ledger, painting(0)) == ["original"]
    record.original_path.unlink()
    assert sources(ledger, painting(0)) == ["original"]


@pytest.mark.parametrize("name", ["colour.jpg", "grey.png", "square.webp"])
def test_the_thumbnails_of_release_1_still_find_reposts(home, name):
    shutil.copytree(GOLDEN / "home", home)
    marked = Image.open(GOLDEN / "marked" / name).convert("RGB")
    with Ledger() as ledger:
        finder = references.finder(ledger)
        for edit in ("resized", "mirrored", "third", "border"):
            (sha256,) = names(finder, edits.repost(marked, edit))
            assert Pictures(ledger).of_original(sha256)[0].name == name


def flip_bit(ledger, table, column, sha256, place):
    where = f"FROM {table} WHERE original_sha256 = ?"
    data = bytearray(ledger.query(f"SELECT {column} {where}", sha256)[0][0])
    data[int(place * len(data))] ^= 64
    ledger.query(f"UPDATE {table} SET {column} = ? WHERE original_sha256 = ?", bytes(data), sha256)


@pytest.mark.parametrize("place", [0, 0.005, 0.5])
def test_a_damaged_thumbnail_costs_only_its_own_picture(ledger, place, capfd):
    damaged, sound = old_picture(ledger, 0), old_picture(ledger, 1)
    for path in Path().iterdir():
        path.unlink()
    flip_bit(ledger, "thumbnails", "thumbnail", damaged.original_sha256, place)
    finder = references.finder(ledger)
    assert [names(finder, painting(n)) for n in (0, 1)] == [[], [sound.original_sha256]]
    assert capfd.readouterr().err == ""


def test_a_damaged_reference_is_made_again_from_the_original(ledger):
    sha256 = old_picture(ledger, 0).original_sha256
    references.finder(ledger)
    flip_bit(ledger, "reference_pictures", "jpeg", sha256, 0.5)
    assert not references.has(ledger, sha256)
    assert sources(ledger, painting(0)) == ["original"]
    assert references.has(ledger, sha256)


@pytest.mark.filterwarnings("error")
def test_damaged_features_do_not_stop_the_rest(ledger):
    references.add(ledger, "ours", reference.make(np.asarray(painting(0))))
    references.finder(ledger)
    ((data,),) = ledger.query("SELECT features FROM reference_features")
    found = np.frombuffer(data, features.FEATURE).copy()
    found["size"][::5], found["size"][1::5], found["angle"][2::5] = 0, np.inf, np.nan
    ledger.query("UPDATE reference_features SET features = ?", found.tobytes()[:-3])
    assert names(references.finder(ledger), painting(0)) == ["ours"]
