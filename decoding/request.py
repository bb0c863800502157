"""A request's fields, and how they and the model's defaults settle into one way of decoding."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal, get_args

from pydantic import Field

from ..constraints.parse import parse
from ..errors import InvalidRequest
from ..utils.fields import Fields, check_text

Mode = Literal["sample", "greedy", "beam"]
Combine = Literal["bayes", "geometric"]

DEFAULT_MODEL = "gpt2"
MAX_ROWS, MAX_STOPS = 256, 16
_MODE_OF = {"beams": "beam", "temperature": "sample", "top_p": "sample", "top_k": "sample", "seed": "sample"}
_COMBINE_OF = {"strength": "bayes", "weight": "geometric"}


class Decoding(Fields):
    """The fields that `POST /generate` shares with the routes of OpenAI's protocol."""

    model: str | None = None
    constraints: Any = None
    max_tokens: int = Field(32, ge=1, le=4096)
    min_tokens: int = Field(0, ge=0)
    decoding: Mode = "sample"
    beams: int = Field(16, ge=1, le=MAX_ROWS)
    n: int = Field(1, ge=1, le=MAX_ROWS)
    temperature: float = Field(1.0, ge=0, le=100)
    top_p: float = Field(1.0, gt=0, le=1)
    top_k: int = Field(0, ge=0)
    seed: int | None = None
    repetition_penalty: float = Field(1.0, ge=0.01, le=100)
    stop: Any = None
    combine: Combine = "bayes"
    weight: float = Field(0.3, ge=0, le=1)
    strength: float = Field(1.0, ge=0, le=100)
    stream: bool = False

    @property
    def stops(self) -> list[str]:
        stops = [] if self.stop is None else self.stop if isinstance(self.stop, list | tuple) else [self.stop]
        if len(stops) > MAX_STOPS or not all(check_text(stop, "stop") for stop in stops):
            raise InvalidRequest(f"takes up to {MAX_STOPS} strings, none of them empty", "stop")
        return list(stops)


class Request(Decoding):
    """The body of `POST /generate`."""

    prompt: str = ""
    chat: bool = False
    explain: bool = False


@dataclass(frozen=True)
class _Choice:
    """A field that picks a mode, and the fields that only one mode reads."""

    field: str
    owners: Mapping[str, str]

    def settle(self, given: dict[str, Any]) -> None:
        implied = [(name, mode) for name, mode in self.owners.items() if name in given]
        if implied:
            chosen = given.setdefault(self.field, implied[0][1])
            for name, mode in implied:
                if mode != chosen:
                    raise InvalidRequest(
                        f"applies only when {self.field} is {mode!r}, and here it is {chosen!r}", name
                    )


def settle(request: Request, defaults: Mapping[str, Any]) -> Request:
    """Fills what was left out: from the other fields first, then from the model's defaults."""
    given = {name: getattr(request, name) for name in request.model_fields_set}
    check_text(request.prompt, "prompt")
    if given.get("temperature") == 0:  # other text APIs read this as "do not sample"
        del given["temperature"]
        if given.get("decoding", "sample") == "sample":
            given["decoding"] = "beam" if "beams" in given and "decoding" not in given else "greedy"
    _Choice("decoding", _MODE_OF).settle(given)
    _Choice("combine", _COMBINE_OF).settle(given)
    if request.stream:  # beams would send nothing until the end
        given.setdefault("decoding", "sample")
    shared = {name: value for name, value in defaults.items() if name not in get_args(Mode)}
    for_mode = defaults.get((shared | given).get("decoding", "sample"), {})
    settled = Request.read({**shared, **for_mode, **given, "stop": request.stops})

    if settled.min_tokens > settled.max_tokens:
        raise InvalidRequest(f"is above max_tokens ({settled.max_tokens})", "min_tokens")
    if settled.decoding == "greedy" and settled.n > 1:
        raise InvalidRequest("greedy decoding gives one text; use 'sample' or 'beam' for more", "n")
    if settled.decoding == "beam" and settled.n > settled.beams:
        if "beams" in given:
            raise InvalidRequest(f"is above beams ({settled.beams})", "n")
        return settled.model_copy(update={"beams": settled.n})
    return settled


def in_effect(request: Request) -> dict[str, Any]:
    """The fields of a settled request that decide its text, the model and the constraint apart."""
    unread = {
        name
        for name, mode in (_MODE_OF | _COMBINE_OF).items()
        if mode not in (request.decoding, request.combine)
    }
    return request.model_dump(exclude=unread | {"model", "constraints", "n", "explain", "stream"})


def checked(body: Any) -> Request:
    """Finds the faults in a request that do not depend on its model. Its constraint comes back parsed."""
    refuse_stray_constraints(body)
    request = Request.read(body)
    settle(request, {})
    return request.model_copy(update={"constraints": parse(request.constraints)})


def refuse_stray_constraints(body: Any) -> None:
    for name in ("include", "exclude", "ends_with", "regex", "words", "sentences", "characters"):
        if isinstance(body, Mapping) and name in body:
            raise InvalidRequest(f"unknown field {name!r}; it belongs inside 'constraints'", name)
