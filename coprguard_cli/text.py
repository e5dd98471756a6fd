"""Small pieces of wording that the terminal and the reports share."""

import re

# Controls, the marks that reverse the direction of text, and bytes that are not valid UTF-8.
UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    return UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text)


def counted(count: int, noun: str, plural: str = "") -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def odds(p_value: float) -> str:
    """A p-value as odds in words, rounded so that it never overstates."""
    if p_value <= 1e-12:
        return "less than 1 in a trillion"
    digits = str(int(1 / p_value))
    return f"at most 1 in {int(digits[:2].ljust(len(digits), '0')):,}"
