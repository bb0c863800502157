"""`foreword distill`, `finetune` and `detoxify`."""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from ..starting import loading
from .options import (
    Device,
    Label,
    Name,
    PromptsColumn,
    Seed,
    TextColumn,
    Words,
    WordsColumn,
    minutes_flag,
    model_flag,
    rate_flag,
)
from .progress import show_progress

if TYPE_CHECKING:
    from ...training.flags import Flags

Model = Annotated[str, model_flag(help="The model to start from: a name, a folder or a Hugging Face id.")]
Minutes = Annotated[float | None, minutes_flag(help="Stop training after so long.")]
Full = Annotated[bool, Option("--full", help="Train every weight, and no adapter.")]
Int8 = Annotated[bool, Option("--int8", help="Multiply in 8-bit integers: quicker on an x86 CPU.")]
Rank = Annotated[int | None, Option(min=1, help="The adapter's. Default: 8, or that of the model's own.")]


def distill(
    name: Name,
    model: Model = "gpt2",
    states: Annotated[int, Option(help="Hidden states.")] = 4096,
    tokens: Annotated[
        int | None, Option(min=0, help="Tokens to sample. Default: 500,000, or what --minutes allows.")
    ] = None,
    minutes: Annotated[float | None, minutes_flag(help="A time budget for the whole run.")] = None,
    corpus: Annotated[Path | None, Option(help="Text to learn from too: one example a line.")] = None,
    prompts: Annotated[Path | None, Option(help="Sample what follows these: one a line.")] = None,
    column: TextColumn = None,
    prompts_column: PromptsColumn = None,
    chat: Annotated[bool, Option("--chat", help="Put each prompt in the model's chat template.")] = False,
    dense: Annotated[bool, Option("--dense", help="Train full matrices. This is for GPUs.")] = False,
    group_size: Annotated[
        int | None, Option(min=1, max=64, help="States that emit each token of a sparse HMM. Default: 4.")
    ] = None,
    random_start: Annotated[
        bool, Option("--random-start", help="Skip latent variable distillation.")
    ] = False,
    passes: Annotated[int, Option(min=1, help="Of EM, at most.")] = 50,
    int8: Int8 = False,
    seed: Seed = 0,
    device: Device = None,
) -> None:
    """Fit an HMM to a language model's own text, and store the two as a new model. Run it again to resume."""
    flags = {flag: value for flag, value in locals().items() if flag != "device"}
    with loading():
        from ...training.distill.run import distill
        from ...training.flags import Distilling

    _train(distill, Distilling(**flags), device)


def finetune(
    name: Name,
    data: Annotated[
        Path | None, Option(help="Lines of text, CSV, TSV, JSON Lines or CommonGen's files.")
    ] = None,
    model: Model = "gpt2",
    column: TextColumn = None,
    tidy: Annotated[
        bool, Option("--tidy", help="Make each line a sentence: a capital first, a stop last.")
    ] = False,
    keywords: Annotated[
        bool,
        Option("--keywords", help="Learn to write from keywords: those of --data, or of a teacher's texts."),
    ] = False,
    template: Annotated[
        str | None,
        Option(help="With --keywords: what the model reads first. Holds {keywords}; \\n is a line break."),
    ] = None,
    teacher: Annotated[
        str | None, Option(help="Without --data: the model that writes the texts. Default: --model.")
    ] = None,
    tokens: Annotated[int | None, Option(min=1, help="That the teacher writes. Default: 500,000.")] = None,
    first: Annotated[Path | None, Option(help="A file like --data to train on before it.")] = None,
    first_epochs: Annotated[float | None, Option(min=1e-6, max=1e6, help="On --first. Default: 1.")] = None,
    reranker: Annotated[str | None, Option(help="A model that will pick among the finished beams.")] = None,
    steps: Annotated[
        int | None,
        Option(min=1, help="Default: 800, one epoch of a teacher's texts, or what --minutes allows."),
    ] = None,
    epochs: Annotated[float | None, Option(min=1e-6, max=1e6, help="Instead of --steps.")] = None,
    minutes: Minutes = None,
    batch_size: Annotated[int, Option(min=1, help="Examples in a step, over all processes.")] = 16,
    full: Full = False,
    rank: Rank = None,
    learning_rate: Annotated[float | None, rate_flag(help="Default: 8e-4, or 2e-5 with --full.")] = None,
    bfloat16: Annotated[
        bool, Option("--bfloat16", help="Train in mixed precision: quicker on hardware that has bfloat16.")
    ] = False,
    int8: Int8 = False,
    seed: Seed = 0,
    device: Device = None,
) -> None:
    """Fine-tune a language model, and store it as a new model. Run it again to resume."""
    template = template and template.replace("\\n", "\n")
    flags = {flag: value for flag, value in locals().items() if flag != "device"}
    with loading():
        from ...training.finetune.run import finetune
        from ...training.flags import Tuning

    if _train(finetune, Tuning(**flags), device):
        command = f"foreword distill --model {name} --name NAME"
        print(f"To give it an HMM of its own, run: {command}", file=sys.stderr)


def detoxify(
    name: Name,
    model: Model = "gpt2",
    words: Words = None,
    data: Annotated[Path | None, Option(help="Clean text. Default: the model's own clean samples.")] = None,
    prompts: Annotated[
        Path | None, Option(help="Prompts that elicit the words. Default: made from the words.")
    ] = None,
    column: TextColumn = None,
    prompts_column: PromptsColumn = None,
    words_column: WordsColumn = None,
    weight: Annotated[float, Option(min=0, max=1e3, help="Of the pseudo-semantic loss.")] = 0.1,
    scorer: Annotated[
        str | None, Option(help="Keep the half of the clean text that this classifier finds less toxic.")
    ] = None,
    label: Label = None,
    steps: Annotated[int | None, Option(min=1, help="Default: 100, or what --minutes allows.")] = None,
    minutes: Minutes = None,
    batch_size: Annotated[
        int, Option(min=1, help="Clean texts in a step, and as many samples, over all processes.")
    ] = 8,
    full: Full = False,
    rank: Rank = None,
    learning_rate: Annotated[float | None, rate_flag(help="Default: 5e-4, or 2e-5 with --full.")] = None,
    seed: Seed = 0,
    device: Device = None,
) -> None:
    """Teach a language model to avoid listed words, and store it as a new model. Run it again to resume."""
    flags = {flag: value for flag, value in locals().items() if flag != "device"}
    with loading():
        from ...training.detoxify.run import detoxify
        from ...training.flags import Detoxifying

    _train(detoxify, Detoxifying(**flags), device)


def _train(command: Callable[..., None], flags: "Flags", device: str | None) -> bool:
    """Whether this process leads, and so has stored the model and printed its folder."""
    from ...store import store
    from ...training.cluster import Cluster

    with Cluster(device) as cluster, show_progress(cluster.leads) as progress:
        command(flags, cluster, progress)
    if cluster.leads:
        print(store.find_installed(flags.name).folder)
    return cluster.leads
