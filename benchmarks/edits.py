"""What people do to a picture when they repost it.

`EDITS` maps a name to a function of the picture, a random generator and other pictures to put
beside or behind it. `repost` applies one, and saves the result as a site would.
"""

import io
import random
from collections.abc import Callable, Sequence

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageEnhance, ImageFilter, ImageFont, ImageOps

Picture = Image.Image
Others = Sequence[Picture]
Edit = Callable[[Picture, random.Random, Others], Picture]

POSTED_PX, JPEG_QUALITY = 1080, 80
BICUBIC = Image.Resampling.BICUBIC
WORDS = "look what I found today credit to the artist follow for more daily art so good wow".split()  # noqa: SIM905


def fitted(image: Picture, width: float, height: float | None = None) -> Picture:
    return ImageOps.contain(image, (round(width), round(height or width)))


def colour(chance: random.Random) -> tuple[int, ...]:
    return chance.choice([(0, 0, 0), (255, 255, 255), tuple(chance.choices(range(256), k=3))])


def write(image: Picture, at: tuple[float, float], size: float, chance: random.Random, **style):
    words = " ".join(chance.choices(WORDS, k=style.pop("words", 6)))
    ImageDraw.Draw(image).text(at, words, font=ImageFont.load_default(size), **style)


def scenery(size: tuple[int, int], chance: random.Random) -> Picture:
    """A busy background: coloured noise with the spectrum of a photograph."""
    noise, total = np.random.default_rng(chance.getrandbits(32)), np.zeros((2, 2, 3), np.float32)
    for side in (4, 8, 16, 32, 64, 128, 256):
        total = cv2.resize(total, (side, side), interpolation=cv2.INTER_CUBIC)
        total += noise.normal(0, 16, (side, side, 1)) + noise.normal(0, 80 / side, total.shape)
    return Image.fromarray((total + 128).clip(0, 255).astype(np.uint8)).resize(size, BICUBIC)


def resized(image: Picture, chance: random.Random, others: Others) -> Picture:
    return fitted(image, chance.uniform(400, 1000))


def border(image: Picture, chance: random.Random, others: Others) -> Picture:
    return ImageOps.expand(
        image, round(max(image.size) * chance.uniform(0.015, 0.15)), colour(chance)
    )


def caption(image: Picture, chance: random.Random, others: Others) -> Picture:
    """A bar of text above, and outlined text across the picture itself."""
    bar = round(image.height * chance.uniform(0.1, 0.25))
    page = ImageOps.expand(image, (0, bar, 0, 0), "white")
    write(page, (10, bar / 4), bar / 3, chance, fill="black")
    at = 20, page.height - image.height * chance.uniform(0.12, 0.3)
    write(page, at, image.height / 12, chance, fill="white", stroke_width=4, stroke_fill="black")
    return page


