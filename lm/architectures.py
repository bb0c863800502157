"""Which language models can read several texts as one sequence."""

from typing import Any

__all__: list[str] = []

# Their attention is plain: no window, no cap on scores, no bias by distance. A test holds each to that.
ARCHITECTURES = ("gpt2", "gpt_neox", "llama", "qwen2", "qwen3")


def has_plain_attention(config: Any) -> bool:
    # Some rotary schemes change with the longest text in a pass, so one text would alter another.
    rotary = (getattr(config, "rope_parameters", None) or {}).get("rope_type", "default")
    plain = not getattr(config, "use_sliding_window", False) and rotary not in ("dynamic", "longrope")
    return config.model_type in ARCHITECTURES and plain
