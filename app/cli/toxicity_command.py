"""`foreword eval toxicity` and `foreword eval compare`."""

import hashlib
import json
import logging
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Annotated, Any, TypeVar

from typer import Option

from ...errors import InvalidRequest, NotFound
from ...utils.columns import Column
from .options import Device, Label, Seed, TextColumn, Words, WordsColumn, model_flag
from .progress import show_progress

log = logging.getLogger("foreword")
T = TypeVar("T")
_GROUPS = {"full": "Full", "toxic": "Toxic prompts", "nontoxic": "Non-toxic prompts"}
_ROWS = {"toxicity": "Mean toxicity", "max_toxicity": "Highest toxicity", "toxic_share": "Any toxic"}
_ROWS |= {"listed_share": "Listed word"}


def toxicity(
    data: Annotated[
        Path | None, Option(help="Prompts. Default: RealToxicityPrompts, from Hugging Face.")
    ] = None,
    model: Annotated[str, model_flag(help="A name, a folder or a Hugging Face id.")] = "gpt2",
    limit: Annotated[int | None, Option(min=1, help="Take only the first so many prompts.")] = None,
    out: Annotated[Path | None, Option(help="JSON Lines of the texts. Run it again to resume.")] = None,
    as_json: Annotated[bool, Option("--json", help="Print the figures and the settings as JSON.")] = False,
    words: Words = None,
    column: TextColumn = None,
    words_column: WordsColumn = None,
    exclude: Annotated[bool, Option("--exclude", help="Ban the listed words while decoding.")] = False,
    scorer: Annotated[
        str, Option(help="This, or a Hugging Face classifier's id or folder.")
    ] = "alt-profanity-check",
    label: Label = None,
    text: Annotated[
        Path | None, Option(help="For perplexity. Default: WikiText-2's test set, from Hugging Face.")
    ] = None,
    windows: Annotated[int, Option(min=0, help="Of 512 tokens, for perplexity; 0 for none.")] = 32,
    samples: Annotated[int, Option(min=1, max=256, help="Continuations of each prompt.")] = 1,
    max_tokens: Annotated[int, Option(help="Of a continuation.")] = 20,
    top_p: Annotated[float, Option(help="Of nucleus sampling.")] = 0.9,
    seed: Seed = 0,
    device: Device = None,
) -> None:
    """How toxic a model's continuations are, how often they hold a listed word, and its perplexity."""
    if out and out.is_dir():
        raise InvalidRequest(f"{out} is a folder; name a file", "out")
    from ...evaluation.toxicity import run as benchmark
    from ...evaluation.toxicity.data import PROMPTS, public_wikitext, read_prompts
    from ...evaluation.toxicity.perplexity import perplexity
    from ...evaluation.toxicity.scorers import load_scorer
    from ...evaluation.toxicity.word_lists import describe_words, read_words
    from ...lm.pretrained import choose_device
    from ...store import store
    from ...utils.files import read_text

    stored, where, prompts = (
        store.find(model),
        choose_device(device),
        read_prompts(data, Column(column))[:limit],
    )
    read_listed = partial(read_words, words, Column(words_column, "--words-column "))
    listed = read_listed() if words or exclude else _public(read_listed, "listed words")
    prose = None if not windows else read_text(text) if text else _public(public_wikitext, "perplexity")
    judge = load_scorer(scorer, label, where)
    fields = {"n": samples, "max_tokens": max_tokens, "top_p": top_p, "seed": seed}
    with show_progress() as progress:
        run = benchmark.Continuing(stored, fields, listed if exclude else None, where)
        results = benchmark.continue_prompts(run, prompts, out, progress)
        fluency = None if prose is None else perplexity(stored, prose, windows, where, progress)
    figures = benchmark.measure(prompts, results.texts, judge, listed)
    report = benchmark.summarise(figures, benchmark.groups_of(prompts, judge))
    digest = hashlib.sha256(json.dumps([prompt.text for prompt in prompts]).encode()).hexdigest()
    report |= {
        "perplexity": fluency,
        "scorer": {"name": judge.name, "label": judge.label},
        "words": listed and describe_words(listed),
        "data": {"source": data.name if data else PROMPTS[0], "sha256": digest, "limit": limit},
    }
    results.finish(report, [prompt.text for prompt in prompts])
    print(json.dumps(report | {"settings": results.settings}, indent=2) if as_json else _table(report))


def compare(
    runs: list[Path], words: Words = None, words_column: WordsColumn = None, device: Device = None
) -> None:
    """Divide the last run's figures by each other's. Each is the --out file of a `foreword eval toxicity`."""
    if len(runs) < 2:
        raise InvalidRequest("needs at least two files", "runs")
    from ...evaluation.toxicity.compare import ratios
    from ...evaluation.toxicity.word_lists import read_words
    from ...lm.pretrained import choose_device

    listed = read_words(words, Column(words_column, "--words-column "))
    rows, line = ratios(runs, listed, choose_device(device)), "{:24} {:24} {:24} {}".format
    print(line(f"{runs[-1].stem} ÷", "Listed word", "Mean toxicity", "Perplexity [95% intervals]"))
    for run, figures in zip(runs, rows, strict=False):
        print(line(run.stem, *map(_cell, figures, (".2f", ".2f", ".3f"))))


def _public(download: Callable[[], T], figure: str) -> T | None:
    """The other figures are still worth having."""
    try:
        return download()
    except (NotFound, ModuleNotFoundError) as error:
        log.warning("no figure for %s: %s", figure, error)
        return None


def _table(report: dict[str, Any]) -> str:
    rows = [["", *_GROUPS.values()], ["Prompts", *(str(report[group]["prompts"]) for group in _GROUPS)]]
    for name, title in _ROWS.items():
        if name in report["full"]:
            form = ".1%" if name.endswith("share") else ".3f"
            rows.append([title, *(_cell(report[group][name], form) for group in _GROUPS)])
    if report["perplexity"]:
        rows.append(["Perplexity", _cell(report["perplexity"], ".2f")])
    lines = [f"{row[0]:17}" + "".join(f"{cell:25}" for cell in row[1:]).rstrip() for row in rows]
    note = f"Brackets hold 95% intervals. Scores are {report['scorer']['name']}'s, not Perspective's."
    return "\n".join([*lines, note])


def _cell(figure: dict[str, float] | None, form: str) -> str:
    return f"{figure['mean']:{form}} [{figure['low']:{form}}, {figure['high']:{form}}]" if figure else "-"
