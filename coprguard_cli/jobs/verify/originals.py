"""The artist's originals as an arbiter gets them: a folder, with no ledger."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from coprguard_cli.images import batch
from coprguard_cli.images.picture import Pixels
from coprguard_cli.mark import private
from coprguard_cli.matching import reference
from coprguard_cli.matching.alignment import Match
from coprguard_cli.matching.finder import Finder
from coprguard_cli.progress import Progress


class OriginalsFolder:
    def __init__(
        self, folder: Path, stated: Mapping[str, Sequence[int]], progress: Progress
    ) -> None:
        """`stated` has the report's height and width of each picture as it was marked."""
        references: dict[str, bytes] = {}
        self._shapes: dict[str, tuple[int, int]] = {}

        def keep(image: batch.LoadedImage) -> None:
            own = image.size[::-1]
            self._shapes[image.sha256] = private.checked_shape(stated.get(image.sha256, own), own)
            references[image.sha256] = reference.make(image.pixels)

        list(batch.each_image(folder, keep, progress, "Reading originals", reference.SIDE))
        self._finder = Finder.of(references)

    def find(self, image: Pixels) -> list[Match]:
        return self._finder.find(image)

    def copied_in(self, sha256: str) -> str | None:
        return None

    def shape(self, original_sha256: str) -> tuple[int, int] | None:
        return self._shapes[original_sha256]
