"""The JSON Schema Test Suite: which of its instances a schema's automaton takes. No model runs."""

import json
from collections import Counter
from typing import Any

from ...constraints import json_schema
from ...constraints.automata.compile import compile_whole
from ...errors import ForewordError, InvalidFile
from ...utils.progress import Progress
from ...utils.records import Record
from .walks import takes


def evaluate(records: list[Record], progress: Progress) -> dict[str, Any]:
    """An instance is written in Foreword's layout, with its properties in the suite's order."""
    counts = Counter(dict.fromkeys(["accepted", "valid", "valid_taken", "invalid", "invalid_taken"], 0))
    for done, (place, record) in enumerate(records):
        progress("compiling", done, len(records), "")
        schema, tests = _read(place, record)
        try:
            started = compile_whole(json_schema(schema), "", "constraints.")
        except ForewordError:
            continue
        counts["accepted"] += 1
        for value, valid in tests:
            counts[name := "valid" if valid else "invalid"] += 1
            counts[f"{name}_taken"] += takes(started, json.dumps(value, ensure_ascii=False))
    return {"schemas": len(records), **counts}


def _read(place: str, record: object) -> tuple[Any, list[tuple[object, bool]]]:
    match record:
        case {"schema": dict() | bool() as schema, "tests": [*tests]}:
            if all(
                isinstance(it, dict) and "data" in it and isinstance(it.get("valid"), bool) for it in tests
            ):
                return schema, [(test["data"], test["valid"]) for test in tests]
    raise InvalidFile(f"{place}: needs 'schema', and 'tests' that each have 'data' and 'valid'")
