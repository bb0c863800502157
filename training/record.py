"""What a model records of the run that made it."""

import shlex
from contextvars import ContextVar
from importlib.metadata import version
from pathlib import Path
from typing import Any

import torch

JOB = ContextVar[str | None]("job", default=None)  # after a crash, its worker knows the model by this


def record(
    command: list[str], flags: dict[str, Any], data: object, device: torch.device, metrics: dict[str, float]
) -> dict[str, Any]:
    """An entry of a card's `made_by`. The command spells out every setting, since defaults may change."""
    words = ["foreword", *command]
    for name, given in flags.items():
        for value in given if isinstance(given, list | tuple) else [given]:
            if value is not None and value is not False:
                words.append("--" + name.replace("_", "-"))
                if value is not True:
                    words.append(value.name if isinstance(value, Path) else str(value))
    return {
        "command": shlex.join(words),
        "data": data,
        "device": torch.cuda.get_device_name(device) if device.type == "cuda" else device.type,
        "seed": flags.get("seed"),
        "versions": {name: version(name) for name in ("foreword", "torch", "transformers")},
        "metrics": {name: round(value, 4) for name, value in metrics.items()},
        **({"job": JOB.get()} if JOB.get() else {}),
    }
