"""A request's fields, and how they and the model's defaults settle into one way of decoding."""

import json
import re
from collections.abc import Mapping
from numbers import Real
from typing import Any, Literal, cast, get_args

from pydantic import Field

from ..constraints import limits
from ..constraints.parse import field_names, parse
from ..errors import InvalidRequest
from ..utils.fields import Fields, check_text

Mode = Literal["sample", "greedy", "beam", "smc"]
Combine = Literal["bayes", "geometric"]

DEFAULT_MODEL = "gpt2"
MAX_ROWS, MAX_STOPS, MAX_TOP_LOGPROBS = 256, 16, 20
MAX_TOKENS = 1_000_000  # below `tables.FAR`, the distance of a state that cannot accept
MAX_BIAS, REASONING_TOKENS = 100, 1024
_VARIABLES = 100_000  # characters of `chat_template_kwargs`, since megabytes would take seconds to tokenise
BEAM_FIELDS = ("beams", "length_penalty", "mbr")
_DRAWING = ("temperature", "top_p", "top_k", "seed")
_MODE_OF = {
    **dict.fromkeys(BEAM_FIELDS, ("beam",)),
    "particles": ("smc",),
    **dict.fromkeys(_DRAWING, ("sample", "smc")),
}
_COMBINE_OF = {"strength": ("bayes",), "weight": ("geometric",)}


class Decoding(Fields):
    """The fields that `POST /generate` shares with the routes of OpenAI's protocol."""

    model: str | None = None
    constraints: Any = None
    max_tokens: int = Field(32, ge=1, le=MAX_TOKENS)
    min_tokens: int = Field(0, ge=0)
    decoding: Mode = "sample"
    beams: int = Field(16, ge=1, le=MAX_ROWS)
    length_penalty: float = Field(0.0, ge=0, le=10)
    mbr: bool = False
    particles: int | None = Field(None, ge=1, le=MAX_ROWS)
    n: int = Field(1, ge=1, le=MAX_ROWS)
    temperature: float = Field(1.0, ge=0, le=100)
    top_p: float = Field(1.0, gt=0, le=1)
    top_k: int = Field(0, ge=0)
    seed: int | None = None
    repetition_penalty: float = Field(1.0, ge=0.01, le=100)
    presence_penalty: float = Field(0.0, ge=-2, le=2)
    frequency_penalty: float = Field(0.0, ge=-2, le=2)
    logit_bias: Any = None
    stop: Any = None
    combine: Combine = "bayes"
    weight: float = Field(0.3, ge=0, le=1)
    strength: float = Field(1.0, ge=0, le=100)
    stream: bool = False
    tell: bool | None = None
    finish: Literal["sentence", "anywhere"] = "sentence"
    chat_template_kwargs: dict[str, Any] | None = None
    max_reasoning_tokens: int = Field(REASONING_TOKENS, ge=0, le=MAX_TOKENS)

    @property
    def stops(self) -> list[str]:
        stops = [] if self.stop is None else self.stop if isinstance(self.stop, list | tuple) else [self.stop]
        if len(stops) > MAX_STOPS or not all(check_text(stop, "stop") for stop in stops):
            raise InvalidRequest(f"takes up to {MAX_STOPS} strings, none of them empty", "stop")
        return list(stops)

    @property
    def biases(self) -> dict[int, float]:
        """`logit_bias` by token id, which JSON must write as a string."""
        if not isinstance(given := {} if self.logit_bias is None else self.logit_bias, Mapping):
            raise InvalidRequest('must map token ids to biases, as in {"1234": -100}', "logit_bias")
        for token, bias in given.items():
            if not re.fullmatch(r"[0-9]{1,9}", str(token)):
                advice = "to ask for a word or ban it, use constraints.include or constraints.exclude"
                raise InvalidRequest(f"{str(token)[:80]!a} is not a token id; {advice}", "logit_bias")
            if isinstance(bias, bool) or not isinstance(bias, Real) or not abs(cast(float, bias)) <= MAX_BIAS:
                bounds = f"from -{MAX_BIAS} to {MAX_BIAS}"
                raise InvalidRequest(f"must be a number {bounds}", f"logit_bias.{token}")
        return {int(token): float(bias) for token, bias in given.items() if bias}


class Request(Decoding):
    """The body of `POST /generate`."""

    prompt: str = ""
    chat: bool = False
    explain: bool = False
    suffix: str = ""
    logprobs: int | None = Field(None, ge=0, le=MAX_TOP_LOGPROBS)


