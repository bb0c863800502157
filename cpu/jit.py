"""numba's `njit`, with a cache that is never stale and need not be writable.

numba's own lies beside the source, refuses to import without a folder to write to, and compiles a kernel
again only when that kernel's own file changes.
"""

import hashlib
import logging
import os
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import numba
from numba.core import caching, event
from numba.core.runtime.nrt import rtsys

from ..utils.settings import home
from .compiling import compiling

event.register("numba:compile", compiling)
log = logging.getLogger("foreword")
_ROOT = Path(__file__).parents[1]
_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
# What kernels take from files other than their own. A test holds the list to that.
SHARED = (
    "cpu/jit.py",
    "cpu/simd.py",
    "cpu/threads.py",
    "constraints/automata/tables.py",
    "constraints/tokens/vocabulary.py",
    "hmm/sparse/flow.py",
    "hmm/sparse/kernels.py",
    "hmm/sparse/plan.py",
    "hmm/sparse/slots.py",
)


def jit(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    def decorate(function: Callable[..., Any]) -> Any:
        kernel: Any = numba.njit(**_OPTIONS, **options)(function)
        kernel._cache = _Cache(function)
        return kernel

    return decorate


@cache
def kernel_folder() -> Path:
    root = Path(os.environ.get("NUMBA_CACHE_DIR") or home() / "kernels")
    return root / f"numba-{numba.__version__}-{_digest(*(_ROOT / name for name in SHARED))}"


@cache
def _digest(*files: Path) -> str:
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()[:16]


class _Locator(caching._CacheLocator):
    """Names a kernel's files by its source's content, so that any number of versions can share a folder."""

    def __init__(self, function: Any, file: str) -> None:
        self._py_file, self._line = file, function.__code__.co_firstlineno

    @classmethod
    def from_function(cls, py_func: Any, py_file: str) -> Any:
        return cls(py_func, py_file)

    def get_cache_path(self) -> Any:
        return str(kernel_folder())

    def get_source_stamp(self) -> Any:
        return _digest(Path(self._py_file))

    def get_disambiguator(self) -> Any:
        return f"{self._line}-{self.get_source_stamp()}"


class _Cache(caching.FunctionCache):
    class _impl_class(caching.CompileResultCacheImpl):  # type: ignore[override]
        _locator_classes: Any = (_Locator,)

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        rtsys.initialize(target_context)  # numba would also import all that only compiling needs
        try:
            return self._load_overload(sig, target_context)
        except OSError:
            return None

    def save_overload(self, sig: Any, data: Any) -> None:
        try:
            super().save_overload(sig, data)
        except OSError as error:
            _warn_once(error.strerror)


@cache
def _warn_once(cause: str) -> None:
    advice = "set FOREWORD_HOME or NUMBA_CACHE_DIR to a writable folder, or each start will compile them"
    log.warning("cannot keep compiled kernels in %s: %s; %s", kernel_folder().parent, cause, advice)
