"""What a copy may say about itself. Whatever is not listed here is never written."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple


class Field(NamedTuple):
    """Where each kind of block keeps one fact."""

    shape: Literal["text", "Seq", "Bag", "Alt"] | None
    """In XMP: one value, an ordered list, a set, or one text in several languages."""
    exif: int | None = None
    iptc: tuple[int, int] | None = None
    """The data set in record 2, and the most bytes that it may hold."""
    png: str | None = None


CREATOR, RIGHTS, TITLE, KEYWORDS = "dc:creator", "dc:rights", "dc:title", "dc:subject"
DESCRIPTION, DATA_MINING = "dc:description", "plus:DataMining"
COPYRIGHTED, RIGHTS_URL = "xmpRights:Marked", "xmpRights:WebStatement"
FIELDS = {
    CREATOR: Field("Seq", 0x13B, (80, 32), "Author"),
    RIGHTS: Field("Alt", 0x8298, (116, 128), "Copyright"),
    TITLE: Field("Alt", None, (5, 64), "Title"),
    DESCRIPTION: Field("Alt", 0x10E, (120, 2000), "Description"),
    KEYWORDS: Field("Bag", None, (25, 64)),
    "dc:contributor": Field("Bag"),
    "dc:publisher": Field("Bag"),
    "dc:source": Field("text"),
    "photoshop:AuthorsPosition": Field("text", None, (85, 32)),
    "photoshop:Credit": Field("text", None, (110, 32)),
    "photoshop:DateCreated": Field("text"),
    "photoshop:Headline": Field("text", None, (105, 256)),
    "photoshop:Source": Field("text", None, (115, 32)),
    COPYRIGHTED: Field("text"),
    RIGHTS_URL: Field("text"),
    "xmpRights:Certificate": Field("text"),
    "xmpRights:Owner": Field("Bag"),
    "xmpRights:UsageTerms": Field("Alt", png="Disclaimer"),
    "cc:attributionName": Field("text"),
    "cc:attributionURL": Field("text"),
    "cc:license": Field("text"),
    "cc:morePermissions": Field("text"),
    DATA_MINING: Field("text"),
    "plus:CopyrightOwner": Field("Seq"),
    "plus:ImageCreator": Field("Seq"),
    "plus:Licensor": Field("Seq"),
    "plus:OtherConstraints": Field("Alt"),
    "Iptc4xmpCore:AltTextAccessibility": Field("Alt"),
    "Iptc4xmpCore:CreatorContactInfo": Field("text"),
    "Iptc4xmpCore:ExtDescrAccessibility": Field("Alt"),
    "Iptc4xmpExt:DigitalSourceType": Field("text"),
    "xmp:CreateDate": Field("text"),
    "xmp:CreatorTool": Field("text", 0x131, None, "Software"),
    "aux:OwnerName": Field("text", 0xA430),
    "iptc:Contact": Field(None, iptc=(118, 128)),
    "iptc:DateCreated": Field(None, iptc=(55, 8)),
    "png:CreationTime": Field(None, png="Creation Time"),
}
"""By XMP's names, as XMP has a place for nearly all of them."""


class Item(NamedTuple):
    """One value of a field: a text, or a structure of named texts."""

    text: str
    """EXIF does not state its encoding. Bytes that are not UTF-8 are kept as lone surrogates."""
    language: str = ""
    parts: tuple[tuple[str, str], ...] = ()

    @property
    def is_unicode(self) -> bool:
        return not any("\ud800" <= letter <= "\udfff" for letter in self.text)


class Entry(NamedTuple):
    """An EXIF value: its type's code, and its bytes in big-endian order."""

    type: int
    value: bytes


Fields = dict[str, list[Item]]


@dataclass(frozen=True)
class Credits:
    fields: Fields = field(default_factory=dict)
    camera: dict[int, Entry] = field(default_factory=dict)
    """The camera's model, its settings and the date, by EXIF tag."""

    def texts(self, name: str) -> list[Item]:
        """For a block that has neither languages nor structures."""
        items = [item for item in self.fields.get(name, []) if item.text]
        return items[:1] if FIELDS[name].shape == "Alt" else items

    def line(self, name: str) -> Item:
        """For a block that has no lists either."""
        return Item("; ".join(item.text for item in self.texts(name)))


@dataclass
class Blocks:
    """A file's metadata as it was found. It is only ever read: copies are written from Credits."""

    exif: list[bytes] = field(default_factory=list)
    xmp: list[bytes] = field(default_factory=list)
    iptc: list[bytes] = field(default_factory=list)
    photoshop: list[bytes] = field(default_factory=list)
    """Image resources."""
    png_text: list[tuple[bytes, bytes]] = field(default_factory=list)
    """Chunks, by type and body."""
    text: list[tuple[str, str]] = field(default_factory=list)
    """Other texts, each under the keyword that PNG has for it."""
