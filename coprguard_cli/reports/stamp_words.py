"""What a timestamp did, for the artist, and what it proves, for whoever checks a report."""

from datetime import UTC, datetime
from typing import TYPE_CHECKING

from coprguard_cli.text import counted

if TYPE_CHECKING:
    from coprguard_cli.jobs.stamp import StampResult
    from coprguard_cli.stamps.proofs import StampCheck


def day(time: str) -> str:
    """An ISO time as a date that reads the same in every country."""
    when = datetime.fromisoformat(time).astimezone(UTC)
    return f"{when.day} {when:%B %Y}"


def minute(time: str) -> str:
    return f"{day(time)}, {datetime.fromisoformat(time).astimezone(UTC):%H:%M} UTC"


def plan(result: StampResult) -> str:
    return (
        f"one hash, which stands for {_covered(result)}, to {result.url}. "
        "No picture, name or key can be read from it."
    )


def outcome(result: StampResult) -> list[str]:
    if result.time is None:
        return [f"This would send {plan(result)}"]
    if result.status == "unchanged":
        return [
            f"Everything has a timestamp already, the latest of {minute(result.time)}. "
            "Nothing was sent."
        ]
    return [
        f"{result.authority} stamped {_covered(result)} on {minute(result.time)}.",
        "Your reports will carry the proof. This date cannot be got again, so make a new backup.",
    ]


def checked(check: StampCheck) -> list[str]:
    names = " and ".join(f"'{name}'" for name in check.authorities)
    unproven = "Nothing shows that the key is older than the suspect, which the p-value assumes."
    if check.status == "untrusted":
        return [
            f"Its timestamp is NOT confirmed: it is signed as {names}, and no root certificate on "
            f"this computer vouches for that signature. {unproven}",
            "If you trust that authority, get its root certificate from the authority itself, "
            "never from the claimant, and pass it with --trust.",
        ]
    if check.status == "none":
        return [f"It has no timestamp, so its dates are the signer's word. {unproven}"]
    lines = [f"A key that it uses has no timestamp. {unproven}"]
    if check.key_time:
        lines = [
            f"A timestamp by {names} proves that the key existed on {minute(check.key_time)}, "
            + ("and covers no other key." if check.keys == 1 else f"as one of {check.keys}.")
        ]
    if check.picture_time:
        count = counted(check.stamped_pictures, "picture")
        lines.append(
            f"It proves that {count} in the report had been marked by {minute(check.picture_time)}."
        )
    if missing := check.pictures - check.stamped_pictures:
        lines.append(f"{counted(missing, 'picture has', 'pictures have')} no timestamp.")
    return [*lines, "Check that the suspect appeared after that: only then does the date count."]


def _covered(result: StampResult) -> str:
    keys = counted(result.keys, "key")
    return f"{keys} and {counted(result.pictures, 'new picture')}" if result.pictures else keys
