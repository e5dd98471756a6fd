import ast

from tests.helpers import ROOT

PACKAGE = ROOT / "coprguard_cli"
ORDER = [
    "commands",
    "app",
    "training",
    "reports",
    "jobs",
    "generators",
    "spectra",
    "ledger",
    "stamps",
    "statistics",
    "matching",
    "mark",
    "keys",
    "images",
]
ENTRY_POINTS = {"__init__.py", "__main__.py", "api.py"}
"""They stand above every package. The other top-level modules stand below."""
ONLY_IN = {
    "torch": ("training/", "generators/"),
    "typer": ("commands/",),
    "onnxruntime": ("mark/networks.py",),
}


def imports():
    for path in PACKAGE.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import | ast.ImportFrom):
                prefix = [node.module] if isinstance(node, ast.ImportFrom) else []
                for alias in node.names:
                    name = ".".join([*prefix, alias.name])
                    yield path.relative_to(PACKAGE).as_posix(), name.split(".")


def above(file):
    if "/" in file:
        return ORDER[: ORDER.index(file.split("/")[0])]
    return [] if file in ENTRY_POINTS else ORDER


def test_imports_point_one_way():
    ours = [(file, name) for file, name in imports() if name[0] == "coprguard_cli"]
    assert [(file, name) for file, name in ours if set(name[1:2]) & set(above(file))] == []


def test_no_key_can_reach_the_search_for_reposts():
    used = {name[1] for file, name in imports() if file.startswith("matching/") and name[1:]}
    assert "images" in used
    assert not used & {"keys", "statistics"}


def test_heavy_libraries_stay_in_their_place():
    users = [(file, name[0]) for file, name in imports() if name[0] in ONLY_IN]
    assert {library for _, library in users} == set(ONLY_IN)
    assert [
        (file, library) for file, library in users if not file.startswith(ONLY_IN[library])
    ] == []
