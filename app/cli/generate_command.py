"""`foreword generate`."""

import json
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer
from typer import Argument, Option

from ...errors import ForewordError, InvalidRequest
from . import constraint_flags, decoding_flags
from .options import Backend, Device

if TYPE_CHECKING:  # these import torch
    from ...decoding.engine.generation import Generation
    from ...decoding.engine.streaming import Listener
    from ...decoding.model import Model


def _rule(help: str, *names: str, **more: Any) -> Any:
    return Option(*names, help=help, rich_help_panel="Constraints", **more)


def generate(
    prompt: Annotated[str | None, Argument(help="The text to continue.")] = None,
    include: Annotated[
        list[str] | None, _rule("A word or phrase to use; a|b for either.", "--include", "-i")
    ] = None,
    exclude: Annotated[list[str] | None, _rule("A word or phrase to avoid.", "--exclude", "-x")] = None,
    include_file: Annotated[list[Path] | None, _rule("A file with one --include a line.")] = None,
    exclude_file: Annotated[list[Path] | None, _rule("A file with one --exclude a line.")] = None,
    ordered: Annotated[bool | None, _rule("Use the keywords in the order given.", "--ordered")] = None,
    inflect: Annotated[
        bool | None, _rule("Any inflection counts: drive, drove, driving.", "--inflect")
    ] = None,
    case: Annotated[Literal["auto", "exact", "any"] | None, _rule("How capitals are compared.")] = None,
    words: Annotated[str | None, _rule("9, 8-14, 8- or -14.", metavar="RANGE")] = None,
    sentences: Annotated[
        str | None, _rule("The text also ends at a sentence's end.", metavar="RANGE")
    ] = None,
    characters: Annotated[str | None, _rule("The leading space counts.", metavar="RANGE")] = None,
    ends_with: Annotated[str | None, _rule("The completion ends with this text.")] = None,
    regex: Annotated[str | None, _rule("The whole completion, with its leading space, matches.")] = None,
    any_of: Annotated[list[str] | None, _rule("Repeat it: one of them must hold.", metavar="JSON")] = None,
    not_: Annotated[str | None, _rule("A constraint that must not hold.", "--not", metavar="JSON")] = None,
    constraints: Annotated[str | None, _rule("As in POST /generate.", metavar="JSON")] = None,
    max_tokens: decoding_flags.MaxTokens = None,
    min_tokens: decoding_flags.MinTokens = None,
    decoding: decoding_flags.Decoding = None,
    beams: decoding_flags.Beams = None,
    particles: decoding_flags.Particles = None,
    n: Annotated[int | None, decoding_flags.flag("How many texts to write.", "--n", "-n")] = None,
    temperature: decoding_flags.Temperature = None,
    top_p: decoding_flags.TopP = None,
    top_k: decoding_flags.TopK = None,
    seed: decoding_flags.Seed = None,
    repetition_penalty: decoding_flags.RepetitionPenalty = None,
    stop: decoding_flags.Stop = None,
    combine: decoding_flags.Combine = None,
    weight: decoding_flags.Weight = None,
    strength: decoding_flags.Strength = None,
    chat: decoding_flags.Chat = None,
    tell: decoding_flags.Tell = None,
    finish: decoding_flags.Finish = None,
    explain: Annotated[
        bool | None, decoding_flags.flag("Add each token's probabilities. Implies --json.", "--explain")
    ] = None,
    stream: Annotated[
        bool | None, decoding_flags.flag("Print one text while it is being written.", "--stream")
    ] = None,
    model: Annotated[
        str | None, Option("--model", "-m", help="A name, a folder or a Hugging Face id. Default: gpt2.")
    ] = None,
    as_json: Annotated[bool, Option("--json", help="Print the whole response.")] = False,
    batch: Annotated[
        Path | None, Option(help="JSON Lines of requests, answered line for line; - reads all of stdin.")
    ] = None,
    device: Device = None,
    backend: Backend = None,
) -> None:
    """Write text that meets the constraints. Prints the prompt and its completion."""
    flags = locals()
    from ...decoding.request import Request
    from ...utils.fields import parse_json

    rule = {name: flags[name] for name in ("ordered", "inflect", "case", "ends_with", "regex")}
    for name, entries, files in (("include", include, include_file), ("exclude", exclude, exclude_file)):
        listed = [entry for path in files or [] for entry in constraint_flags.word_list(path)]
        rule[name] = [*map(constraint_flags.clause, entries or []), *listed] or None
    for name in ("words", "sentences", "characters"):
        rule[name] = None if flags[name] is None else constraint_flags.bounds(flags[name], f"--{name}")
    rule["any_of"] = [parse_json(text, "--any-of") for text in any_of or []] or None
    rule["not"] = None if not_ is None else parse_json(not_, "--not")
    base = {} if constraints is None else parse_json(constraints, "--constraints")
    flags["constraints"] = constraint_flags.merged(base, _given(rule))
    request = _given({name: flags.get(name) for name in Request.model_fields})

    if stream and (batch or as_json or explain or (n or 1) > 1):
        raise InvalidRequest(
            "prints one plain text, so not with --n, --json, --explain or --batch", "--stream"
        )
    if batch:
        _answer_batch(batch, request, device, backend)
        return
    lead, printed = "" if chat else prompt or "", list[str]()

    def show(index: int, piece: str) -> None:
        printed.append(piece if printed else lead + piece)
        print(printed[-1], end="", flush=True)

    generation = _generation(request, device, backend, show)
    from ...decoding.engine.batch import run_all

    [(_, response)] = run_all([generation])
    if isinstance(response, Exception):
        raise response
    if as_json or explain:
        print(json.dumps(response.to_json(), ensure_ascii=False, indent=2))
    else:
        texts = [(lead + choice.text).removeprefix("".join(printed)) for choice in response.choices]
        print(*texts, sep="\n---\n" if any("\n" in text for text in texts) else "\n")


