"""`foreword models`: lists, imports, converts and removes."""

from typing import Annotated, Any, Literal

import typer
from typer import Argument, Option

from .options import Name, Seed, model_flag
from .progress import show_progress

models = typer.Typer(help="List, import, convert and remove models.")


@models.callback(invoke_without_command=True)
def _by_default(context: typer.Context) -> None:
    if context.invoked_subcommand is None:
        list_models()


@models.command("list")
def list_models() -> None:
    """List the installed models. This is the default."""
    from ..catalogue import catalogue

    rows = [(e["id"], str(e["hmm_states"] or "-"), _described(e)) for e in catalogue()]
    width = max(len(row[0]) for row in rows) if rows else 0
    for name, states, base in [("NAME", "HMM STATES", "LANGUAGE MODEL"), *rows]:
        print(f"{name:{width}}  {states:10}  {base}")


def _described(entry: dict[str, Any]) -> str:
    return entry.get("error") or (
        f"none: it predicts, for {entry['task']}" if "task" in entry else entry["base"]
    )


@models.command("import")
def import_model(
    source: Annotated[
        str,
        Argument(help="A Ctrl-G checkpoint's folder or Hugging Face id; or a Foreword HMM file or model."),
    ],
    name: Name,
    model: Annotated[
        str, model_flag(help="The language model to steer: a name, a folder or a Hugging Face id.")
    ] = "gpt2",
) -> None:
    """Store a language model with an HMM from elsewhere, as a new model."""
    from ...store import store
    from ...training.distill.importing import import_hmm

    import_hmm(source, model, name)
    print(store.find_installed(name).folder)


@models.command()
def convert(
    model: Annotated[str, model_flag(help="A name or a model's folder.")],
    name: Name,
    to: Annotated[Literal["sparse", "dense"], Option(help="To dense is exact; to sparse is a fit.")],
    seed: Seed = 0,
) -> None:
    """Store a model again, with its HMM as full matrices or in the sparse form that a CPU runs quickly."""
    from ...store import store
    from ...training.distill.importing import convert_hmm

    with show_progress() as progress:
        convert_hmm(model, name, to, seed, progress)
    print(store.find_installed(name).folder)


@models.command()
def remove(name: Annotated[str, Argument(help="One of your own models.")]) -> None:
    """Delete a model."""
    from ...store import store

    store.remove(name)
