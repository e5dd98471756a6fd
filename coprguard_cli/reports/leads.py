"""A model file's leads in words and as data, the same for the terminal, the app and the report."""

import os
import shlex
from typing import Any

from coprguard_cli import __version__
from coprguard_cli.generators.files import FAMILY_NAMES, HUB_NAMES
from coprguard_cli.jobs.model.leads import Leads

CAUTION = (
    "These are leads, not proof: anyone can edit what a model file says about itself. "
    "The model has not been tested for your mark."
)
SHOWN_TAGS = 12


def facts(leads: Leads) -> list[tuple[str, str]]:
    """Label and value of all that is known. The values are a stranger's text."""
    training = leads.training
    rows = {
        "File": leads.path.name,
        "SHA-256": leads.sha256,
        "Kind": leads.kind,
        "Title": training.title,
        "Made for": leads.family and FAMILY_NAMES[leads.family],
        "Base": training.base,
        "Base's SHA-256": training.base_sha256,
        "Trigger words": ", ".join(training.trigger_words),
        "Tags": ", ".join(f"{tag} ({count})" for tag, count in training.tags[:SHOWN_TAGS]),
        "Training pictures": training.pictures and f"{training.pictures:,}",
        "Trained on": training.date and training.date[:10],
    }
    return [(label, value) for label, value in rows.items() if value]


def timing(leads: Leads) -> str:
    """Whether the model can have seen the mark at all."""
    if not leads.first_protected:
        return (
            "This computer has no record of a protected picture. A model can only be detected if "
            "it was trained on copies that you protected first."
        )
    first = leads.first_protected[:10]
    if leads.training.date and leads.predates_protection:
        return (
            f"The file says that it was trained on {leads.training.date[:10]}, before you "
            f"protected your first picture on {first}. If that is true it never saw your mark, "
            "and no test can detect it, even if it was trained on your pictures."
        )
    return f"You protected your first picture on {first}. Earlier training cannot be detected."


def next_command(leads: Leads) -> str:
    """Nothing from the metadata goes into it: a stranger must not write the user's commands."""
    named = leads.family and not leads.training.base
    base = HUB_NAMES[leads.family] if leads.family and named else "BASE.safetensors"
    path = f'"{leads.path}"' if os.name == "nt" else shlex.quote(str(leads.path))
    return f"coprguard audit --model {path} --base {base} --report report.html"


def next_steps(leads: Leads) -> list[str]:
    if leads.kind == "unknown":
        return [
            "This file is neither an adapter nor a checkpoint that can be tested. Collect 100 or "
            "more images made with it, keep every one, and audit their folder."
        ]
    if leads.training.base:
        base = (
            "Download the base named above from a site that you trust, as a .safetensors file, "
            "and put its path in place of BASE.safetensors below."
        )
    elif leads.family:
        base = (
            "The file does not name its base. If the page that it came from does, download that "
            "and give its path after --base. Otherwise the command below downloads the usual one."
        )
    else:
        base = (
            "The file does not name its base. Find that on the page that it came from, download "
            "it, and put its path in place of BASE.safetensors below."
        )
    return [
        "Keep the file unchanged, and note where and when you got it.",
        base,
        f"Test it, on a computer with a good graphics card: {next_command(leads)}",
    ]


def model_record(leads: Leads) -> dict[str, Any]:
    """The file by name alone, since a report must not give away the folders of its maker."""
    training = leads.training
    return {
        "name": leads.path.name,
        "sha256": leads.sha256,
        "kind": leads.kind,
        "family": leads.family,
        "title": training.title,
        "base": training.base,
        "base_sha256": training.base_sha256,
        "trigger_words": list(training.trigger_words),
        "tags": dict(training.tags),
        "pictures": training.pictures,
        "trained": training.date,
        "predates_protection": leads.predates_protection,
    }


def as_record(leads: Leads) -> dict[str, Any]:
    return {
        "subject": "model",
        "verdict": None,
        "p_value": None,
        "summary": CAUTION,
        "model": model_record(leads),
        "first_protected": leads.first_protected,
        "version": __version__,
        "notes": [timing(leads), *leads.notes],
        "next_steps": next_steps(leads),
    }
