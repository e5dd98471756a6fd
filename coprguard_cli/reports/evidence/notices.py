"""Notices to paste: one under the DMCA, and one for a site's own form.

Whatever only the artist can swear to is left for them to tick and sign.
"""

from coprguard_cli.reports.evidence.dossier import Dossier
from coprguard_cli.reports.evidence.findings import Finding
from coprguard_cli.reports.stamp_words import day
from coprguard_cli.text import counted, printable

DMCA, FORM = "dmca-notice.txt", "site-form.txt"
CUT = "-" * 20 + " send only what is below this line " + "-" * 20
NOT_ADVICE = (
    "This is a draft, and it is not legal advice. Read it through, and complete every [FILL IN]. "
    "The test shows where the images come from, and not that a law was broken: that depends on "
    "your rights, on any permission that you gave, and on exceptions such as fair use."
)
SWEARING = (
    "Tick each statement at the end only if it is true, then sign. A notice that you know to be "
    "false can make you liable for damages. The site may pass the notice, with your name and "
    "address, to the uploader, or publish it."
)
ABOUT_TRAINING = (
    "Whether training a model infringes copyright is disputed, and differs by country. The site's "
    "own form may serve you better. Consider asking a lawyer before you swear to this."
)
STATEMENTS = (
    "I have a good faith belief that use of the material in the manner complained of is not "
    "authorized by the copyright owner, its agent, or the law.",
    "The information in this notice is accurate and, under penalty of perjury, I am the owner, or "
    "am authorized to act on behalf of the owner, of an exclusive right that is allegedly "
    "infringed.",
)


def write(dossier: Dossier, attachments: list[str]) -> dict[str, str]:
    """Each notice by its file's name. The dossier must hold a claim."""
    return {DMCA: _dmca(dossier, attachments), FORM: _form(dossier, attachments)}


def _dmca(dossier: Dossier, attachments: list[str]) -> str:
    who = dossier.claimant
    pen_name = [f"I publish as: {who.name}"] if who.legal_name and who.name else []
    return _text(
        [NOT_ADVICE],
        [SWEARING],
        [ABOUT_TRAINING] if dossier.claims_training else [],
        [CUT],
        ["Subject: Notice of claimed infringement under 17 U.S.C. 512(c)(3)"],
        ["To the designated copyright agent:"],
        ["I ask you to remove, or disable access to, the material named in section 2."],
        ["1. The copyrighted work", *_works(dossier)],
        ["2. The material that I claim infringes it", *_material(dossier)],
        ["3. Why I believe so"],
        *_reasons(dossier, attachments),
        [
            "4. How to reach me",
            f"Name: {who.legal_name or who.name or _blank('your full legal name')}",
            *pen_name,
            f"Email: {who.email or _blank('your email address')}",
            f"Address: {who.address or _blank('your postal address')}",
            f"Phone: {who.phone or _blank('your phone number')}",
        ],
        ["5. Statements", *(f"[ ] {statement}" for statement in STATEMENTS)],
        [f"Signature: {_blank('your full legal name')}", f"Date: {_blank('the day you sign')}"],
    )


def _form(dossier: Dossier, attachments: list[str]) -> str:
    who = dossier.claimant
    return _text(
        [NOT_ADVICE],
        ["Copy each part into the form's field for it, and upload the comparison images."],
        [CUT],
        [
            f"Name: {who.name or _blank('your name')}",
            f"Email: {who.email or _blank('your email address')}",
        ],
        ["My work:", *_works(dossier)],
        ["What I am reporting:", *_material(dossier)],
        *_reasons(dossier, attachments),
        ["[ ] I confirm that this work is mine, and that I did not permit this use of it."],
    )


def _works(dossier: Dossier) -> list[str]:
    general = dossier.record["case"]["works"]
    copied = {repost.work.number for repost in dossier.reposts if repost.work}
    lines = []
    for work in dossier.works:
        if work.urls or work.number in copied:
            where = " ".join(work.urls) or ("see the comparison" if general else _blank("address"))
            lines.append(f"- Picture {work.number}, marked on {day(work.protected)}: {where}")
    if not general and not lines:
        general = [dossier.claimant.website or _blank("the addresses where you published it")]
    return lines + [f"- My pictures at {url}" for url in general]


def _material(dossier: Dossier) -> list[str]:
    """A line for each thing complained of. An image whose mark is not proven is never named."""
    record, lines = dossier.record, []
    general = record["case"]["addresses"]
    for repost in dossier.reposts:
        where = " ".join(repost.urls) or (repost.file.path if general else _blank("address"))
        what = f"A copy of picture {repost.work.number}" if repost.work else "An image with my mark"
        lines.append(f"- {what} (comparison {repost.number}): {where}")
    if model := record.get("model"):
        lines.append(f"- The model file {model['name']}, with the SHA-256 {model['sha256']}")
    elif dossier.claims_training and not record["training"]["from_memory"]:
        rows = [row for row in record["files"] if row["status"] == "scored"]
        images = counted(record["training"]["images"], "image")
        generated = record["training"]["generated"]
        lines.append(
            f"- The model that generated {images}" if generated else f"- A set of {images}"
        )
        lines += [f"- One image of that set: {url}" for row in rows for url in row["urls"]]
    pages = general or ([_blank("the address of its page")] if dossier.claims_training else [])
    return lines + [f"- Found at {url}" for url in pages]


def _reasons(dossier: Dossier, attachments: list[str]) -> list[list[str]]:
    prompts, stamped = dossier.record["case"]["prompts"], dossier.stamped
    dates = []
    if stamped.key_time:
        dates.append(
            f"An independent timestamp ({', '.join(stamped.authorities)}) shows that my key "
            f"existed on {day(stamped.key_time)}."
        )
    return [
        ["I put an invisible mark, made from a secret key, into my pictures.", *dates],
        *([_reason(finding)] for finding in dossier.claims),
        [f"Prompt used: {prompt}" for prompt in prompts],
        [
            f"I tested this with CoprGuard on {day(dossier.record['time'])}. Its signed report "
            "gives the method and the SHA-256 of each file.",
            f"Attached: {', '.join(attachments)}",
        ],
    ]


def _reason(finding: Finding) -> str:
    assert finding.claim is not None
    claim = finding.claim.format(their="my")
    premise = f" {finding.premise}" if finding.premise else ""
    return f"A test for that mark indicates that {claim}. {finding.certainty}{premise}"


def _blank(what: str) -> str:
    return f"[FILL IN: {what}]"


def _text(*paragraphs: list[str]) -> str:
    """Join paragraphs of lines. None is wrapped, and nobody else's text can start a new one."""
    return "\n\n".join("\n".join(map(printable, lines)) for lines in paragraphs if lines) + "\n"
