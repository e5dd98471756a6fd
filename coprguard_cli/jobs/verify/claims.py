"""Recomputes what a report claims, from its images and the key's seed."""

import math
from collections.abc import Mapping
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
LEVELS = {"detected": DETECTED, "suspicious": SUSPICIOUS}
"""The highest p-value of each verdict that counts against a suspect."""
ASK_FOR_ORIGINALS = "If the artist has given you the originals, pass their folder with --originals."


@dataclass(frozen=True)
class Checked:
    p_value_with_copies: float | None
    """Of the whole set, with the images that the report sets aside as reposts."""
    unconfirmed: list[str]
    """Reposts whose mark the report claims, but which these seeds and files do not show."""


class Claims:
    """One report's claims.

    `seeds` go by their keys' fingerprints. `images` and `base` are in the order of its rows.
    """

    def __init__(
        self,
        record: Record,
        version: Version,
        seeds: Mapping[str, Seed],
        images: list[ReadImage],
        base: list[ReadImage],
    ) -> None:
        self._record, self._version, self._images, self._base = record, version, images, base
        self._rows = {row["sha256"]: row for row in record["files"]}
        self._reposts = [i for i in images if self._rows[i.sha256]["status"] == "copy"]
        self._others = [i for i in images if self._rows[i.sha256]["status"] != "copy"]
        own = seeds.get(record["key"])
        self._signs = version.signs(own) if own else None
        scorers = {fingerprint: Scorer(version, seed) for fingerprint, seed in seeds.items()}
        self._scores = {
            image.sha256: scorer(image)
            for image in images
            if (scorer := scorers.get(self._rows[image.sha256].get("key") or record["key"]))
        }
        """Of each image whose key's seed is here."""

    def check(self) -> Checked:
        """Raise at the first claim that the images do not bear out."""
        record, unconfirmed = self._record, []
        self._check_scores()
        if record["verdict"] != "withheld" and record["verdict"] != verdict_for(record["p_value"]):
            raise CoprGuardError("The report's verdict is not the one that its p-value gives.")
        if record["format"] == 1:  # it pooled reposts too, if there was nothing else
            self._check_set(self._others or self._reposts)
        else:
            self._check_count_of_reposts()
            if record["subject"] == "copies" or record["training"]["from_memory"]:
                self._check_clearest_repost()
            else:
                self._check_set(self._others)
            unconfirmed = [image.name for image in self._reposts if not self._is_confirmed(image)]
        if not (self._reposts and self._others and self._signs):
            return Checked(None, unconfirmed)
        whole = training.judge_set(self._version, [i.reading for i in self._images], self._signs)
        return Checked(whole.p_value, unconfirmed)

    def _check_scores(self) -> None:
        for image in self._others:
            score, stated = self._scores.get(image.sha256), self._rows[image.sha256]["score"]
            if score and not image.sightings and abs(score.value - stated) > SCORE_TOLERANCE:
                raise CoprGuardError(f"The score of {image.name} is not the one in the report.")

    def _check_set(self, images: list[ReadImage]) -> None:
        """Check a verdict that rests on these images together."""
        record, test = self._record, TESTS[self._record["format"]]
        if record["verdict"] not in LEVELS:
            return  # it accuses nobody
        if not images:
            raise CoprGuardError("The report claims training, but audits no image for it.")
        assert self._signs is not None
        found = test(record, self._version, images, self._base, self._signs)
        if not (
            _bears_out(found.p_value, record["p_value"]) and found.z >= record["z"] - Z_TOLERANCE
        ):
            raise _not_borne_out(found.p_value)

        # Calling the low scorers reposts would be a way to pick the others.
        doubtful = [
            image
            for image in self._reposts
            if self._others and not image.sightings and self._p_value(image) > SUSPICIOUS
        ]
        if not doubtful:
            return
        found = test(record, self._version, images + doubtful, self._base, self._signs)
        if found.p_value > LEVELS[record["verdict"]]:
            raise CoprGuardError(
                f"The verdict holds only without images that the report calls reposts, such as "
                f"{doubtful[0].name}, and nothing here shows that they are. {ASK_FOR_ORIGINALS}"
            )

    def _check_count_of_reposts(self) -> None:
        """Every claim of a repost must be of a listed image, so that it is tested."""
        stated = self._record["copies"]
        claimed = sum(row["marked"] for row in self._record["files"])
        tested = sum(self._rows[image.sha256]["marked"] for image in self._reposts)
        is_detected = stated["verdict"] == "detected"
        if not stated["marked"] == claimed == tested or is_detected != bool(tested):
            raise CoprGuardError("The report's answer about reposts does not fit its own files.")

    def _check_clearest_repost(self) -> None:
        """Check a verdict that rests on one repost. Its p-value depends on the signer's ledger."""
        record = self._record
        if record["verdict"] not in LEVELS:
            return
        if not self._reposts:
            raise CoprGuardError("The report's verdict is about reposts, but it lists none.")
        p_value = min(1.0, self._tried() * min(map(self._p_value, self._reposts)))
        if record["subject"] != "copies":
            p_value = training.memory_p_value(p_value, self._tried())
        if not _bears_out(p_value, LEVELS[record["verdict"]]):
            raise _not_borne_out(p_value, f" {ASK_FOR_ORIGINALS}")

    def _is_confirmed(self, image: ReadImage) -> bool:
        """Whether every mark that a repost's row claims is there."""
        row = self._rows[image.sha256]
        if not row["marked"]:
            return True
        score = self._scores[image.sha256]
        claimed = [score.p_value]
        if image.sightings:
            claimed += [score.by_original.get(original, 1.0) for original in row["proven"]]
        return all(_bears_out(p_value * self._tried(), DETECTED) for p_value in claimed)

    def _p_value(self, image: ReadImage) -> float:
        score = self._scores.get(image.sha256)
        return score.p_value if score else 1.0

    def _tried(self) -> float:
        keys = at_least(self._record["keys_tried"], 1, "the keys tried")
        least = keys * len({image.sha256 for image in self._reposts})
        return at_least(self._record["copies"]["tried"], least, "the images tried")


def _bears_out(found: float, stated: float) -> bool:
    amount, share = LOG_P_TOLERANCE
    return stated > 0 and math.log(found) <= math.log(stated) * (1 - share) + amount


def _not_borne_out(p_value: float, advice: str = "") -> CoprGuardError:
    return CoprGuardError(
        f"The images give '{verdict_for(p_value)}' with p = {p_value:.2g}, which is not what the "
        f"report says.{advice}"
    )
