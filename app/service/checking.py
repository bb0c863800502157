"""`POST /check`."""

from dataclasses import asdict
from typing import Any

from ...constraints import check, limits
from ...constraints.parse import count_clauses, parse
from ...utils.fields import Fields

# A check cannot be interrupted, and it lists every match of every clause.
_CHARACTERS, _PAIRS = 200_000, 2_000_000


class CheckRequest(Fields):
    prompt: str = ""
    text: str
    constraints: Any = None


def judge(body: object) -> dict[str, object]:
    fields = CheckRequest.read(body)
    constraint = parse(fields.constraints)
    limits.check(len(fields.prompt) + len(fields.text), _CHARACTERS, "characters in prompt and text", "text")
    limits.check(len(fields.text) * count_clauses(constraint), _PAIRS, "characters × clauses", "text")
    return asdict(check(fields.text, constraint, fields.prompt))
