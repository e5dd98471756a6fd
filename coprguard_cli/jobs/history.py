"""What an audit takes from the ledger and adds to it. A lost ledger never stops an audit."""

import os
from contextlib import closing

import numpy as np
from numpy.typing import NDArray

from coprguard_cli.images.picture import Pixels
from coprguard_cli.jobs import picking
from coprguard_cli.jobs.survey import UNRECORDED, Survey
from coprguard_cli.keys.key import now
from coprguard_cli.ledger.database import Ledger, LedgerError, PastAudit
from coprguard_cli.mark.versions import CURRENT
from coprguard_cli.matching import copies
from coprguard_cli.statistics.agreement import Verdict, has_picture_layer


class History:
    def __init__(self) -> None:
        self.problem = ""
        try:
            with closing(Ledger(create=False)) as book:
                records = book.protections()
        except LedgerError as error:
            records, self.problem = [], str(error)
        self.knows_pictures = bool(records)
        names = {
            record: os.path.basename(os.fsdecode(record.original)) for record in reversed(records)
        }
        self._by_hash = {record.output_sha256: name for record, name in names.items()}
        thumbnails = {record.thumbnail: name for record, name in names.items()}
        self._originals = copies.Originals((n, copies.unpack(t)) for t, n in thumbnails.items())

    def find_copy(self, sha256: str, thumbnail: Pixels, z: NDArray[np.float64]) -> str | None:
        known = self._by_hash.get(sha256) or self._originals.find(thumbnail)
        return known or (UNRECORDED if has_picture_layer(CURRENT, z) else None)

    def picked_from(
        self, images: Survey, fingerprint: str, verdict: Verdict, *, worst: bool = False
    ) -> PastAudit | None:
        try:
            with closing(Ledger(create=False)) as book:
                return picking.picked_from(
                    _traits(images), verdict, book.audits(fingerprint), worst=worst
                )
        except LedgerError as error:
            self.problem = str(error)
            return None

    def log(
        self, images: Survey, column: int, fingerprint: str, verdict: Verdict, p_value: float | None
    ) -> None:
        hashes = b"".join(bytes.fromhex(image.sha256) for image in images.images)
        scores = np.array([image.scores[column] for image in images.images], "<f4").tobytes()
        about = now(), fingerprint, CURRENT.number, verdict, p_value
        try:
            with closing(Ledger()) as book:
                book.add_audit(PastAudit(*about, hashes, _traits(images).tobytes(), scores))
        except LedgerError as error:
            self.problem = str(error)


def _traits(images: Survey) -> picking.Traits:
    return np.array([image.traits for image in images.images])
