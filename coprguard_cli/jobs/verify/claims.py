"""Recomputes what a report claims, from its images and the key's seed."""

import math
from dataclasses import dataclass

from coprguard_cli.errors import CoprGuardError
from coprguard_cli.jobs.audit.read import ReadImage
from coprguard_cli.jobs.audit.scores import Scorer
from coprguard_cli.jobs.verify.formats import TESTS, Record, at_least
from coprguard_cli.keys.key import Seed
from coprguard_cli.mark.version import Version
from coprguard_cli.statistics import training
from coprguard_cli.statistics.agreement import DETECTED, SUSPICIOUS, verdict_for

Z_TOLERANCE, SCORE_TOLERANCE = 0.1, 0.005
"""Decoders and processors round differently."""
LOG_P_TOLERANCE = 0.3, 0.05
"""For the same reason: of the natural logarithm, as an amount and as a share."""
ASK_FOR_ORIGINALS = "If the artist has given you the originals, pass their folder with --originals."


@dataclass(frozen=True)
class Checked:
    p_value_with_copies: float | None
    """Of the whole set, with the images that the report sets aside as reposts."""
    unconfirmed: list[str]
    """Reposts whose mark the report claims, but which this seed and these files do not show."""


class Claims:
    """One report's claims. `images` and `base` are in the order of its rows."""

    def __init__(
        self,
        record: Record,
        version: Version,
        seed: Seed,
        images: list[ReadImage],
        base: list[ReadImage],
    ) -> None:
        self._record, self._version, self._signs = record, version, version.signs(seed)
        self._images, self._base, scorer = images, base, Scorer(version, seed)
        self._rows = {row["sha256"]: row for row in record["files"]}
        self._scores = {image.sha256: scorer(image) for image in images}
        self._reposts = [i for i in images if self._rows[i.sha256]["status"] == "copy"]
        self._others = [i for i in images if self._rows[i.sha256]["status"] != "copy"]

    def check(self) -> Checked:
        """Raise at the first claim that the images do not bear out."""
        self._check_scores()
        record, unconfirmed = self._record, []
        if record["verdict"] != "withheld" and record["verdict"] != verdict_for(record["p_value"]):
            raise CoprGuardError("The report's verdict is not the one that its p-value gives.")
        if record["format"] == 1:  # it pooled reposts too, if there was nothing else
            self._check_set(self._others or self._reposts)
        else:
            on_reposts = record["subject"] == "copies" or record["training"]["from_memory"]
            unconfirmed = self._check_reposts(decisive=on_reposts)
            if not on_reposts and self._others:
                self._check_set(self._others)
            elif not on_reposts and record["verdict"] != "not_detected":
                raise CoprGuardError("The report claims training, but audits no image for it.")
        if not (self._reposts and self._others):
            return Checked(None, unconfirmed)
        readings = [image.reading for image in self._images]
        return Checked(
            training.judge_set(self._version, readings, self._signs).p_value, unconfirmed
        )

    def _check_scores(self) -> None:
        for image in self._others:
            row = self._rows[image.sha256]
            comparable = row.get("key", self._record["key"]) == self._record["key"]
            alike = abs(self._scores[image.sha256].value - row["score"]) <= SCORE_TOLERANCE
            if comparable and not image.sightings and not alike:
                raise CoprGuardError(f"The score of {image.name} is not the one in the report.")

    def _check_set(self, images: list[ReadImage]) -> None:
        record, test = self._record, TESTS[self._record["format"]]
        if record["verdict"] in {"withheld", "not_detected"}:
            return  # it accuses nobody, and the scores are checked
        found = test(record, self._version, images, self._base, self._signs)
        if not (
            _bears_out(found.p_value, record["p_value"]) and found.z >= record["z"] - Z_TOLERANCE
        ):
            raise _not_borne_out(found.p_value)

        # Calling the low scorers reposts would be a way to pick the others.
        doubtful = [
            image
            for image in self._reposts
            if self._others
            and not image.sightings
            and self._scores[image.sha256].p_value > SUSPICIOUS
        ]
        if doubtful:
            p_value = test(
                record, self._version, images + doubtful, self._base, self._signs
            ).p_value
            if p_value > (DETECTED if record["verdict"] == "detected" else SUSPICIOUS):
                raise CoprGuardError(
                    f"The verdict holds only without images that the report calls reposts, such as "
                    f"{doubtful[0].name}, and nothing here shows that they are. {ASK_FOR_ORIGINALS}"
                )

    def _check_reposts(self, *, decisive: bool) -> list[str]:
        """Returns the unconfirmed ones. If the verdict rests on reposts, one must bear it out."""
        record = self._record
        if not self._reposts:
            if decisive:
                raise CoprGuardError("The report's verdict is about reposts, but it lists none.")
            return []
        least = float(len({image.sha256 for image in self._reposts}))
        least *= at_least(record["keys_tried"], 1, "the keys tried")
        tried = at_least(record["copies"]["tried"], least, "the images tried")
        p_value = min(1.0, tried * min(self._scores[i.sha256].p_value for i in self._reposts))
        if record["subject"] != "copies":
            p_value = training.memory_p_value(p_value, tried)
        level = {"detected": DETECTED, "suspicious": SUSPICIOUS}.get(record["verdict"], 1.0)
        if decisive and not _bears_out(p_value, level):
            raise _not_borne_out(p_value, f" {ASK_FOR_ORIGINALS}")
        return [image.name for image in self._reposts if not self._is_confirmed(image, tried)]

    def _is_confirmed(self, image: ReadImage, tried: float) -> bool:
        """Whether every mark that the image's row claims is there."""
        row, score = self._rows[image.sha256], self._scores[image.sha256]
        claimed = [score.p_value] if row["marked"] else []
        if image.sightings:
            claimed += [score.by_original.get(original, 1.0) for original in row["proven"]]
        return all(_bears_out(p_value * tried, DETECTED) for p_value in claimed)


def _bears_out(found: float, stated: float) -> bool:
    amount, share = LOG_P_TOLERANCE
    return stated > 0 and math.log(found) <= math.log(stated) * (1 - share) + amount


def _not_borne_out(p_value: float, advice: str = "") -> CoprGuardError:
    return CoprGuardError(
        f"The images give '{verdict_for(p_value)}' with p = {p_value:.2g}, which is not what the "
        f"report says.{advice}"
    )
