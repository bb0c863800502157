import ast
import tomllib
from pathlib import Path

ROOT = Path(__file__).parents[1]
ORDER = [
    "utils",
    "cpu",
    "constraints",
    "hmm",
    "store",
    "lm",
    "logic",
    "guidance",
    "decoding",
    "evaluation",
    "training",
    "app",
]


def imported_modules(path):
    package = list(path.relative_to(ROOT).parts[:-1])
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.ImportFrom) and node.level:
            base = package[: len(package) - node.level + 1] + (node.module.split(".") if node.module else [])
            yield from ([*base, alias.name] for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.module.startswith("foreword"), f"{path} must import relatively"


def test_a_folder_imports_only_from_those_above_it():
    for rank, folder in enumerate(ORDER):
        for path in (ROOT / folder).rglob("*.py"):
            assert not {module[0] for module in imported_modules(path)} & set(ORDER[rank + 1 :]), path
    for path in ROOT.glob("[!_]*.py"):
        assert not {module[0] for module in imported_modules(path)} & set(ORDER), path


def test_the_checker_reaches_no_automaton():
    waiting, seen = [ROOT / "constraints/checker.py"], set()
    while waiting:
        seen.add(path := waiting.pop())
        for module in imported_modules(path):
            assert not {"automata", "tokens"} & set(module), path
            files = (ROOT.joinpath(*parts).with_suffix(".py") for parts in (module, module[:-1]) if parts)
            waiting += [file for file in files if file.exists() and file not in seen]
    assert len(seen) > 4


def test_every_package_is_in_the_wheel():
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["packages"]
    found = [
        path.parent.relative_to(ROOT).parts
        for folder in ORDER
        for path in (ROOT / folder).rglob("__init__.py")
    ]
    assert sorted(listed) == sorted(["foreword", *(".".join(("foreword", *parts)) for parts in found)])


def test_shipped_weights_stay_under_40_mb():
    assert 0 < sum(path.stat().st_size for path in (ROOT / "store/models").rglob("*.safetensors")) < 40e6
