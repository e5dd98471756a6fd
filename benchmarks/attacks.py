"""Removal and forgery by someone who has this code and 1, 10 or 100 of an artist's copies.

They estimate the blind layers' signs from the mean reading, and embed them: negated into 20 of the
artist's copies, or as they are into 20 other pictures. The private layer gives them nothing to
estimate, so they lay one of their own over it. The artist is a test key, on Wesnoth's portraits.

Usage: python -m benchmarks.attacks
"""

import cv2
import numpy as np
from PIL import Image

from benchmarks import edits, pictures, runs
from benchmarks.robustness import key, opened
from coprguard_cli.images import batch, display
from coprguard_cli.images.picture import Picture
from coprguard_cli.jobs import marking
from coprguard_cli.mark import embed, private, render, visibility
from coprguard_cli.mark.version import Signs
from coprguard_cli.mark.versions import CURRENT
from coprguard_cli.matching import reference
from coprguard_cli.statistics import agreement, pools

KNOWN, TARGETS, ARTISTS = (1, 10, 100), 20, 3


def reading(pixels):
    return CURRENT.read(CURRENT.networks(), display.shrink(pixels, CURRENT.view_side))


def with_signs(pixels, signs):
    view, shape = display.shrink(pixels, CURRENT.view_side), pixels.shape[:2]
    marks = embed.Marks(signs, private.signs(key("attacker").seed, "", shape))
    change = embed.design(
        CURRENT.networks(), view, visibility.masks(view), shape, marks, "standard"
    )
    picture = Picture(pixels.copy(), None, "PNG")
    render.apply(picture, change)
    return picture.colour


def posted(pixels):
    return np.array(edits.saved(Image.fromarray(pixels)))


def blind_z(images, signs):
    """Of the set. The signature's is what a model trained on it could pass on."""
    z = agreement.z_scores(CURRENT, pools.mean(map(reading, images)), signs)
    layers = np.array([search.layer for search in CURRENT.searches])
    return {f"{layer}_z": float(z[layers == layer].max()) for layer in ("signature", "picture")}


def attacked(artist, files, strangers):
    signs = CURRENT.signs(artist.seed)
    copies = [marking.mark(data, artist, marking.Recipe(), CURRENT.networks()) for data in files]
    published = [np.array(opened(copy.data)) for copy in copies]
    readings = [reading(posted(pixels)) for pixels in published]

    def private_z(images):
        for data, copy, pixels in zip(files, copies, images, strict=False):
            layer = private.Layer(reference.pixels(copy.reference), copy.shape)
            own = private.signs(artist.seed, batch.sha256(data), copy.shape)
            yield private.z(own, layer.repost_features(pixels))

    for count in (0, *KNOWN):
        row, cleaned, forged = {"known": count}, published[:TARGETS], strangers
        if count:
            mean = pools.mean(readings[:count])
            guess = Signs(np.sign(mean.signature), np.sign(mean.picture))
            row["right_signs"] = int((guess.signature == signs.signature).sum())
            cleaned = [with_signs(pixels, Signs(*(-part for part in guess))) for pixels in cleaned]
            forged = [with_signs(pixels, guess) for pixels in forged]
        cleaned, forged = ([*map(posted, images)] for images in (cleaned, forged))
        row["removal"] = blind_z(cleaned, signs) | {"least_private_z": min(private_z(cleaned))}
        yield row | {"forgery": blind_z(forged, signs)}


def main():
    paths = pictures.pick(pictures.wesnoth(("data",), "portraits"), max(KNOWN) + TARGETS)
    images = [pictures.on_white(path) for path in paths]
    files = [as_png(image) for image in images[: max(KNOWN)]]
    strangers = [np.array(image) for image in images[max(KNOWN) :]]
    rows = [row for n in range(ARTISTS) for row in attacked(key(f"artist {n}"), files, strangers)]
    runs.keep("robustness", "attacks", rows)
    for row in sorted(rows, key=lambda row: row["known"]):
        print(row)


def as_png(image):
    return cv2.imencode(".png", np.asarray(image)[..., ::-1])[1].tobytes()


if __name__ == "__main__":
    main()
