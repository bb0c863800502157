"""The figures that Foreword holds itself to, on two cores with `gpt2`."""

from collections.abc import Iterator
from typing import Any

from .work import summary

_FLAT = 1.05  # the most in the second half of a run, over the most in its first


def targets(figures: dict[str, Any]) -> list[dict[str, Any]]:
    """Those whose part was run. A target is met or missed by its median."""
    return list(_measured(figures))


def _at_most(bound: float, name: str, value: dict[str, float]) -> dict[str, Any]:
    return {"name": name, **value, "at_most": bound, "met": value["median"] <= bound}


def _at_least(bound: float, name: str, value: dict[str, float]) -> dict[str, Any]:
    return {"name": name, **value, "at_least": bound, "met": value["median"] >= bound}


def _measured(figures: dict[str, Any]) -> Iterator[dict[str, Any]]:
    if compared := figures.get("requests"):
        for beams, ratio in compared["foreword_over_transformers"].items():
            yield _at_most(0.6, f"Request ÷ unconstrained transformers, {_beams(beams)}", ratio)
        [share] = [it["guided_share"] for it in compared["cells"] if (it["keywords"], it["beams"]) == (5, 16)]
        yield _at_most(0.15, "Compile + tables + guidance ÷ request, 5 keywords, 16 beams", share)
        if ratio := compared["ctrlg_over_foreword"].get("16"):
            yield _at_least(60, "Ctrl-G ÷ Foreword, 16 beams", ratio)
    if ratios := figures.get("json", {}).get("foreword_over"):
        yield _at_most(1, "JSON request ÷ the same model under llguidance's masks", ratios["llguidance"])
        yield _at_most(1, "The same, with llguidance's fast-forward tokens", ratios["fast_forward"])
    if quantised := figures.get("gguf"):
        worst = max((row["ratio"] for row in quantised["rows"]), key=lambda ratio: ratio["median"])
        yield _at_most(1.3, "A sampled text from a GGUF file ÷ llama.cpp's own, slowest case", worst)
    if clients := figures.get("clients"):
        yield _at_least(4, "Tokens a second, 16 sampling clients ÷ one", clients["ratio"])
    if (stalls := figures.get("stall")) and all(row["outlasted"] for row in stalls):
        worst = summary([max(row["wait_s"]["max"] for row in stalls)])
        yield _at_most(0.3, "A stream's longest wait beside a large constraint, s", worst)
    for row in figures.get("length", []):
        yield _at_most(1.5, f"Time for a token, 320 tokens ÷ 32, {_beams(row['beams'])}", row["ratio"])
    if memory := figures.get("memory"):
        tenths, half = memory["tenths_mb"], len(memory["tenths_mb"]) // 2
        peak, growth = summary([max(tenths) / 1e3]), summary([max(tenths[half:]) / max(tenths[:half])])
        yield _at_most(1.5, f"Server's peak over {memory['requests']:,} requests, GB", peak)
        yield _at_most(_FLAT, "The same, second half ÷ first", growth)
    if start := figures.get("start"):
        yield _at_most(1.1, "A one-token command ÷ bare transformers, until its token", start["token_ratio"])
        yield _at_most(1.1, "The same, until its process ends", start["exit_ratio"])
    if step := figures.get("step"):
        yield _at_most(1e-3, "Mean KL from the float32 network", summary([step["kl"]]))


def _beams(count: int | str) -> str:
    return f"{count} beam{'s' * (int(count) > 1)}"