def read_request(body: object) -> Request:
    """Checks a body, and adds the modes that its fields imply. This needs no model."""
    refuse_stray_constraints(body)
    request = Request.read(body)
    check_text(request.prompt, "prompt")
    check_text(request.suffix, "suffix")
    variables = json.dumps(request.chat_template_kwargs, ensure_ascii=False, default=str, skipkeys=True)
    limits.check(len(check_text(variables, param := "chat_template_kwargs")), _VARIABLES, "characters", param)
    given = {name: getattr(request, name) for name in request.model_fields_set} | {"stop": request.stops}
    if "logit_bias" in given:  # in the form that a stored run's settings are read back in
        given["logit_bias"] = {str(token): bias for token, bias in request.biases.items()} or None
    if given.get("temperature") == 0:  # other text APIs read this as "do not sample"
        del given["temperature"]
        if given.get("decoding", "sample") == "sample":
            given["decoding"] = "beam" if given.keys() & BEAM_FIELDS and "decoding" not in given else "greedy"
    _imply(given, "decoding", _MODE_OF)
    _imply(given, "combine", _COMBINE_OF)
    if "beams" in given and request.n > request.beams:
        raise InvalidRequest(f"is above beams ({request.beams})", "n")
    return _consistent(Request.model_construct(None, **given))


def checked(body: object) -> Request:
    """`read_request` with the constraint parsed too, to refuse a mistake before a model is loaded."""
    request = read_request(body)
    return request.model_copy(update={"constraints": parse(request.constraints)})


def settle(request: Request, defaults: Mapping[str, Any]) -> Request:
    """Fills in from a model's defaults what `read_request` left open."""
    given = {name: getattr(request, name) for name in request.model_fields_set}
    shared = {name: value for name, value in defaults.items() if name not in get_args(Mode)}
    if request.stream or given.keys() & set(_DRAWING):  # beams would send nothing until the end
        given.setdefault("decoding", "smc" if "smc" in (*defaults, shared.get("decoding")) else "sample")
    if request.n > 1 and shared.get("decoding") == "greedy":  # which gives one text
        given.setdefault("decoding", "sample")
    for_mode = defaults.get((shared | given).get("decoding", "sample"), {})
    unset = {name: value for name, value in (shared | for_mode).items() if name not in given}
    settled = _consistent(Request.read(unset).model_copy(update=given))
    if settled.decoding == "beam" and settled.n > settled.beams:
        return settled.model_copy(update={"beams": settled.n})
    return settled


def _imply(given: dict[str, Any], field: str, modes_of: Mapping[str, tuple[str, ...]]) -> None:
    """`field` picks a mode, and `modes_of` has the fields that only some modes read."""
    chooser = None
    for name, modes in modes_of.items():
        if name in given and len(modes) == 1 and field not in given:
            given[field], chooser = modes[0], name
        if name in given and (chosen := given.get(field, modes[0])) not in modes:
            wanted = " or ".join(map(repr, modes))
            fault = f"applies only when {field} is {wanted}, and here it is {chosen!r}"
            raise InvalidRequest(fault + (f", which {chooser} selects" if chooser else ""), name)


def _consistent(request: Request) -> Request:
    if "max_tokens" in request.model_fields_set and request.min_tokens > request.max_tokens:
        raise InvalidRequest(f"is above max_tokens ({request.max_tokens})", "min_tokens")
    if request.decoding == "greedy" and request.n > 1:
        raise InvalidRequest("greedy decoding gives one text; use 'sample' or 'beam' for more", "n")
    if request.n * (request.particles or 1) > MAX_ROWS:
        raise InvalidRequest(f"n × particles can be at most {MAX_ROWS}", "particles")
    return request


def in_effect(request: Request) -> dict[str, Any]:
    """The fields of a settled request that decide its text, the model and the constraint apart."""
    unread = {
        name
        for name, modes in (_MODE_OF | _COMBINE_OF).items()
        if not {request.decoding, request.combine} & set(modes)
    }
    # Left out at these values, so that a run stored before the fields existed has the same settings.
    older = {"tell": None, "finish": "anywhere", "suffix": "", "logit_bias": None}
    older |= {"presence_penalty": 0, "frequency_penalty": 0, "length_penalty": 0, "mbr": False}
    older |= {"chat_template_kwargs": None, "max_reasoning_tokens": REASONING_TOKENS}
    unread |= {name for name, old in older.items() if getattr(request, name) == old}
    return request.model_dump(exclude=unread | {"model", "constraints", "n", "explain", "stream", "logprobs"})


def refuse_stray_constraints(body: object) -> None:
    for name in field_names():
        if isinstance(body, Mapping) and name in body:
            raise InvalidRequest(f"unknown field {name!r}; it belongs inside 'constraints'", name)
