"""The data, words and rules that all the runs of one `augment` share."""

import hashlib
import json
import logging

import torch

from ...errors import InvalidRequest
from ...lm.pretrained import pinned, source_of
from ...store import store
from ...utils.files import read_text
from ..flags import Augmenting
from .base import Row, Shape
from .contextual import Contextual
from .examples import Example
from .model import NETWORKS, Lexicon, TaskModel
from .relatedness import Relatedness, installed_wordnet, read_pairs
from .rulebook import PAPERS_TAGS, Rulebook
from .splits import read_data
from .vectors import load_encoder, read_vectors, vectors_of_model
from .words import words_of

log = logging.getLogger("foreword")


class Study:
    """`flags` are settled. Whatever is wrong with them shows here, before any training."""

    def __init__(self, flags: Augmenting, device: torch.device) -> None:
        self.flags, self._device, self._rows = flags, device, dict[int, Row]()
        self.book = Rulebook.of(flags.task, read_text(flags.rules) if flags.rules else None, flags.use)
        self.book.rules(1)
        self.data = read_data(flags.task, flags.data, flags.test, flags.full_size, flags.limit)
        sample, _ = self.data.sample(flags.fraction, flags.seed)
        labels = self._tags() if flags.task == "chunking" else []
        self.base, self.lexicon = self._lexicon()
        self.shape = Shape(self.lexicon.width, flags.hidden or 0, labels, flags.crf)
        self.model(1, 0).predict(self.rows(sample[:2]))

    def rows(self, examples: list[Example]) -> list[Row]:
        for example in examples:
            if id(example) not in self._rows:
                self._rows[id(example)] = NETWORKS[self.flags.task].row(example, self.lexicon.related)
        return [self._rows[id(example)] for example in examples]

    def model(self, scale: float | None, seed: int) -> TaskModel:
        """No `scale` gives the baseline. With one seed, all networks start from the same weights."""
        torch.manual_seed(seed)
        rules = self.book.rules(scale) if scale else []
        return TaskModel(self.flags.task, self.shape, rules, self.lexicon, self._device)

    def digest(self) -> str:
        """Of all that was read from files."""
        data, lexicon = self.data, self.lexicon
        first = lexicon.vectors(self.rows(data.train[:1])[0].texts[0]).tolist()
        read = [data.train, data.dev, data.test, self.book.text, lexicon.related.pairs(), first]
        return hashlib.sha256(json.dumps(read).encode()).hexdigest()

    def _tags(self) -> list[str]:
        tags = {tag for example in self.data.train for tag in example["tags"]}
        if self.flags.rules:
            return sorted(tags)
        if tags.isdisjoint(PAPERS_TAGS):
            raise InvalidRequest(
                "the paper's are about NP, VP and PP, and the data has none; give your own", "rules"
            )
        return sorted(tags.union(PAPERS_TAGS))

    def _lexicon(self) -> tuple[store.Card, Lexicon]:
        flags, related = self.flags, self._related()
        vectors = flags.vectors and read_vectors(flags.vectors, self._words())
        if flags.vectors and vectors and not flags.contextual:
            return store.Card(base=flags.vectors.name), Lexicon(vectors, None, related)
        base = source_of(store.find(flags.model or ""))
        network, tokenizer = load_encoder(base.base, base.revision)
        vectors = vectors or vectors_of_model(network, tokenizer)
        contextual = Contextual(network.to(self._device), tokenizer, keep=True) if flags.contextual else None
        return pinned(base), Lexicon(vectors, contextual, related)

    def _words(self) -> set[str]:
        words = set[str]()
        for example in (*self.data.train, *self.data.dev, *self.data.test):
            texts = (example.get(name, "") for name in ("premise", "hypothesis", "context", "question"))
            words.update(example.get("words") or words_of(" ".join(texts)))
        return words | {word.lower() for word in words}

    def _related(self) -> Relatedness:
        if self.flags.task == "chunking":
            return Relatedness([])
        wordnet = None if self.flags.no_wordnet else installed_wordnet()
        if not (sources := [*self.flags.related, *filter(None, [wordnet])]) and not self.flags.no_wordnet:
            log.warning("WordNet was not found, so only forms of one word are related; see --related")
        return Relatedness(pair for source in sources for pair in read_pairs(source))
