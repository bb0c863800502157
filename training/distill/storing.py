"""Stores a model that is its parent with another HMM."""

import logging
from pathlib import Path

from ...constraints.tokens.vocabulary import Vocabulary
from ...hmm.dense import AnyHmm
from ...hmm.io.file import save_hmm
from ...lm.pretrained import pinned
from ...store import store

log = logging.getLogger("foreword")
PLOT = "likelihood.svg"


def store_with_hmm(
    parent: store.StoredModel,
    name: str,
    hmm: AnyHmm,
    vocabulary: Vocabulary,
    made: dict[str, object],
    curve: list[float] | None = None,
) -> None:
    """`curve` is the held-out log-likelihood after each pass of EM."""
    if curve:
        made = made | {"curve": [round(value, 4) for value in curve]}
    card = pinned(parent.card).model_copy(update={"made_by": [*parent.card.made_by, made]})
    with store.new_model(name, card) as folder:
        save_hmm(hmm, folder / store.HMM, vocabulary, made)
        store.copy_parts(parent, folder, store.ADAPTER, store.NETWORK)
        if curve:
            _plot(curve, f"{name}: {hmm.states} states", folder / PLOT)


def _plot(curve: list[float], title: str, path: Path) -> None:
    try:
        from matplotlib.figure import Figure
        from matplotlib.ticker import MaxNLocator
    except ImportError:
        log.warning(
            "no likelihood plot: that needs pip install 'foreword[train]'. model.json has its figures"
        )
        return
    figure, best = Figure(figsize=(6, 3.5), layout="constrained"), max(curve)
    axes = figure.subplots()
    axes.plot(range(1, len(curve) + 1), curve, marker=".")
    axes.plot(curve.index(best) + 1, best, "o", label=f"kept: {best:.3f}")
    axes.set(title=title, xlabel="EM pass", ylabel="held-out log-likelihood a token")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.legend(loc="lower right")
    figure.savefig(path, metadata={"Date": None})
