"""A model's decoding defaults: those on its card, over those that its makers published."""

from collections.abc import Mapping
from typing import Any

from ..errors import InvalidRequest
from .request import Request

_DRAWING = ("temperature", "top_p", "top_k")
_TOP_K = 50  # what transformers takes where none is named


def model_defaults(own: Mapping[str, Any], generation_config: Mapping[str, Any]) -> dict[str, Any]:
    """`generation_config` has only the fields that the makers set, under transformers' names."""
    published = dict(generation_config)
    if published.get("temperature") == 0:
        published |= {"do_sample": False, "temperature": None}
    if published.get("num_beams", 1) > 1:
        published |= {"decoding": "beam", "beams": published["num_beams"]}
    elif published.get("do_sample") is False:
        published["decoding"] = "greedy"
    if published.keys() & set(_DRAWING):
        published.setdefault("top_k", _TOP_K)
    names = (*_DRAWING, "decoding", "beams", "repetition_penalty")
    return {name: published[name] for name in names if _valid(name, published)} | dict(own)


def _valid(name: str, fields: Mapping[str, Any]) -> bool:
    """Some say "off" with a value that no request may have, such as a `top_k` of -1."""
    try:
        return fields.get(name) is not None and bool(Request.read({name: fields[name]}))
    except InvalidRequest:
        return False
