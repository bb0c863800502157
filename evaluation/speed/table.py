"""The benchmark's report as Markdown, which reads as well in a terminal."""

from collections.abc import Iterable, Iterator
from typing import Any

_SIDES = {"foreword": "Foreword", "transformers": "transformers", "llguidance": "llguidance's masks"}
_SIDES |= {"dense": "Dense back end", "ctrlg": "Ctrl-G"}
_STAGES = {"compile_ms": "Compile", "tables_ms": "Tables", "guidance_ms": "Guidance", "model_ms": "Model"}


def as_text(report: dict[str, Any]) -> str:
    return "\n\n".join(_blocks(report))


def _blocks(report: dict[str, Any]) -> Iterator[str]:
    machine = report["machine"]
    versions = ", ".join(f"{package} {number}" for package, number in machine["versions"].items())
    yield (
        f"{report['model']} with {report['hmm_states']} states on {machine['device']}; "
        f"{machine['processor']}, {machine['threads']} of {machine['cores']} cores.\n"
        f"{versions}.\nMedians, and in brackets the least and the most of several runs."
    )
    for side, advice in report["not_run"].items():
        yield f"Not run: {side}, which cannot be imported; {advice}."
    if report["targets"]:
        yield _table(["", "Measured", "Target", ""], map(_target, report["targets"]))
    if "requests" in report:
        cells = report["requests"]["cells"]
        yield "Whole requests of 32 tokens, in ms:"
        titles = ["Beams", "Keywords", *(_SIDES[side] for side in _SIDES if side in cells[0]["total_ms"])]
        yield _table(titles, ([c["beams"], c["keywords"], *_picked(c["total_ms"], _SIDES)] for c in cells))
        yield "Foreword's stages, in ms:"
        titles = ["Beams", "Keywords", *_STAGES.values()]
        yield _table(titles, ([c["beams"], c["keywords"], *_picked(c, _STAGES)] for c in cells))
    if "length" in report:
        yield "Time for a token, set-up included, in ms:"
        yield _listed(report["length"], beams="Beams", short_token_ms="32 tokens", long_token_ms="320 tokens")
    if "growth" in report:
        yield "Sampling with more keywords, in ms:"
        sizes = {"keywords": "Keywords", "tokens": "Tokens", "guidance": "Lookahead"}
        yield _listed(report["growth"], **sizes, **_STAGES, total_ms="Request")
    if "bans" in report:
        yield "Sampling with five keywords and a list of bans, in ms:"
        yield _listed(
            report["bans"], bans="Bans", compile_ms="Compile", cached_compile_ms="Cached", token_ms="A token"
        )
    if structured := report.get("json"):
        yield "JSON requests, by greedy decoding:"
        titles = {"schema": "Schema", "foreword_ms": "Foreword, ms", "foreword_tokens": "Tokens"}
        if structured["foreword_over"]:
            titles |= {"llguidance_ms": "llguidance, ms", "llguidance_tokens": "Tokens"}
            titles |= {"fast_forward_ms": "With fast-forward tokens, ms"}
        yield _listed(structured["rows"], **titles)
    if step := report.get("step"):
        yield (
            f"A step reads {step['weights_mb']:.0f} MB of weights. "
            f"At this memory's {step['bandwidth_gb_s']:.1f} GB/s, that takes {step['limit_ms']:.1f} ms:"
        )
        yield _listed(
            step["rows"], rows="Rows", step_ms="Step, ms", over_limit="÷ that limit", gflops="GFLOP/s"
        )
    if quantised := report.get("gguf"):
        yield f"One sampled text with three keywords, and llama-cpp-python {quantised['version']} with none:"
        titles = {"foreword_ms": "Foreword, ms", "llama_cpp_ms": "llama.cpp, ms", "ratio": "Ratio"}
        yield _listed(quantised["rows"], tokens="Tokens", top_k="top_k", **titles)
    if clients := report.get("clients"):
        yield _table(["Sampling clients", "Tokens a second"], clients["tokens_a_second"].items())
    if stalls := report.get("stall"):
        yield "Running streams, while a request with a large constraint is in flight, in seconds:"
        yield _listed(stalls, heavy_in="Large in", compile_s="Compile + tables", wait_s="Longest wait")
        if not all(row["outlasted"] for row in stalls):
            yield "A stream ended before the large request did, so these waits are held to no target."
    if memory := report.get("memory"):
        yield (
            f"Server memory, in MB: {memory['ready_mb']} when ready and {memory['final_mb']} at the end. "
            f"The most in each tenth of the run: {', '.join(map(str, memory['tenths_mb']))}."
        )
    if start := report.get("start"):
        yield (
            f"`foreword generate` in a new process: {_cell(start['later_s'])} s, "
            f"and {_cell(start['first_s'])} s the first time, when it compiles its kernels."
        )
    if start and "token_s" in start:  # older reports lack it
        yield (
            f"Its first token comes after {_cell(start['token_s'])} s, "
            f"and that of a bare transformers program after {_cell(start['bare_token_s'])} s."
        )


def _target(target: dict[str, Any]) -> list[object]:
    bound = f"≤ {target['at_most']}" if "at_most" in target else f"≥ {target['at_least']}"
    return [target["name"], target, bound, "met" if target["met"] else "missed"]


def _picked(row: dict[str, Any], names: Iterable[str]) -> list[object]:
    return [row[name] for name in names if name in row]


def _listed(entries: list[dict[str, Any]], /, **titles: str) -> str:
    return _table(list(titles.values()), (_picked(entry, titles) for entry in entries))


def _table(titles: list[str], rows: Iterable[Iterable[object]]) -> str:
    lines = [titles, *([_cell(value) for value in row] for row in rows)]
    widths = [max(3, *map(len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    return "\n".join(f"| {' | '.join(map(str.ljust, line, widths))} |" for line in lines)


def _cell(value: object) -> str:
    if not isinstance(value, dict):
        return str(value)
    middle, least, most = (_number(value[name]) for name in ("median", "min", "max"))
    return f"{middle} ({least}–{most})" if value["runs"] > 1 else middle


def _number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:#.3g}"
