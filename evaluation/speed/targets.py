"""The figures that Foreword holds itself to, on two cores with `gpt2`."""

from collections.abc import Iterator
from typing import Any

from .work import summary

_FLAT = 1.05  # the most in the second half of a run, over the most in its first


def targets(figures: dict[str, Any]) -> list[dict[str, Any]]:
    """Those whose part was run. A target is met or missed by its median."""
    return [
        {
            "name": name,
            **value,
            kind: bound,
            "met": (value["median"] - bound) * (-1) ** (kind == "at_most") >= 0,
        }
        for name, value, kind, bound in _measured(figures)
    ]


def _measured(figures: dict[str, Any]) -> Iterator[tuple[str, dict[str, float], str, float]]:
    if compared := figures.get("requests"):
        for beams, ratio in compared["foreword_over_transformers"].items():
            yield f"Request ÷ unconstrained transformers, {_beams(beams)}", ratio, "at_most", 0.6
        [cell] = [cell for cell in compared["cells"] if (cell["keywords"], cell["beams"]) == (5, 16)]
        yield (
            "Compile + tables + guidance ÷ request, 5 keywords, 16 beams",
            cell["guided_share"],
            "at_most",
            0.15,
        )
        if ratio := compared["ctrlg_over_foreword"].get("16"):
            yield "Ctrl-G ÷ Foreword, 16 beams", ratio, "at_least", 60
    if clients := figures.get("clients"):
        yield "Tokens a second, 16 sampling clients ÷ one", clients["ratio"], "at_least", 4
    if (stalls := figures.get("stall")) and all(row["outlasted"] for row in stalls):
        worst = summary([max(row["wait_s"]["max"] for row in stalls)])
        yield "A stream's longest wait beside a large constraint, s", worst, "at_most", 0.3
    for row in figures.get("length", []):
        yield f"Time for a token, 320 tokens ÷ 32, {_beams(row['beams'])}", row["ratio"], "at_most", 1.5
    if memory := figures.get("memory"):
        tenths, half = memory["tenths_mb"], len(memory["tenths_mb"]) // 2
        yield (
            f"Server's peak over {memory['requests']:,} requests, GB",
            summary([max(tenths) / 1e3]),
            "at_most",
            1.5,
        )
        yield (
            "The same, second half ÷ first",
            summary([max(tenths[half:]) / max(tenths[:half])]),
            "at_most",
            _FLAT,
        )
    if step := figures.get("step"):
        yield "Mean KL from the float32 network", summary([step["kl"]]), "at_most", 1e-3


def _beams(count: int | str) -> str:
    return f"{count} beam{'s' * (int(count) > 1)}"
