"""What a run asks of a copy, and whether a copy from an earlier run will do."""

from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple, get_args

from coprguard_cli.choices import Strength
from coprguard_cli.jobs import marking
from coprguard_cli.jobs.protect.destinations import Plan, file_state
from coprguard_cli.jobs.protect.result import ProtectOptions
from coprguard_cli.keys.key import Key
from coprguard_cli.ledger.pictures import Pictures, Protection
from coprguard_cli.mark.versions import CURRENT


class Settings(NamedTuple):
    """All that decides a copy besides its original, as the ledger spells it."""

    fingerprint: str = ""
    version: str = ""
    strength: str = ""
    max_size: str = ""
    format: str = ""
    opt_out: str = ""

    @classmethod
    def of(cls, record: Protection) -> Settings:
        return cls(*record.settings.split()[: len(cls._fields)])

    @classmethod
    def asked(cls, key: Key, recipe: marking.Recipe) -> Settings:
        layout = recipe.max_size, recipe.format, recipe.opt_out
        return cls(*map(str, (key.fingerprint, CURRENT.number, recipe.strength, *layout)))

    @property
    def layout(self) -> tuple[str, ...]:
        return self.max_size, self.format, self.opt_out

    @property
    def longest_px(self) -> int | None:
        return int(self.max_size) if self.max_size.isdigit() else None

    def __str__(self) -> str:
        return " ".join(self)


def usual_max_size(plan: Plan, pictures: Pictures) -> int | None:
    """The size that most copies in the output folders were shrunk to, as they were last written."""
    records = pictures.all()
    if not any(Settings.of(record).longest_px for record in records):
        return None
    here = [record for record in records if plan.is_in_output(record.output_path)]
    # A copy that was made a second time keeps its first date, so the file itself is asked.
    here.sort(key=lambda record: record.file_state.endswith(";" + file_state(record.output_path)))
    sizes = {record.output: Settings.of(record).longest_px for record in here}
    return Counter(reversed(sizes.values())).most_common(1)[0][0] if sizes else None


@dataclass(frozen=True)
class Request:
    options: ProtectOptions
    key: Key
    """For the pictures that are marked in this run."""
    stored: list[Key]
    """Every key whose mark this computer can find."""
    usual_max_size: int | None
    """Of the copies in the output folders, for a picture that is new there."""

    def recipe(self, earlier: list[Protection], here: list[Protection]) -> marking.Recipe:
        """For a picture with these records, of which the last counts most.

        What was not asked stays as it was: the strength as in any `earlier` copy, and the size as
        in those `here`, so that a folder of small copies never gets full-size ones by an oversight.
        """
        strengths: dict[str, Strength] = {name: name for name in get_args(Strength)}
        had = (strengths.get(Settings.of(record).strength) for record in reversed(earlier))
        options, max_size = self.options, self.options.max_size
        strength: Strength = next((s for s in (options.strength, *had) if s), "standard")
        if max_size is None:
            max_size = Settings.of(here[-1]).longest_px if here else self.usual_max_size
        return marking.Recipe(strength, max_size or None, options.format, options.opt_out)

    def accepts(self, record: Protection) -> bool:
        """Whether the copy of an unchanged original can stay.

        One with an older mark or key does: it is probably published, and audits still find it.
        """
        made, asked = Settings.of(record), Settings.asked(self.key, self.recipe([record], [record]))
        if not self.options.only_new and (
            made.layout != asked.layout or made.strength != asked.strength
        ):
            return False
        if not self.accepts_key(record.fingerprint):
            return False
        # An earlier release passed on pictures that had kept only a part of their mark.
        return made.version == asked.version or not (self.options.remark or record.psnr is None)

    def accepts_key(self, fingerprint: str) -> bool:
        if self.options.key is not None or self.options.remark:
            return fingerprint == self.key.fingerprint
        return any(fingerprint == key.fingerprint for key in self.stored)

    def is_outdated(self, record: Protection) -> bool:
        made_with = record.fingerprint, record.mark_version
        return record.psnr is not None and made_with != (self.key.fingerprint, CURRENT.number)
