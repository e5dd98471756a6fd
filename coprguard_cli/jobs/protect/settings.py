"""What a run asks of a copy, and whether a copy from an earlier run will do."""

from dataclasses import dataclass
from typing import NamedTuple, get_args

from coprguard_cli.choices import Strength
from coprguard_cli.jobs import marking
from coprguard_cli.jobs.protect.result import ProtectOptions
from coprguard_cli.keys.key import Key
from coprguard_cli.ledger.pictures import Protection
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
    def of(cls, record: Protection) -> "Settings":
        return cls(*record.settings.split()[: len(cls._fields)])

    @classmethod
    def asked(cls, key: Key, recipe: marking.Recipe) -> "Settings":
        layout = recipe.max_size, recipe.format, recipe.opt_out
        return cls(*map(str, (key.fingerprint, CURRENT.number, recipe.strength, *layout)))

    @property
    def layout(self) -> tuple[str, ...]:
        return self.max_size, self.format, self.opt_out

    def __str__(self) -> str:
        return " ".join(self)


@dataclass(frozen=True)
class Request:
    options: ProtectOptions
    key: Key
    """For the pictures that are marked in this run."""
    stored: list[Key]
    """Every key whose mark this computer can find."""

    def recipe(self, earlier: list[Protection]) -> marking.Recipe:
        """For a picture with these records, of which the last counts most."""
        strengths: dict[str, Strength] = {name: name for name in get_args(Strength)}
        had = (strengths.get(Settings.of(record).strength) for record in reversed(earlier))
        options = self.options
        strength: Strength = next((s for s in (options.strength, *had) if s), "standard")
        return marking.Recipe(strength, options.max_size, options.format, options.opt_out)

    def accepts(self, record: Protection) -> bool:
        """Whether the copy of an unchanged original can stay.

        One with an older mark or key does: it is probably published, and audits still find it.
        """
        made, asked = Settings.of(record), Settings.asked(self.key, self.recipe([record]))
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
