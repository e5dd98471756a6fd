"""Names what an original holds and its copy does not."""

from typing import Literal

Loss = Literal[
    "gps",
    "preview",
    "private metadata",
    "damaged metadata",
    "oversized metadata",
    "conflicting credits",
    "content credentials",
    "hidden pixels",
    "cropped area",
    "layers",
    "other pictures",
    "extra channels",
    "gain map",
    "video",
    "transparency",
    "bit depth",
    "cmyk",
]

WORDS: dict[Loss, str] = {
    "gps": "the GPS position",
    "preview": "an unmarked preview",
    "private metadata": "private details (editing history, comments, file paths, serial numbers)",
    "damaged metadata": "damaged metadata",
    "oversized metadata": "a caption or other text that was too long",
    "conflicting credits": "a second author or copyright line that differs from the main one",
    "content credentials": "Content Credentials, which any edit invalidates,",
    "hidden pixels": "what was hidden under transparent areas",
    "cropped area": "the area that was cropped away",
    "layers": "the layers",
    "other pictures": "the pictures that were stored beside the main one",
    "extra channels": "saved selections and spot colours",
    "gain map": "the HDR gain map",
    "video": "the motion photo's video",
    "transparency": "transparency (it is now white)",
    "bit depth": "the extra bit depth",
    "cmyk": "the CMYK inks (the colours are now sRGB)",
}


def describe(loss: Loss) -> str:
    """Words that fit the sentence 'Removed ... from 3 copies'."""
    return WORDS[loss]
