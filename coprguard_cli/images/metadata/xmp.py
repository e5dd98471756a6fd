"""Reads the credits out of XMP, and writes a new packet that holds nothing else."""

import re
from html import escape
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from coprguard_cli.images.losses import Loss
from coprguard_cli.images.metadata import credits
from coprguard_cli.images.metadata.credits import FIELDS, Credits, Fields, Item

RDF = "http://www.w3.org/1999/02/22-rdf-syntax-ns#"
LANGUAGE = "{http://www.w3.org/XML/1998/namespace}lang"
DEFAULT_LANGUAGE = "x-default"
NAMESPACES = {
    "rdf": RDF,
    "aux": "http://ns.adobe.com/exif/1.0/aux/",
    "cc": "http://creativecommons.org/ns#",
    "dc": "http://purl.org/dc/elements/1.1/",
    "dcterms": "http://purl.org/dc/terms/",
    "exif": "http://ns.adobe.com/exif/1.0/",
    "exifEX": "http://cipa.jp/exif/1.0/",
    "hdrgm": "http://ns.adobe.com/hdr-gain-map/1.0/",
    "Iptc4xmpCore": "http://iptc.org/std/Iptc4xmpCore/1.0/xmlns/",
    "Iptc4xmpExt": "http://iptc.org/std/Iptc4xmpExt/2008-02-29/",
    "photoshop": "http://ns.adobe.com/photoshop/1.0/",
    "plus": "http://ns.useplus.org/ldf/xmp/1.0/",
    "tiff": "http://ns.adobe.com/tiff/1.0/",
    "xmp": "http://ns.adobe.com/xap/1.0/",
    "xmpRights": "http://ns.adobe.com/xap/1.0/rights/",
}
PREFIXES = {address: prefix for prefix, address in NAMESPACES.items()}
OTHER_NAMES = {
    "tiff:Artist": credits.CREATOR,
    "tiff:Copyright": credits.RIGHTS,
    "tiff:ImageDescription": credits.DESCRIPTION,
    "exifEX:CameraOwnerName": "aux:OwnerName",
}
PARTS = re.compile(r"Iptc4xmpCore:Ci\w+|plus:(Licensor|CopyrightOwner|ImageCreator)\w+", re.ASCII)
"""The members of structures that are kept."""
# These only choose the words for what is left out. Nothing outside FIELDS is kept either way.
DROPPED: dict[Loss, re.Pattern[str]] = {
    "gps": re.compile(r":(GPS|Gps|Latitude|Longitude|Location|City$|State$|Country)"),
    "preview": re.compile(r":(Thumbnails|PageInfo|Data)$"),
    "gain map": re.compile(r"^hdrgm:|:HDRGainMap"),
    "video": re.compile(r":(MicroVideo|MotionPhoto)"),
    "content credentials": re.compile(r"^dcterms:provenance$"),
}
TECHNICAL = re.compile(
    r"(rdf|tiff):.*|exif:(?!UserComment|MakerNote|ImageUniqueID).*|dc:format|xmp:\w+Date"
    r"|photoshop:(ColorMode|ICCProfile)|:(HasExtendedXMP|Directory|\w*(Instance|Document)ID)"
)
"""Says how the original was stored, so nobody misses it."""


def read(packet: bytes, removed: set[Loss]) -> Fields:
    declared = re.match(rb"""\s*<\?xml[^>]*encoding=["']([\w-]+)""", packet)
    try:
        text = packet.decode(declared[1].decode() if declared else "utf-8-sig", "replace")
        root = ElementTree.fromstring(text[: text.rindex(">") + 1].lstrip())
    except ElementTree.ParseError, LookupError, ValueError:
        removed.add("damaged metadata")
        return {}
    fields: Fields = {}
    for description in next(root.iter(f"{{{RDF}}}RDF"), root):
        for name, element in _properties(description):
            if name in FIELDS or name in OTHER_NAMES:
                items = _items(element)
                if name in FIELDS and items:
                    fields[name] = items
                elif items:
                    fields.setdefault(OTHER_NAMES[name], items)
            else:
                removed.update(_losses(name, element))
    return fields


def _name(tag: str) -> str:
    """With our prefix, whichever the file uses. An unknown namespace has an empty one."""
    address, _, local = tag.lstrip("{").rpartition("}")
    return f"{PREFIXES.get(address, '')}:{local}"


def _properties(node: Element) -> list[tuple[str, Element]]:
    """RDF lets a property be a child or an attribute."""
    found = [(_name(child.tag), child) for child in node]
    for tag, text in node.attrib.items():
        found.append((_name(tag), Element(tag)))
        found[-1][1].text = text
    return [(name, element) for name, element in found if name not in (":about", ":lang")]


def _items(element: Element) -> list[Item]:
    items = []
    for node in element.findall(f"*/{{{RDF}}}li") or [element]:
        members = [*_properties(node), *(pair for child in node for pair in _properties(child))]
        parts = {name: _text(member) for name, member in members if PARTS.fullmatch(name)}
        text = "" if parts else _text(node)
        if parts or text:
            items.append(Item(text, node.get(LANGUAGE, ""), tuple(parts.items())))
    return sorted(items, key=lambda item: item.language not in ("", DEFAULT_LANGUAGE))


def _text(node: Element) -> str:
    texts = (text.strip() for text in node.itertext())
    return node.get(f"{{{RDF}}}resource") or next(filter(None, texts), "")


def _losses(name: str, element: Element) -> set[Loss]:
    names = {_name(tag) for node in element.iter() for tag in (node.tag, *node.attrib)}
    found = {loss for loss, pattern in DROPPED.items() if any(map(pattern.search, names))}
    return found or (set() if TECHNICAL.fullmatch(name) else {"private metadata"})


def write(about: Credits) -> bytes:
    """Empty if there is nothing to say."""
    properties = {
        name: _property(name, items)
        for name, field in FIELDS.items()
        if field.shape and (items := [i for i in about.fields.get(name, []) if i.is_unicode])
    }
    if not properties:
        return b""
    body = "".join(properties.values())
    used = [prefix for prefix in NAMESPACES if prefix != "rdf" and f"<{prefix}:" in body]
    declarations = "".join(f' xmlns:{prefix}="{NAMESPACES[prefix]}"' for prefix in used)
    return (
        '<?xpacket begin="\ufeff" id="W5M0MpCehiHzreSzNTczkc9d"?>'
        f'<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF xmlns:rdf="{RDF}">'
        f'<rdf:Description rdf:about=""{declarations}>{body}</rdf:Description>'
        '</rdf:RDF></x:xmpmeta><?xpacket end="w"?>'
    ).encode()


def _property(name: str, items: list[Item]) -> str:
    shape = FIELDS[name].shape
    if shape == "text":
        return _element(name, items[0])
    if shape == "Alt":
        by_language = {DEFAULT_LANGUAGE: items[0]} | {i.language: i for i in items if i.language}
        rows = [_element("rdf:li", i, f' xml:lang="{escape(k)}"') for k, i in by_language.items()]
    else:
        rows = [_element("rdf:li", item) for item in items]
    return f"<{name}><rdf:{shape}>{''.join(rows)}</rdf:{shape}></{name}>"


def _element(name: str, item: Item, attributes: str = "") -> str:
    if not item.parts:
        return f"<{name}{attributes}>{escape(item.text, quote=False)}</{name}>"
    members = "".join(_element(member, Item(text)) for member, text in item.parts)
    return f'<{name}{attributes} rdf:parseType="Resource">{members}</{name}>'
