"""What each training command is asked. `settled` checks it and fills in the defaults, without torch."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Self

from ..constraints import Constraint
from ..constraints.parse import parse
from ..errors import InvalidRequest, TooComplex
from ..hmm.fit.recipe import Recipe
from ..lm.template import DEFAULT_TEMPLATE, check_template
from ..store import store
from .augment.examples import TaskName

TOKENS, GROUP_SIZE = 500_000, 4
MAX_SPARSE, MAX_DENSE = 8_192, 65_536  # states; sparse EM holds its transition counts as a full matrix
TUNING_STEPS, DETOXIFYING_STEPS, RANK = 800, 100, 8
EMBEDDINGS = "distilbert/distilbert-base-uncased"
_TASK_DEFAULTS = {
    "chunking": {"epochs": 25, "hidden": 100, "batch_size": 16, "learning_rate": 6e-3},
    "nli": {"epochs": 16, "hidden": 48, "batch_size": 32, "learning_rate": 2e-3},
    "qa": {"epochs": 6, "hidden": 48, "batch_size": 16, "learning_rate": 3e-3},
}


@dataclass(frozen=True)
class Distilling:
    """The flags of `foreword distill`."""

    model: str
    name: str
    states: int = 4096
    tokens: int | None = None
    minutes: float | None = None
    corpus: Path | None = None
    prompts: Path | None = None
    chat: bool = False
    dense: bool = False
    group_size: int | None = None
    random_start: bool = False
    passes: int = Recipe.passes
    seed: int = 0
    column: str | None = None
    prompts_column: str | None = None
    int8: bool = False

    def settled(self) -> Self:
        size, most = self.group_size or (GROUP_SIZE if self.states >= GROUP_SIZE else 1), MAX_SPARSE
        if self.dense:
            if self.group_size:
                raise InvalidRequest("a dense HMM has no groups", "group_size")
            size, most = 1, MAX_DENSE
        if not 1 <= self.states <= most or self.states % size:
            multiple = f", and a multiple of the group size ({size})" if size > 1 else ""
            raise InvalidRequest(f"must be from 1 to {most}{multiple}", "states")
        if self.tokens == 0 and (self.prompts or not self.corpus):
            raise InvalidRequest("can be 0 only with --corpus, and without --prompts", "tokens")
        if self.chat and not self.prompts:
            raise InvalidRequest("applies only with --prompts", "chat")
        tokens = TOKENS if self.tokens is None and self.minutes is None else self.tokens
        return replace(self, tokens=tokens, group_size=None if self.dense else size)


@dataclass(frozen=True)
class Tuning:
    """The flags of `foreword finetune`."""

    model: str
    name: str
    data: Path | None = None
    tidy: bool = False
    keywords: bool = False
    template: str | None = None
    reranker: str | None = None
    steps: int | None = None
    epochs: float | None = None
    minutes: float | None = None
    batch_size: int = 16
    full: bool = False
    rank: int | None = None
    learning_rate: float | None = None
    seed: int = 0
    column: str | None = None
    teacher: str | None = None
    tokens: int | None = None
    first: Path | None = None
    first_epochs: float | None = None
    bfloat16: bool = False
    int8: bool = False

    def settled(self) -> Self:
        if self.steps and self.epochs:
            raise InvalidRequest("give either this or steps", "epochs")
        if not self.data and not self.keywords:
            raise InvalidRequest("give a file of texts, or --keywords to learn from a teacher's", "data")
        for name in ("teacher", "tokens") if self.data else ("tidy", "column", "first"):
            if getattr(self, name):
                raise InvalidRequest(f"applies only {'without' if self.data else 'with'} --data", name)
        if self.first_epochs and not self.first:
            raise InvalidRequest("applies only with --first", "first_epochs")
        for name in ("bfloat16", "int8"):
            if getattr(self, name) and self.full:
                raise InvalidRequest("applies only to an adapter, and not with --full", name)
        if self.bfloat16 and self.int8:
            raise InvalidRequest("give either this or --bfloat16", "int8")
        if self.template is not None and not self.keywords:
            raise InvalidRequest("applies only with --keywords", "template")
        if self.reranker is not None:
            store.find(self.reranker, "reranker")
        template = DEFAULT_TEMPLATE if self.template is None else check_template(self.template)
        endless = not (self.steps or self.epochs or self.minutes)
        return replace(
            self,
            template=template if self.keywords else None,
            rank=_rank(self.full, self.rank),
            steps=TUNING_STEPS if endless and self.data else self.steps,
            epochs=1 if endless and not self.data else self.epochs,
            teacher=None if self.data else self.teacher or self.model,
            tokens=None if self.data else self.tokens or TOKENS,
            first_epochs=(self.first_epochs or 1) if self.first else None,
            learning_rate=self.learning_rate or (2e-5 if self.full else 8e-4),
        )


@dataclass(frozen=True)
class Detoxifying:
    """The flags of `foreword detoxify`."""

    model: str
    name: str
    words: Path | None = None
    data: Path | None = None
    prompts: Path | None = None
    weight: float = 0.1
    scorer: str | None = None
    label: str | None = None
    steps: int | None = None
    minutes: float | None = None
    batch_size: int = 8
    full: bool = False
    rank: int | None = None
    learning_rate: float | None = None
    seed: int = 0
    column: str | None = None
    prompts_column: str | None = None
    words_column: str | None = None

    def settled(self) -> Self:
        if self.label and not self.scorer:
            raise InvalidRequest("applies only with --scorer", "label")
        return replace(
            self,
            rank=_rank(self.full, self.rank),
            steps=self.steps or (None if self.minutes else DETOXIFYING_STEPS),
            learning_rate=self.learning_rate or (2e-5 if self.full else 5e-4),
        )


@dataclass(frozen=True)
class Augmenting:
    """The flags of `foreword augment`."""

    task: TaskName
    name: str
    data: Path
    test: Path | None = None
    fraction: float | None = None
    full_size: int | None = None
    limit: int | None = None
    rules: Path | None = None
    use: Sequence[str] = ()
    rho_scale: Sequence[float] = (1.0,)
    related: Sequence[Path] = ()
    no_wordnet: bool = False
    model: str | None = None
    vectors: Path | None = None
    contextual: bool = False
    crf: bool = False
    hidden: int | None = None
    epochs: float | None = None
    steps: int | None = None
    minutes: float | None = None
    batch_size: int | None = None
    learning_rate: float | None = None
    seeds: int = 1
    seed: int = 0

    def settled(self) -> Self:
        if self.steps and self.epochs:
            raise InvalidRequest("give either this or steps", "epochs")
        if self.fraction is not None and not 0 < self.fraction <= 1:
            raise InvalidRequest("must be above 0 and at most 1; 5% is 0.05", "fraction")
        if not self.rho_scale or not all(0 < scale <= 1e3 for scale in self.rho_scale):
            raise InvalidRequest("each must be above 0, and at most 1,000", "rho_scale")
        if self.crf and self.task != "chunking":
            raise InvalidRequest("applies only to chunking", "crf")
        if self.related and self.task == "chunking":
            raise InvalidRequest("applies only to nli and qa", "related")
        if self.model and self.vectors and not self.contextual:
            raise InvalidRequest("has no use beside --vectors, unless with --contextual", "model")
        defaults = _TASK_DEFAULTS[self.task] | ({"epochs": None} if self.steps else {})
        return replace(
            self,
            model=self.model or (EMBEDDINGS if self.contextual or not self.vectors else None),
            rho_scale=tuple(dict.fromkeys(self.rho_scale)),
            **{name: getattr(self, name) or default for name, default in defaults.items()},
        )


Flags = Distilling | Tuning | Detoxifying | Augmenting


def settings_of(flags: Flags) -> dict[str, object]:
    """For a checkpoint's name. The hash of the data stands for its columns or its teacher."""
    settings = {name: value for name, value in asdict(flags).items() if not name.endswith("column")}
    if isinstance(flags, Tuning):
        del settings["teacher"], settings["tokens"]
    newer = ("first", "first_epochs", "bfloat16", "int8")  # left out if unused, so that f6c2fd5's runs resume
    return {name: value for name, value in settings.items() if value or name not in newer}


def ban_of(words: list[str]) -> Constraint:
    try:
        return parse({"exclude": words})
    except (InvalidRequest, TooComplex) as error:
        raise type(error)(error.message, "words" + (error.param or "").partition("exclude")[2]) from error


def _rank(full: bool, rank: int | None) -> int | None:
    """None for training in full."""
    if full and rank:
        raise InvalidRequest("training in full makes no adapter", "rank")
    return None if full else rank or RANK
