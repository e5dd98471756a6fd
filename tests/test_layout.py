import ast

from tests.helpers import ROOT

ORDER = [
    "commands",
    "app",
    "training",
    "reports",
    "jobs",
    "generators",
    "spectra",
    "ledger",
    "statistics",
    "matching",
    "mark",
    "keys",
    "images",
]
ONLY_IN = {"torch": "training/", "typer": "commands/", "onnxruntime": "mark/networks.py"}


def imports():
    package = ROOT / "coprguard_cli"
    for path in package.glob("*/**/*.py"):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import | ast.ImportFrom):
                name = node.module if isinstance(node, ast.ImportFrom) else node.names[0].name
                yield path.relative_to(package).as_posix(), name.split(".")


def test_imports_point_one_way():
    upward = [
        (file, name)
        for file, name in imports()
        if name[0] == "coprguard_cli"
        and set(name[1:2]) & set(ORDER[: ORDER.index(file.split("/")[0])])
    ]
    assert upward == []


def test_heavy_libraries_stay_in_their_place():
    users = [(file, name[0]) for file, name in imports() if name[0] in ONLY_IN]
    assert {library for _, library in users} == set(ONLY_IN)
    assert [
        (file, library) for file, library in users if not file.startswith(ONLY_IN[library])
    ] == []
