"""What an audit takes from the ledger and adds to it. A lost ledger never stops an audit."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from pathlib import Path

from coprguard_cli.images.picture import Pixels
from coprguard_cli.jobs.audit.read import ReadImage
from coprguard_cli.jobs.audit.result import AuditResult
from coprguard_cli.ledger import references, stamps
from coprguard_cli.ledger.audits import AuditedImage, Audits
from coprguard_cli.ledger.database import Ledger, LedgerError
from coprguard_cli.ledger.pictures import Pictures, Protection
from coprguard_cli.mark.version import Version
from coprguard_cli.matching.alignment import Match
from coprguard_cli.progress import Progress
from coprguard_cli.statistics.training import ImageSet


class History(ExitStack):
    """The ledger, for the length of a `with`. Where it fails, an empty one answers instead."""

    def __init__(self, progress: Progress, *, empty: bool = False) -> None:
        super().__init__()
        self.problem = ""
        self._empty = self.enter_context(Ledger(create=False, file=Path(":memory:")))
        try:
            self._ledger = self._empty if empty else self.enter_context(Ledger())
        except LedgerError as error:
            self.problem, self._ledger = str(error), self._empty
        self.first_protected = self._ask(lambda ledger: Pictures(ledger).first_time())
        self._finder = self._ask(lambda ledger: references.finder(ledger, progress))

    def find(self, image: Pixels) -> list[Match]:
        try:
            return self._finder.find(image)
        except LedgerError as error:
            self.problem = str(error)
            return []

    def copied_in(self, sha256: str) -> str | None:
        records = self._ask(lambda ledger: Pictures(ledger).of_copy(sha256))
        return records[0].original_sha256 if records else None

    def shape(self, original_sha256: str) -> tuple[int, int] | None:
        shapes = [(r.height, r.width) for r in self._records(original_sha256) if r.height]
        return shapes[0] if shapes else None

    def name(self, original_sha256: str) -> str | None:
        records = self._records(original_sha256)
        return records[0].name if records else None

    def keys_ever(self) -> int:
        return self._ask(stamps.count_keys)

    def count_images(self, images: Sequence[ReadImage]) -> ImageSet:
        rows = [AuditedImage(i.sha256, i.folder, i.traits, i.reading) for i in images]
        return self._ask(lambda ledger: Audits(ledger).count_images(rows))

    def count_reposts(self, images: Sequence[ReadImage]) -> int:
        return self._ask(lambda ledger: Audits(ledger).count_reposts(i.sha256 for i in images))

    def add_verdict(self, result: AuditResult, version: Version) -> None:
        row = result.time, result.key.fingerprint, version.number, result.verdict, result.p_value
        self._ask(lambda ledger: Audits(ledger).add_verdict(*row))

    def notes(self) -> list[str]:
        """What the user must know of the ledger's state."""
        if self.problem:
            return [f"{self.problem} Without it, edited reposts and picked sets go unnoticed."]
        if not self.first_protected:
            return [
                "This computer has no record of your pictures, so edited reposts of them go "
                "unnoticed. Restore your backup, or run protect on your originals again."
            ]
        return []

    def _records(self, original_sha256: str) -> list[Protection]:
        return self._ask(lambda ledger: Pictures(ledger).of_original(original_sha256))

    def _ask[Value](self, question: Callable[[Ledger], Value]) -> Value:
        """Ask the ledger, or after its first failure the empty one: a locked one is slow."""
        try:
            return question(self._ledger)
        except LedgerError as error:
            self.problem, self._ledger = str(error), self._empty
            return question(self._empty)
