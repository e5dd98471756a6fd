import json
import sys
from dataclasses import dataclass

import pytest
from hypothesis import HealthCheck, settings

from coprguard_cli.commands.main import main
from coprguard_cli.keys import keyring
from tests.helpers import fixed_key, paint

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=25,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """Every test has an empty state folder and an empty working folder."""
    monkeypatch.setenv("COPRGUARD_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("COPRGUARD_AUTHORITY", "none")  # no test may reach a public one
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")
    return tmp_path / "home"


@pytest.fixture
def key():
    """A stored key that is the same in every run."""
    keyring.add(fixed_key())
    return fixed_key()


@pytest.fixture
def art(tmp_path, key):
    folder = tmp_path / "work" / "art"
    folder.mkdir()
    for number in range(3):
        paint(number).save(folder / f"{number}.png", compress_level=1)
    return folder


@dataclass
class Outcome:
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)

    @property
    def files(self):
        return {file["path"]: file for file in self.json["files"]}


@pytest.fixture
def cli(monkeypatch, capsys):
    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["coprguard", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        return Outcome(stop.value.code or 0, *capsys.readouterr())

    return run


@pytest.fixture
def stable_diffusion():
    """A pipeline of the real classes, built from configs, with random weights."""
    from tests import pipelines

    pipelines.sd1().save_pretrained("tiny-sd")
    return "tiny-sd"
