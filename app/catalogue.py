"""The installed models, as `GET /v1/models` and `foreword models` list them."""

from typing import Any

from ..decoding import store
from ..errors import InvalidFile
from ..hmm.header import read_header


def catalogue() -> list[dict[str, Any]]:
    """A damaged model is listed with its `error`, and hides none of the others."""
    entries = []
    for name, folder in store.installed().items():
        created = int((folder / store.CARD).stat().st_mtime)
        entry = {
            "id": name,
            "object": "model",
            "created": created,
            "owned_by": "foreword",
            "hmm_states": None,
        }
        try:
            stored = store.find_installed(name)
            entry["base"] = stored.card.base
            if hmm := stored.part(store.HMM):
                entry["hmm_states"] = read_header(hmm).get("states")
        except InvalidFile as error:
            entry["error"] = error.message
        entries.append(entry)
    return entries