def _given(fields: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value is not None}


def _generation(
    body: object, device: str | None, backend: str | None, listener: "Listener | None" = None
) -> "Generation":
    from ...decoding.request import DEFAULT_MODEL, checked
    from ...store import store

    request = checked(body)  # a mistake is reported before the seconds that loading takes
    name = DEFAULT_MODEL if request.model is None else request.model
    store.find(name)
    from ...decoding.engine.generation import Generation

    return Generation(_load(name, device, backend), request, listener)


@lru_cache(maxsize=2)
def _load(model: str, device: str | None, backend: str | None) -> "Model":
    from ...decoding.loading import load_named

    return load_named(model, device, backend)


def _answer_batch(path: Path, flags: dict[str, Any], device: str | None, backend: str | None) -> None:
    """Flags fill in what a line leaves out. A bad line gets its error, and the others still run."""
    from ...utils.fields import parse_json
    from ...utils.files import read_lines

    lines, failures = read_lines(path), list[tuple[int, ForewordError]]()
    if not lines:
        raise InvalidRequest(f"{path} holds no requests", "--batch")
    from ...decoding.engine.batch import run_in_order  # after the file's faults, since it imports torch

    def generation_of(line: str) -> "Generation":
        body = parse_json(line)
        if isinstance(body, dict):
            body = flags | _given(body)
            if isinstance(body["constraints"], dict) and body["constraints"] is not flags["constraints"]:
                body["constraints"] = constraint_flags.merged(body["constraints"], flags["constraints"])
        return _generation(body, device, backend)

    for (number, _), outcome in zip(
        lines, run_in_order(generation_of, (line for _, line in lines)), strict=True
    ):
        if isinstance(outcome, ForewordError):
            failures.append((number, outcome))
        reply = outcome.body() if isinstance(outcome, ForewordError) else outcome.to_json()
        print(json.dumps(reply, ensure_ascii=False), flush=True)
    if failures:
        number, error = failures[0]
        typer.echo(
            f"foreword: {len(failures)} of {len(lines)} requests failed; line {number}: {error}", err=True
        )
        raise typer.Exit(2)
