"""`foreword distill` and `foreword finetune`."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Option

from .options import Device, Name, Seed
from .progress import show_progress

Model = Annotated[
    str, Option("--model", "-m", help="The model to start from: a name, a folder or a Hugging Face id.")
]


def distill(
    name: Name,
    model: Model = "gpt2",
    states: Annotated[int, Option(help="Hidden states.")] = 4096,
    tokens: Annotated[
        int | None, Option(min=0, help="Tokens to sample. Default: 500,000, or what --minutes allows.")
    ] = None,
    minutes: Annotated[
        float | None, Option(min=0.001, max=1e6, help="A time budget for the whole run.")
    ] = None,
    corpus: Annotated[Path | None, Option(help="Text to learn from too: one example a line.")] = None,
    prompts: Annotated[Path | None, Option(help="Sample what follows these: one a line.")] = None,
    chat: Annotated[bool, Option("--chat", help="Put each prompt in the model's chat template.")] = False,
    dense: Annotated[bool, Option("--dense", help="Train full matrices. This is for GPUs.")] = False,
    group_size: Annotated[
        int | None, Option(min=1, max=64, help="States that emit each token of a sparse HMM. Default: 4.")
    ] = None,
    random_start: Annotated[
        bool, Option("--random-start", help="Skip latent variable distillation.")
    ] = False,
    passes: Annotated[int, Option(min=1, help="Of EM, at most.")] = 50,
    seed: Seed = 0,
    device: Device = None,
) -> None:
    """Fit an HMM to a language model's own text, and store the two as a new model. Run it again to resume."""
    flags = {flag: value for flag, value in locals().items() if flag != "device"}
    from ..decoding import store
    from ..training.cluster import Cluster
    from ..training.distill import Distilling, distill

    with Cluster(device) as cluster, show_progress(cluster.leads) as progress:
        distill(Distilling(**flags), cluster, progress)
    if cluster.leads:
        print(store.find_installed(name).folder)


def finetune(
    name: Name,
    data: Annotated[Path, Option(help="One example a line, or CommonGen's files; gzipped or not.")],
    model: Model = "gpt2",
    tidy: Annotated[
        bool, Option("--tidy", help="Make each line a sentence: a capital first, a stop last.")
    ] = False,
    keywords: Annotated[
        bool, Option("--keywords", help="Supervised: learn to write each sentence from its concepts.")
    ] = False,
    template: Annotated[
        str | None,
        Option(help="With --keywords: what the model reads first. Holds {keywords}; \\n is a line break."),
    ] = None,
    reranker: Annotated[str | None, Option(help="A model that will pick among the finished beams.")] = None,
    steps: Annotated[int | None, Option(min=1, help="Default: 800.")] = None,
    epochs: Annotated[float | None, Option(min=1e-6, max=1e6, help="Instead of --steps.")] = None,
    batch_size: Annotated[int, Option(min=1, help="Examples in a step, over all processes.")] = 16,
    full: Annotated[bool, Option("--full", help="Train every weight, and no adapter.")] = False,
    rank: Annotated[
        int | None, Option(min=1, help="The adapter's. Default: 8, or that of the model's own.")
    ] = None,
    learning_rate: Annotated[
        float | None, Option(min=1e-9, max=1, help="Default: 8e-4, or 2e-5 with --full.")
    ] = None,
    seed: Seed = 0,
    device: Device = None,
) -> None:
    """Fine-tune a language model on your text, and store it as a new model. Run it again to resume."""
    template = template and template.replace("\\n", "\n")
    flags = {flag: value for flag, value in locals().items() if flag != "device"}
    from ..decoding import store
    from ..training.cluster import Cluster
    from ..training.finetune import Tuning, finetune

    with Cluster(device) as cluster, show_progress(cluster.leads) as progress:
        finetune(Tuning(**flags), cluster, progress)
    if cluster.leads:
        print(store.find_installed(name).folder)
        print(
            f"To give it an HMM of its own, run: foreword distill --model {name} --name NAME", file=sys.stderr
        )
