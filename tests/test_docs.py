"""Runs the commands on each page, in order, in a folder laid out as the pages assume."""

import itertools
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import typer
from PIL import Image

from coprguard_cli.commands.main import app
from tests.helpers import ROOT, folder_of

PAGES = [ROOT / "README.md", ROOT / "weights/MODEL_CARD.md", *sorted(ROOT.glob("docs/*.md"))]
TEXT = "\n".join(page.read_text("utf-8") for page in PAGES)
WRITING = {"-o", "--report", "--csv", "--notice", "--plot"}
TINY = {
    "watermark": "--steps 1 --round-trips 0",
    "diffusion": "--resolution 128 --crop 32 --steps 1 --samples 1 --sampling-steps 1 --no-control",
}


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text("utf-8"), re.DOTALL)


def commands(page):
    lines = [part for block in blocks(page, "sh") for part in re.split(r"\n| && ", block)]
    words = [shlex.split(line.removeprefix(".venv/bin/")) for line in lines if line]
    return [command for command in words if command[0] in {"coprguard", "accelerate"}]


RUNNABLE = [page for page in PAGES if commands(page) or blocks(page, "python")]


def check(arguments, result):
    """The command worked, wrote what it names, found the repost, and printed no unknown field."""
    assert result.status == 0, (arguments, result.err)
    for option, value in itertools.pairwise(arguments):
        assert option not in WRITING or Path(value).exists(), arguments
    if "--json" in arguments:
        assert [name for name in result.json if not re.search(f'[`"]{name}[`"]', TEXT)] == []
    elif arguments[0] == "audit" and Path("suspect_images/repost.jpg").exists():
        assert "repost.jpg  (shows 0.png; mark proven)" in result.out


@pytest.mark.parametrize("page", RUNNABLE, ids=lambda page: page.name)
def test_the_commands_run(page, cli, monkeypatch, request):
    monkeypatch.setenv("COPRGUARD_PASSPHRASE", "correct horse")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    shutil.copytree(ROOT / "docs/sample-art", "docs/sample-art")
    for name, first, count in [
        ("art", 0, 2),
        ("suspect_images", 2, 2),
        ("base_images", 4, 2),
        ("clean", 6, 20),
    ]:
        folder_of(name, range(first, first + count))
    if page.name == "training.md":
        Path(request.getfixturevalue("stable_diffusion")).rename("my-stable-diffusion")
    elif page.name == "commands.md":
        request.getfixturevalue("key")  # a random key would refuse one baseline in a thousand

    for program, *arguments in commands(page):
        if "train" in arguments:
            arguments += TINY[arguments[arguments.index("train") + 1]].split()
            arguments += ["--model", "pixel"] * (
                "diffusion" in arguments and "--model" not in arguments
            )
        if program == "accelerate":
            launch = [sys.executable, "-m", "accelerate.commands.launch", *arguments[1:]]
            subprocess.run(launch, check=True, capture_output=True)
        else:
            check(arguments, cli(*arguments))
        if not Path("suspect_images/repost.jpg").exists() and Path("art-protected").exists():
            Image.open("art-protected/0.png").save("suspect_images/repost.jpg", quality=90)
    for code in blocks(page, "python"):
        exec(code, {})


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / file if file else page
        assert target.exists(), file
        assert not anchor or anchor in anchors(target), f"{file}#{anchor}"


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text("utf-8").lower(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).replace(" ", "-") for heading in headings}


def options(command):
    for parameter in command.params:
        if parameter.param_type_name == "option" and not parameter.hidden:
            yield parameter.opts + parameter.secondary_opts
    for subcommand in getattr(command, "commands", {}).values():
        yield from options(subcommand)


def test_every_option_is_in_the_docs():
    named = set(re.findall(r"--[\w-]+", TEXT)) | {"--show-completion"}
    assert [names for names in options(typer.main.get_command(app)) if not named & set(names)] == []


def test_ci_runs_the_readmes_test_command():
    (command,) = (block for block in blocks(ROOT / "README.md", "sh") if "pytest" in block)
    assert (ROOT / ".ci/run").read_text().endswith(command)
