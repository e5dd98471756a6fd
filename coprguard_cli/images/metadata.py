"""Makes metadata fit to publish: credits stay; positions and unmarked previews go."""

import struct
from dataclasses import replace
from typing import Literal
from xml.dom import minidom
from xml.parsers.expat import ExpatError

from PIL import ExifTags, Image

from coprguard_cli.images.picture import Metadata

Removed = Literal["gps", "preview", "damaged metadata"]

RDF = "http://www.w3.org/1999/02/22-rdf-syntax-ns#"
PLUS = "http://ns.useplus.org/ldf/xmp/1.0/"
NO_TRAINING = "http://ns.useplus.org/ldf/vocab/DMI-PROHIBITED-AIMLTRAINING"
OURS = "urn:coprguard:xmp:1"
EMPTY_XMP = f'<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF xmlns:rdf="{RDF}"/></x:xmpmeta>'.encode()
PREVIEW_PROPERTIES = {"Thumbnails", "PageInfo", "Data"}
STALE_PROPERTIES = {
    *("HasExtendedXMP", "Directory"),  # they describe bytes that are not copied
    "DocumentAncestors",  # Photoshop's list can outgrow a JPEG segment
    "Orientation",  # EXIF's is the one that counts, and a second could contradict it
    "KeyFingerprint",
}


def for_publication(
    metadata: Metadata, orientation: int, fingerprint: str, *, opt_out: bool
) -> tuple[Metadata, list[Removed]]:
    """Also returns what was removed. The key's fingerprint is added, and the IPTC opt-out."""
    removed: set[Removed] = set()
    if metadata.has_position:
        removed.add("gps")
    if metadata.has_preview:
        removed.add("preview")
    try:
        exif = _exif(metadata.exif, orientation, removed) if metadata.exif else None
    except (SyntaxError, struct.error, TypeError, ValueError, AttributeError, OSError):
        removed.add("damaged metadata")
        upright = Image.Exif()
        upright[ExifTags.Base.Orientation] = orientation
        exif = upright.tobytes()
    try:
        xmp = _xmp(metadata.xmp or EMPTY_XMP, fingerprint, opt_out, removed)
    except (ExpatError, IndexError):  # what cannot be read cannot be cleared of a position
        removed.add("damaged metadata")
        xmp = _xmp(EMPTY_XMP, fingerprint, opt_out, removed)
    return replace(metadata, exif=exif, xmp=xmp), sorted(removed)


def _exif(raw: bytes, orientation: int, removed: set[Removed]) -> bytes:
    exif = Image.Exif()
    exif.load(raw)
    if exif.get_ifd(ExifTags.IFD.IFD1):
        removed.add("preview")  # tobytes() leaves it out
    if ExifTags.IFD.GPSInfo in exif:
        removed.add("gps")
    clean = Image.Exif()
    clean.update(_as_stored(dict(exif), without={ExifTags.IFD.GPSInfo, ExifTags.IFD.Exif}))
    # A maker's note can hold a preview and a position, and breaks when it is moved.
    without: set[int] = {ExifTags.Base.MakerNote, ExifTags.IFD.Interop}
    if details := _as_stored(exif.get_ifd(ExifTags.IFD.Exif), without):
        clean[ExifTags.IFD.Exif] = details
    if ExifTags.Base.Orientation in clean:
        clean[ExifTags.Base.Orientation] = orientation
    return clean.tobytes()


def _as_stored(tags: dict[int, object], without: set[int]) -> dict[int, object]:
    """Pillow reads text as Latin-1 but writes it as ASCII, which would turn a (c) sign into '?'."""
    return {
        tag: value.encode("latin-1") if isinstance(value, str) and not value.isascii() else value
        for tag, value in tags.items()
        if tag not in without
    }


def _xmp(raw: bytes, fingerprint: str, opt_out: bool, removed: set[Removed]) -> bytes:
    document = minidom.parseString(raw.rstrip(b"\0"))  # minidom keeps the writer's prefixes
    root = document.getElementsByTagNameNS(RDF, "RDF")[0]
    stated = False
    for element in root.getElementsByTagName("*"):
        for attribute in list(element.attributes.values()):
            stated |= attribute.localName == "DataMining"
            if attribute.prefix != "xmlns" and _unwanted(attribute.localName or "", removed):
                element.removeAttribute(attribute.name)
        stated |= element.localName == "DataMining"
        if element.parentNode and _unwanted(element.localName or "", removed):
            element.parentNode.removeChild(element)

    ours = document.createElement("rdf:Description")
    ours.setAttribute("xmlns:rdf", RDF)
    ours.setAttribute("rdf:about", "")
    properties = [("coprguard", OURS, "KeyFingerprint", fingerprint)]
    if opt_out and not stated:  # the artist's own statement stands
        properties.append(("plus", PLUS, "DataMining", NO_TRAINING))
    for prefix, namespace, name, value in properties:
        ours.setAttribute(f"xmlns:{prefix}", namespace)
        added = ours.appendChild(document.createElement(f"{prefix}:{name}"))
        added.appendChild(document.createTextNode(value))
    root.appendChild(ours)
    return "".join(node.toxml() for node in document.childNodes).encode()


def _unwanted(name: str, removed: set[Removed]) -> bool:
    if name.upper().startswith("GPS") or name in {"Latitude", "Longitude"}:
        removed.add("gps")
    elif name in PREVIEW_PROPERTIES:
        removed.add("preview")
    else:
        return name in STALE_PROPERTIES
    return True
