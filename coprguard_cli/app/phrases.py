"""The shared sentences, with each command or option in them swapped for the control's name."""

import re

from coprguard_cli.text import printable

CONTROLS = {
    r"--strength (\w+)": r"the strength '\1' (in Settings)",
    r"--format (\w+)": r"the format '\1' (in Settings)",
    r"(with|or|use) --max-size( \d+)?": r"\1 a shorter 'Longer side' (in Settings)",
    r"--force": "'Move files that are in the way' (in Settings)",
    r"add --remark": "tick 'Renew older marks' (in Settings)",
    r"another -o\b": "another folder for the copies (in Settings)",
    r"\(--generated\)": "(the tick box under the images)",
    r"\(--url\)": "('Where you found it')",
    r"\(--work\)": "('Where you published your work')",
    r"\(--work FILE\)": "('Pictures of yours to show')",
    r"\(coprguard claimant\)": "(in the form)",
    r"\(coprguard stamp\)": "(in My pictures)",
    r"with 'coprguard key import FILE'": "in Key and backup",
    r"'coprguard key list'": "Key and backup",
    r": coprguard key new NAME": ".",
    r"'?coprguard doctor --repair'?": "Repair (in Key and backup)",
    r"'coprguard protect'": "Protect",
}


def lines(*texts: str | None) -> list[str]:
    """Sentences for the page, less the missing ones."""
    return [for_window(text) for text in texts if text]


def without_p_values(*texts: str) -> list[str]:
    """The sentences state the odds in words too. The figure goes under "The statistics"."""
    return [re.sub(r" \(p = [-+.e\d]+\)", "", text) for text in lines(*texts)]


def for_window(text: str) -> str:
    for phrase, control in CONTROLS.items():
        text = re.sub(rf"(?<![\w-]){phrase}" if phrase[0] == "-" else phrase, control, text)
    return printable(text)
