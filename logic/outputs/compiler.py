"""From gates to a circuit: PySDD within limits, and a cache on disk."""

import hashlib
import json
import logging
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import psutil

from ...errors import InternalError, NoSpace, Unsatisfiable
from ...utils.files import replacing
from ...utils.settings import home
from .circuit import Circuit
from .gates import Gate, Limits
from .space import Space

log = logging.getLogger("foreword")
FORMAT = 1  # of a cached diagram. It is part of the key, so another version's is never read.
_BYTES, _BASE = 2_000, 500e6  # that the compiler may use: for each unit of the size limit, and besides


def circuit_of(gates: list[Gate], space: Space, limits: Limits) -> Circuit:
    named = [parts[0] for kind, *parts in gates if kind == "entry"] or [0]
    if space.categorical:  # an output's values stay together
        outputs = dict.fromkeys(entry // space.values for entry in named)
        named = [output * space.values + value for output in outputs for value in range(space.values)]
    key = hashlib.sha256(json.dumps([FORMAT, gates]).encode()).hexdigest()
    path = home() / "circuits" / f"{key}.sdd"
    if (diagram := _cached(path)) is None:
        diagram = _compiled({"gates": gates, "named": named, "size": limits.size}, limits)
        _keep(path, diagram)
    nodes = json.loads(diagram)
    if nodes[-1] is False:
        raise Unsatisfiable("no output meets the constraint", "condition")
    if (circuit := Circuit(nodes, space)).size > limits.size:
        raise limits.passed("size")
    return circuit


def _compiled(request: dict[str, object], limits: Limits) -> bytes:
    command = [sys.executable, "-P", str(Path(__file__).with_name("sdd_process.py"))]
    sent = json.dumps(request | {"seconds": min(max(limits.left, 0), 1e6)}).encode()
    with tempfile.TemporaryFile() as source:
        source.write(sent)
        source.seek(0)
        with psutil.Popen(command, stdin=source, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
            try:
                diagram, complaint = _awaited(process, limits)
            finally:
                with suppress(psutil.NoSuchProcess):
                    process.kill()
    if process.returncode or not diagram:
        cause = complaint.decode(errors="replace").strip().rpartition("\n")[2]
        raise InternalError(f"the circuit compiler failed: {cause or f'status {process.returncode}'}")
    if diagram == b"null":
        raise limits.passed("size")
    return diagram


def _awaited(process: psutil.Popen, limits: Limits) -> tuple[bytes, bytes]:
    """One operation of PySDD's can run far past the size limit, so its memory is watched too."""
    while limits.left > 0:
        with suppress(subprocess.TimeoutExpired):
            return process.communicate(timeout=min(limits.left, 0.2))
        with suppress(psutil.Error):
            if process.memory_info().rss > _BASE + _BYTES * limits.size:
                raise limits.passed("size")
    raise limits.passed("seconds")


def _cached(path: Path) -> bytes | None:
    """A damaged file could let an invalid output through, so its first line is a checksum."""
    try:
        checksum, _, diagram = path.read_bytes().partition(b"\n")
    except OSError:
        return None
    return diagram if checksum == _checksum(path, diagram) else None


def _keep(path: Path, diagram: bytes) -> None:
    try:
        with replacing(path, "a circuit") as draft:
            draft.write_bytes(_checksum(path, diagram) + b"\n" + diagram)
    except (OSError, NoSpace) as error:
        log.warning("the circuit is not cached: %s", error)


def _checksum(path: Path, diagram: bytes) -> bytes:
    return hashlib.sha256(path.name.encode() + diagram).hexdigest().encode()
