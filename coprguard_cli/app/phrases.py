"""The shared sentences, with each command or option in them swapped for the control's name."""

import re

from coprguard_cli.text import printable

CONTROLS = {
    r" --only-new": " with 'Only new pictures' ticked",
    r"--strength (\w+)": r"the setting 'Strength: \1'",
    r"--format (\w+)": r"the setting 'Format: \1'",
    r"--max-size (\d+)": r"the setting 'Longer side: \1 px'",
    r"use --full-size": "choose a larger 'Longer side' (in Settings)",
    r"--force": "'Move files that are in the way' (in Settings)",
    r"add --remark": "tick 'Renew older marks' (in Settings)",
    r"another -o\b": "another folder for the copies (in Settings)",
    r"\(--generated\)": "(the tick box under the images)",
    r"pass their folder with --originals": "choose their folder as 'Your originals' (in Settings)",
    r"--originals": "'Your originals'",
    r"--baseline": "the base model's images",
    r"as --prompt": "as the prompt (in Settings)",
    r"\(--url\)": "('Where you found it')",
    r"\(--work\)": "('Where you published your work')",
    r"\(--work FILE\)": "('Pictures of yours to show')",
    r"\(coprguard claimant\)": "(in the form)",
    r"\(coprguard stamp\)": "(in My pictures)",
    r"with 'coprguard key import FILE'": "in Key and backup",
    r"'coprguard key list'": "Key and backup",
    r": coprguard key new NAME": ".",
    r"'?coprguard doctor --repair'?": "Repair (in Key and backup)",
    r" Run: coprguard key export \S+": "",
    r"run 'coprguard key use NAME' or 'coprguard key new NAME'": "go to Key and backup",
    r"with 'coprguard key use NAME'": "in Key and backup",
    r"'coprguard protect'": "Protect",
}


def lines(*texts: str | None) -> list[str]:
    """Sentences for the page, less the missing ones."""
    return [for_window(text) for text in texts if text]


def without_p_values(*texts: str) -> list[str]:
    """Sentences less their p-values, which they also give as odds in words."""
    return [re.sub(r" \(p = [-+.e\d]+\)", "", text) for text in lines(*texts)]


def for_window(text: str) -> str:
    for phrase, control in CONTROLS.items():
        text = re.sub(rf"(?<![\w-]){phrase}" if phrase[0] == "-" else phrase, control, text)
    return printable(text)
