"""How many tokens' keys and values fit in the memory at hand."""

from pathlib import Path
from typing import Any

import psutil
import torch

from ..utils.settings import Settings

_SHARE = 0.5  # of the free memory; the rest is for logits, tables and other programs
_LEAST = 2_048  # tokens; a machine that is short of memory may still have swap
_CONTAINER_LIMITS = Path("/sys/fs/cgroup/memory.max"), Path("/sys/fs/cgroup/memory/memory.limit_in_bytes")


def free_bytes(device: torch.device) -> int:
    if device.type == "cuda":
        return torch.cuda.mem_get_info(device)[0]
    limits = (path.read_text().strip() for path in _CONTAINER_LIMITS if path.exists())
    left = (int(limit) - psutil.Process().memory_info().rss for limit in limits if limit != "max")
    return min([psutil.virtual_memory().available, *left])


def cache_tokens(token_bytes: float, device: torch.device, most: int = 1 << 20) -> int:
    fitting = int(_SHARE * free_bytes(device) / max(token_bytes, 1))
    return Settings().cache_tokens or min(max(fitting, _LEAST), most)


def token_bytes(network: Any) -> int:
    """Of one token's keys and values. Layers with a window or a recurrent state hold less."""
    config = network.config.get_text_config()
    layers = [config] * getattr(config, "num_hidden_layers", 1)
    if getattr(config, "is_heterogeneous", False):
        layers = config.per_layer_config
    return 2 * sum(map(_key_size, layers)) * network.dtype.itemsize


def _key_size(layer: Any) -> int:
    heads, width = getattr(layer, "num_attention_heads", 1), getattr(layer, "hidden_size", 0)
    size = getattr(layer, "head_dim", None) or width // heads
    return (getattr(layer, "num_key_value_heads", None) or heads) * size
