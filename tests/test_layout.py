import ast
import subprocess
import sys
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


CHECK_EVERY_KIND = """
import sys
from foreword.constraints import check
from foreword.constraints.parse import field_names

every = {
    "include": ["a", {"text": "dog", "position": {"max": 3}}], "ordered": True,
    "inflect": True, "case": "any",
    "exclude": ["cat", {"text": "a", "position": {"min": 2}}], "ends_with": ".", "regex": "A.*",
    "words": {"max": 2}, "sentences": {"max": 1}, "characters": {"max": 6},
    "choice": ["A dog.", "A cat."], "starts_with": "A",
    "sequence": ["A ", {"include": ["dog"]}, "."], "vocabulary": ["the"],
    "any_of": [{"include": ["dog"]}], "not": {"include": ["owl"]},
}
assert check("[1]", apart := {"json_schema": {"items": {"pattern": "a"}}}).satisfied
assert sorted(every | apart) == sorted(field_names()), "give each kind an example here"
assert check("A dog.", every).satisfied and len(check("Owl, a cat, eel", every).violations) == 15
print(*sys.modules)
"""


def test_the_checker_loads_no_automaton():
    run = subprocess.run([sys.executable, "-c", CHECK_EVERY_KIND], capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    loaded = run.stdout.split()
    assert "foreword.constraints.kinds.regex" in loaded
    barred = ("foreword.constraints.automata", "foreword.constraints.tokens", "numba")
    assert not [module for module in loaded if module.startswith(barred)]


def test_every_package_is_in_the_wheel():
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["packages"]
    found = [
        path.parent.relative_to(ROOT).parts
        for folder in ORDER
        for path in (ROOT / folder).rglob("__init__.py")
    ]
    assert sorted(listed) == sorted(["foreword", *(".".join(("foreword", *parts)) for parts in found)])


def test_shipped_weights_leave_the_wheel_under_80_mb():
    assert 0 < sum(path.stat().st_size for path in (ROOT / "store/models").rglob("*.safetensors")) < 75e6
