"""The decoding defaults that a request falls back on."""

from collections.abc import Mapping
from typing import Any, get_args

from ..constraints.tree import Constraint, conjuncts
from .model import Model
from .request import Mode, Request, settle

DRAWING = {"temperature": 0.7, "top_k": 40}
# Under the model's own. Small chat models talk more sense when they are cool.
_CHAT = {"smc": DRAWING | {"temperature": 0.5}, "sample": DRAWING}
_FEW_WORDS = {"repetition_penalty": 1.15}  # with a closed vocabulary, a loop is the cheapest text


def is_format(constraint: Constraint) -> bool:
    """Whether it only lists the texts or fixes their format, such as JSON, bans apart."""
    parts = [part for part in conjuncts(constraint) if part.role != "ban"]
    return bool(parts) and all(
        it.hints().format and not it.hints().prose and not it.hints().holes for it in parts
    )


def _for_chat(own: Mapping[str, Any]) -> dict[str, Any]:
    modes = {mode: {name: it for name, it in _CHAT[mode].items() if name not in own} for mode in _CHAT}
    return {"decoding": "smc", **modes, **own}


def with_defaults(
    model: Model, request: Request, constraint: Constraint, chat: bool, listed: bool
) -> Request:
    """`listed` says that the text is one of a constraint's options."""
    # Inside JSON, a base model's beams and draws run into the source code that it has learnt by heart.
    plain_json = not chat and any(part.hints().json for part in conjuncts(constraint))
    if not (listed or plain_json or is_format(constraint)):
        defaults = _for_chat(model.defaults) if chat else dict(model.defaults)
        if any(part.json_field.name == "vocabulary" for part in conjuncts(constraint)):
            defaults |= {mode: defaults.get(mode, {}) | _FEW_WORDS for mode in get_args(Mode)}
        return settle(request, defaults)
    # The model's own are for prose: beams prefer empty values, and a penalty on repeats stops it copying.
    if "decoding" not in (given := request.model_fields_set):
        drawn = given & {"temperature", "top_p", "top_k", "seed"} or request.n > 1
        request = request.model_copy(update={"decoding": "sample" if drawn else "greedy"})
    return settle(request, {} if listed else {"sample": DRAWING, "smc": DRAWING})
