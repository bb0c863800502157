"""The decoding defaults that a request falls back on."""

from ..constraints.tree import Constraint, conjuncts
from .model import Model
from .request import Request, settle

DRAWING = {"temperature": 0.7, "top_k": 40}
# Under the model's own. Small chat models talk more sense when they are cool.
_CHAT = {"decoding": "smc", "smc": DRAWING | {"temperature": 0.5}, "sample": DRAWING}


def is_format(constraint: Constraint) -> bool:
    """Whether it only lists the texts or fixes their format, such as JSON, bans apart."""
    hints = [part.hints() for part in conjuncts(constraint) if part.role != "ban"]
    return bool(hints) and all(each.format and not each.prose for each in hints)


def with_defaults(
    model: Model, request: Request, constraint: Constraint, chat: bool, listed: bool
) -> Request:
    """`listed` says that the text is one of a constraint's options."""
    if not listed and not is_format(constraint):
        return settle(request, _CHAT | dict(model.defaults) if chat else model.defaults)
    # The model's own are for prose: beams prefer empty values, and a penalty on repeats stops it copying.
    if "decoding" not in (given := request.model_fields_set):
        drawn = given & {"temperature", "top_p", "top_k", "seed"} or request.n > 1
        request = request.model_copy(update={"decoding": "sample" if drawn else "greedy"})
    return settle(request, {} if listed else {"sample": DRAWING, "smc": DRAWING})
