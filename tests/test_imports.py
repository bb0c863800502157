"""The source's modules import each other in no circle, whether at the top, late, or only for types.

One exception: the constraint language is recursive, since a constraint holds, parses and compiles others. So
between the modules of `constraints/`, only the imports that run as a module loads are counted.
"""

import ast
from graphlib import CycleError, TopologicalSorter
from importlib.util import resolve_name
from pathlib import Path

import foreword
import pytest

LANGUAGE = "foreword.constraints."


def sources(root):
    """Each module's file, by name. Only folders with an `__init__.py` are source."""
    files = [
        *root.glob("*.py"),
        *(it for init in root.glob("*/__init__.py") for it in init.parent.rglob("*.py")),
    ]
    names = (".".join(("foreword", *file.relative_to(root).with_suffix("").parts)) for file in files)
    return {name.removesuffix(".__init__"): file for name, file in zip(names, files, strict=True)}


def import_graph(root):
    """`from package import name` depends on the submodule if it is one, and else on the `__init__.py`."""
    files, graph = sources(root), {}
    for module, file in files.items():
        package, found = module if file.stem == "__init__" else module.rpartition(".")[0], set()
        for node in ast.walk(tree := ast.parse(file.read_bytes())):
            names = set()
            if isinstance(node, ast.Import):
                names = {alias.name for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                base = resolve_name("." * node.level + (node.module or ""), package)
                names = {name if (name := f"{base}.{it.name}") in files else base for it in node.names}
            recursive = module.startswith(LANGUAGE) and node not in tree.body
            found |= {name for name in names if not (recursive and name.startswith(LANGUAGE))}
        graph[module] = found & files.keys()
    return graph


def circle_in(graph):
    try:
        TopologicalSorter(graph).prepare()
    except CycleError as error:
        return error.args[1][::-1]
    return []


def test_the_source_has_no_circle_of_imports():
    graph = import_graph(Path(foreword.__file__).parent)
    assert "foreword.hmm.sparse.flow" in graph["foreword.hmm.sparse.hmm"]
    assert not (circle := circle_in(graph)), " imports ".join(circle)


@pytest.mark.parametrize(
    "back",
    [
        "from .a import A",
        "from . import a",
        "import foreword.part.a",
        "if TYPE_CHECKING:\n    from ..part.a import A",
        "def late():\n    from .a import A",
    ],
)
def test_a_circle_is_found_however_it_is_written(tmp_path, back):
    (tmp_path / "part").mkdir()
    for name, text in {"__init__": "from .a import A", "a": "from . import b", "b": ""}.items():
        (tmp_path / "part" / f"{name}.py").write_text(text)
    assert not circle_in(import_graph(tmp_path))
    (tmp_path / "part" / "b.py").write_text(back)
    assert set(circle_in(import_graph(tmp_path))) == {"foreword.part.a", "foreword.part.b"}


def test_the_constraint_language_may_recur_only_through_late_imports(tmp_path):
    (folder := tmp_path / "constraints").mkdir()
    for name, text in {"__init__": "", "a": "from . import b", "b": "def f():\n    from . import a"}.items():
        (folder / f"{name}.py").write_text(text)
    assert not circle_in(import_graph(tmp_path))
    (folder / "b.py").write_text("from . import a")
    assert circle_in(import_graph(tmp_path))