def padding(image: Picture, chance: random.Random, others: Others) -> Picture:
    """To 9:16, 1:1 or 16:9, with a plain colour or a blurred enlargement of the picture."""
    size = chance.choice([(720, 1280), (1080, 1080), (1280, 720)])
    page = Image.new("RGB", size, colour(chance))
    if chance.random() < 0.5:
        page = ImageOps.fit(image, size).filter(ImageFilter.BoxBlur(25))
    image = fitted(image, *size)
    page.paste(image, ((page.width - image.width) // 2, (page.height - image.height) // 2))
    return page


def screenshot(image: Picture, chance: random.Random, others: Others) -> Picture:
    """A drawn page of a phone or a desktop, with text and other pictures' thumbnails."""
    size, room = chance.choice([((1080, 2340), (1000, 1200)), ((1920, 1080), (900, 700))])
    paper, ink = chance.choice([("white", "black"), ("#15202b", "white")])
    page = Image.new("RGB", size, paper)
    for y in range(10, size[1], 56):
        write(page, (130, y), 26, chance, fill=ink, words=chance.randint(3, size[0] // 70))
    for y in range(20, size[1], 280):
        page.paste(ImageOps.fit(chance.choice(others), (96, 96)), (16, y))
    image = ImageOps.expand(fitted(image, *room), 16, paper)
    page.paste(image, ((size[0] - image.width) // 2, chance.randint(100, size[1] - image.height)))
    return page


def grid(image: Picture, chance: random.Random, others: Others) -> Picture:
    """2 by 2 or 3 by 3, whole or cut to squares as on a profile page."""
    count, cut = chance.choice([2, 3]), chance.random() < 0.5
    cell, page = POSTED_PX // count, Image.new("RGB", (POSTED_PX, POSTED_PX), "white")
    tiles = [image, *chance.choices(others, k=count**2 - 1)]
    chance.shuffle(tiles)
    for number, tile in enumerate(tiles):
        tile = ImageOps.fit(tile, (cell - 6, cell - 6)) if cut else fitted(tile, cell - 6)
        page.paste(tile, (number % count * cell + 3, number // count * cell + 3))
    return page


def collage(image: Picture, chance: random.Random, others: Others) -> Picture:
    """Tilted among four others, the last of which overlaps a corner."""
    page = scenery((1400, 1400), chance)

    def drop(tile: Picture, side: float, x: float, y: float) -> None:
        tile = fitted(tile, side).convert("RGBA")
        tile = tile.rotate(chance.uniform(-20, 20), BICUBIC, expand=True)
        page.paste(tile, (round(x - tile.width / 2), round(y - tile.height / 2)), tile)

    for x, y in [(300, 300), (1100, 350), (350, 1100)]:
        drop(chance.choice(others), 600, x, y)
    drop(image, chance.uniform(600, 800), 700, 700)
    drop(chance.choice(others), 500, 1080, 1080)
    return page


def turned(image: Picture, chance: random.Random, others: Others) -> Picture:
    """By a few degrees, a right angle or any angle."""
    angle = chance.choice(
        [chance.uniform(-10, 10), chance.choice([90, 180, 270]), chance.uniform(0, 360)]
    )
    return image.rotate(angle, BICUBIC, expand=chance.random() < 0.5, fillcolor=colour(chance))


def mirrored(image: Picture, chance: random.Random, others: Others) -> Picture:
    return ImageOps.mirror(image)


def cropped(area: float) -> Edit:
    """To a share of the area, anywhere, in a shape from 3:4 to 4:3 of the picture's own."""

    def crop(image: Picture, chance: random.Random, others: Others) -> Picture:
        shape = chance.uniform(3 / 4, 4 / 3)
        width, height = image.width * (area * shape) ** 0.5, image.height * (area / shape) ** 0.5
        x, y = chance.uniform(0, image.width - width), chance.uniform(0, image.height - height)
        return image.crop((x, y, x + width, y + height))

    return crop


def background(image: Picture, chance: random.Random, others: Others) -> Picture:
    """Over a busy background, which also replaces any white that touches the picture's edge."""
    white = np.pad(np.asarray(image).min(2) > 245, 1, constant_values=True).astype(np.uint8)
    cv2.floodFill(white, None, (0, 0), 2)
    page = scenery((round(image.width * 1.3), round(image.height * 1.3)), chance)
    at = chance.randint(0, page.width - image.width), chance.randint(0, page.height - image.height)
    page.paste(image, at, Image.fromarray(white[1:-1, 1:-1] != 2))
    return page


def filtered(image: Picture, chance: random.Random, others: Others) -> Picture:
    """Other colours, contrast and brightness, and stretched by up to 15%."""
    for kind, low, high in [("Color", 0, 1.5), ("Contrast", 0.7, 1.3), ("Brightness", 0.8, 1.1)]:
        image = getattr(ImageEnhance, kind)(image).enhance(chance.uniform(low, high))
    return image.resize((round(image.width * chance.uniform(0.85, 1.15)), image.height))


EDITS: dict[str, Edit] = {
    "resized": resized,
    "border": border,
    "caption": caption,
    "padding": padding,
    "screenshot": screenshot,
    "grid": grid,
    "collage": collage,
    "turned": turned,
    "mirrored": mirrored,
    "third": cropped(1 / 3),
    "background": background,
    "filtered": filtered,
    "ninth": cropped(1 / 9),
}


def saved(image: Picture) -> Picture:
    file = io.BytesIO()
    image.save(file, "JPEG", quality=JPEG_QUALITY)
    return Image.open(file).convert("RGB")


def repost(image: Picture, edit: str, seed: int | str = 0, others: Others = ()) -> Picture:
    """The picture at 1,080 px or less, edited, and saved as a JPEG of quality 80."""
    chance = random.Random(f"{edit} {seed}")
    image = fitted(image, POSTED_PX) if max(image.size) > POSTED_PX else image
    return saved(EDITS[edit](image, chance, others or [scenery((400, 400), chance)]))
