"""What a trainer recorded in a model's file. Anyone can edit it, so any field may be nonsense."""

import json
import re
from collections import Counter
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from coprguard_cli.text import printable

Size = tuple[int, int]
"""Width and height, in pixels."""

LONGEST_TEXT = 100
"""Characters kept of a name or a tag."""
MOST_TAGS, MOST_TRIGGERS, MOST_BUCKETS = 30, 5, 200
SIDES = range(64, 4097, 8)
"""Those that a trainer may have used, in pixels."""
MOST_PICTURES = 10**9
TRAINED_SINCE = datetime(2020, 1, 1, tzinfo=UTC)
"""An earlier date is a placeholder, as no such trainer existed."""


@dataclass(frozen=True)
class Training:
    """A missing or unreadable field is None or empty."""

    title: str | None = None
    base: str | None = None
    base_sha256: str | None = None
    trigger_words: tuple[str, ...] = ()
    tags: tuple[tuple[str, int], ...] = ()
    """The commonest words of the captions, with their counts."""
    pictures: int | None = None
    date: str | None = None
    """When training began, in ISO 8601."""
    buckets: tuple[Size, ...] = ()
    """The sizes to which pictures were scaled and cropped."""
    flips: bool | None = None
    random_crop: bool | None = None
    no_upscale: bool | None = None
    """Whether a picture that is smaller than the resolution was left at its size."""
    clip_skip: int | None = None
    """As kohya counts: 2 is the text encoder's last layer but one."""
    v_prediction: bool = False


def parse(metadata: dict[str, str]) -> Training:
    """Reads kohya's fields, which most trainers copy, and those of Stability's model spec."""
    datasets = _objects(_json(metadata.get("ss_datasets")))
    subsets = [subset for dataset in datasets for subset in _objects(dataset.get("subsets"))]
    folders = _objects(_json(metadata.get("ss_dataset_dirs"))) or subsets
    pictures = sum(_count(folder.get("img_count")) for folder in folders) or None
    tags: Counter[str] = Counter()
    for counts in _objects(_json(metadata.get("ss_tag_frequency"))):
        for tag, count in counts.items():
            tags[_text(tag) or ""] += _count(count)
    del tags[""]

    stated = [_text(word) for word in metadata.get("modelspec.trigger_phrase", "").split(",")]
    everywhere = pictures or max(tags.values(), default=0)
    triggers = [word for word in stated if word] or [t for t, n in tags.items() if n >= everywhere]
    base_hash = re.fullmatch("[0-9a-f]{64}", metadata.get("ss_new_sd_model_hash", ""))
    return Training(
        title=_text(metadata.get("modelspec.title") or metadata.get("ss_output_name")),
        base=_text(metadata.get("ss_sd_model_name")),
        base_sha256=base_hash[0] if base_hash else None,
        trigger_words=tuple(triggers[:MOST_TRIGGERS]),
        tags=tuple((+tags).most_common(MOST_TAGS)),
        pictures=pictures,
        date=_date(metadata),
        buckets=_buckets(metadata, datasets),
        flips=_switch(metadata, subsets, "flip_aug"),
        random_crop=_switch(metadata, subsets, "random_crop"),
        no_upscale=_switch(metadata, [], "bucket_no_upscale"),
        clip_skip={"2": 2, "3": 3}.get(metadata.get("ss_clip_skip", "")),
        v_prediction=metadata.get("modelspec.prediction_type") == "v",
    )


def _json(text: str | None) -> Any:
    try:
        return json.loads(text or "")
    except ValueError, RecursionError:
        return None


def _objects(container: Any) -> list[dict[str, Any]]:
    """The JSON objects in a list, or among an object's values."""
    values = list(container.values()) if isinstance(container, dict) else container
    return [v for v in values if isinstance(v, dict)] if isinstance(values, list) else []


def _count(value: Any) -> int:
    return value if type(value) is int and 0 < value < MOST_PICTURES else 0


def _text(value: str | None) -> str | None:
    text = printable((value or "").strip()[:LONGEST_TEXT])
    return None if text in ("", "None") else text


def _switch(metadata: dict[str, str], subsets: list[dict[str, Any]], name: str) -> bool | None:
    values = {metadata.get(f"ss_{name}"), *(str(subset.get(name)) for subset in subsets)}
    return "True" in values if values & {"True", "False"} else None


def _date(metadata: dict[str, str]) -> str | None:
    try:
        if started := metadata.get("ss_training_started_at"):
            date = datetime.fromtimestamp(float(started), UTC)
        else:
            date = datetime.fromisoformat(metadata.get("modelspec.date", ""))
        date = date.replace(tzinfo=date.tzinfo or UTC).astimezone(UTC)
    except ValueError, OverflowError, OSError:
        return None
    return date.isoformat(timespec="seconds") if date >= TRAINED_SINCE else None


def _buckets(metadata: dict[str, str], datasets: list[dict[str, Any]]) -> tuple[Size, ...]:
    """With buckets turned off, every picture was cropped to the resolution."""
    whole = {
        "bucket_info": _json(metadata.get("ss_bucket_info")),
        "resolution": _json(metadata.get("ss_resolution", "").replace("(", "[").replace(")", "]")),
        "enable_bucket": metadata.get("ss_enable_bucket") != "False",
    }
    sizes = []
    for dataset in [whole, *datasets]:
        if not dataset.get("enable_bucket", True):
            sizes.append(dataset.get("resolution"))
        elif isinstance(info := dataset.get("bucket_info"), dict):
            sizes += [bucket.get("resolution") for bucket in _objects(info.get("buckets"))]
    usable = {
        (size[0], size[1])
        for size in sizes
        if isinstance(size, list) and len(size) == 2 and all(_count(s) in SIDES for s in size)
    }
    return tuple(sorted(usable)[:MOST_BUCKETS])
