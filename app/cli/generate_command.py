"""`foreword generate`."""

import json
import sys
from functools import lru_cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from ...errors import InvalidRequest
from ..starting import compiling_ahead, loading, status_line
from . import decoding_flags
from .constraint_flags import with_constraint_flags
from .options import Backend, Device

if TYPE_CHECKING:  # these import torch
    from ...decoding.engine.generation import Generation
    from ...decoding.engine.streaming import Listener
    from ...decoding.model import Model
    from ...decoding.request import Request


@with_constraint_flags
def generate(
    prompt: Annotated[str | None, Argument(help="The text to continue.")] = None,
    constraints: Any = None,
    suffix: Annotated[str | None, Option(help="Text that follows. The completion leads into it.")] = None,
    max_tokens: decoding_flags.MaxTokens = None,
    min_tokens: decoding_flags.MinTokens = None,
    decoding: decoding_flags.Decoding = None,
    beams: decoding_flags.Beams = None,
    length_penalty: decoding_flags.LengthPenalty = None,
    mbr: decoding_flags.Mbr = None,
    particles: decoding_flags.Particles = None,
    n: Annotated[int | None, decoding_flags.flag("How many texts to write.", "--n", "-n")] = None,
    temperature: decoding_flags.Temperature = None,
    top_p: decoding_flags.TopP = None,
    top_k: decoding_flags.TopK = None,
    seed: decoding_flags.Seed = None,
    repetition_penalty: decoding_flags.RepetitionPenalty = None,
    presence_penalty: decoding_flags.PresencePenalty = None,
    frequency_penalty: decoding_flags.FrequencyPenalty = None,
    logit_bias: decoding_flags.LogitBias = None,
    stop: decoding_flags.Stop = None,
    combine: decoding_flags.Combine = None,
    weight: decoding_flags.Weight = None,
    strength: decoding_flags.Strength = None,
    chat: decoding_flags.Chat = None,
    chat_template_kwargs: Annotated[
        str | None, decoding_flags.flag("""JSON for the chat template: '{"enable_thinking": false}'.""")
    ] = None,
    max_reasoning_tokens: Annotated[
        int | None, decoding_flags.flag("For a thinking model, before its reply. Default: 1,024.")
    ] = None,
    tell: decoding_flags.Tell = None,
    finish: decoding_flags.Finish = None,
    explain: Annotated[
        bool | None, decoding_flags.flag("Add each token's probabilities. Implies --json.", "--explain")
    ] = None,
    logprobs: Annotated[
        int | None, decoding_flags.flag("Add this many likeliest tokens at each step. Implies --json.")
    ] = None,
    stream: Annotated[
        bool | None, decoding_flags.flag("Print one text while it is being written.", "--stream")
    ] = None,
    model: Annotated[
        str | None,
        Option("--model", "-m", help="A name, folder, GGUF file or Hugging Face id. Default: gpt2."),
    ] = None,
    as_json: Annotated[bool, Option("--json", help="Print the whole response.")] = False,
    batch: Annotated[
        Path | None, Option(help="Requests in CSV, TSV or JSON Lines, answered row for row; - is stdin.")
    ] = None,
    out: Annotated[
        Path | None, Option(help="For --batch: a .csv, .tsv or .jsonl file. Run it again to resume.")
    ] = None,
    device: Device = None,
    backend: Backend = None,
) -> None:
    """Write text that meets the constraints. Prints the prompt and its completion."""
    flags = locals()
    from ...decoding.request import Request
    from ...utils.fields import parse_json

    request = {name: flags[name] for name in Request.model_fields if flags.get(name) is not None}
    for name in request.keys() & {"logit_bias", "chat_template_kwargs"}:
        request[name] = parse_json(request[name], name)
    as_json = as_json or bool(explain) or logprobs is not None
    if stream and (batch or as_json or (n or 1) > 1):
        raise InvalidRequest(
            "prints one plain text, so not with --n, --json, --explain or --batch", "--stream"
        )
    if out and not batch:
        raise InvalidRequest("applies only with --batch", "--out")
    if batch:
        from .batch import answer_batch

        with compiling_ahead():
            answer_batch(batch, out, request, partial(_generation, device=device, backend=backend))
        return
    lead, printed, reasoned = "" if chat else prompt or "", list[str](), list[str]()
    name = _checked(request)[1]  # a mistake is reported before the seconds that loading takes

    def show(index: int | None, piece: str) -> None:
        status.close()
        if index is None:
            reasoned.append(piece)
            return print(piece, end="", file=sys.stderr, flush=True)
        if reasoned and not printed:
            print("\n", file=sys.stderr)
        printed.append(piece if printed else lead + piece)
        print(printed[-1], end="", flush=True)

    with compiling_ahead(), status_line("importing torch and transformers") as status:
        with loading():
            from ...decoding.engine.batch import run_all

            status.set_description_str(f"loading {name}")
            generation = _generation(request, device, backend, show)
        status.set_description_str("writing")
        [(_, response)] = run_all([generation])
    if isinstance(response, Exception):
        raise response
    if as_json:
        print(json.dumps(response.to_json(), ensure_ascii=False, indent=2))
    else:
        texts = [(lead + choice.text).removeprefix("".join(printed)) for choice in response.choices]
        print(*texts, sep="\n---\n" if any("\n" in text for text in texts) else "\n")


def _checked(body: object) -> tuple["Request", str]:
    """Also the name of its model."""
    from ...decoding.request import DEFAULT_MODEL, checked
    from ...store import store

    request = checked(body)
    name = DEFAULT_MODEL if request.model is None else request.model
    store.find(name)
    return request, name


def _generation(
    body: object, device: str | None, backend: str | None, listener: "Listener | None" = None
) -> "Generation":
    from ...decoding.engine.generation import Generation

    request, name = _checked(body)
    return Generation(_load(name, device, backend), request, listener)


@lru_cache(maxsize=2)
def _load(model: str, device: str | None, backend: str | None) -> "Model":
    from ...decoding.loading import load_named

    return load_named(model, device, backend)
