"""The installed models, as `GET /v1/models` and `foreword models` list them."""

from typing import Any

from ..errors import InvalidFile, NotFound
from ..hmm.io.header import read_header
from ..store import store


def catalogue() -> list[dict[str, Any]]:
    return [_entry(name) for name in store.installed()]


def served(default: str) -> list[dict[str, Any]]:
    """What a server's clients may choose. Its own model comes first, and need not be installed."""
    return [_entry(name) for name in _served_names(default)]


def check_served(name: str, default: str) -> None:
    if name not in (names := _served_names(default)):
        raise NotFound(f"no model is named {name[:100]!a}; this server has {', '.join(names)}", "model")


def _served_names(default: str) -> list[str]:
    return list(dict.fromkeys([default, *store.installed()]))


def _entry(name: str) -> dict[str, Any]:
    """A damaged model is listed with its `error`, and hides none of the others."""
    entry = {"id": name, "object": "model", "created": 0, "owned_by": "foreword", "hmm_states": None}
    try:
        stored = store.find(name)
        entry["base"] = stored.card.base
        if stored.card.task:
            entry["task"] = stored.card.task
        if card := stored.part(store.CARD):
            entry["created"] = int(card.stat().st_mtime)
        if hmm := stored.part(store.HMM):
            entry["hmm_states"] = read_header(hmm).get("states")
    except (InvalidFile, NotFound) as error:
        entry["error"] = error.message
    return entry
