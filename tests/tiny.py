"""Vocabularies, HMMs and language models small enough to enumerate."""

import numpy as np
from foreword.constraints import check
from foreword.constraints.tokens.vocabulary import Vocabulary
from foreword.decoding import Generator
from foreword.decoding.model import Model
from foreword.hmm.sparse.hmm import SparseHmm
from foreword.lm.chat import transcript
from scipy.sparse import csr_array
from scipy.special import softmax

END = 0
ASCII = ["a", "b", " ", " a", " b", "ab", ".", "b ", "'s", "A", "a b", "s"]
SPLIT = [
    "a",
    " ",
    " b",
    "é",
    b"\xc3",
    b"\xa9",
    b"\xe2\x80",
    b"\x99",
    b"\x99s",
    b"\xe4\xba",
    b"\xac",
    b"\xcc",
    b"\x81",
]


def vocabulary(pieces):
    return Vocabulary([b"", *(p if isinstance(p, bytes) else p.encode() for p in pieces)], [END], "tiny")


def random_hmm(seed, tokens, groups=3, size=2):
    rng, states = np.random.default_rng(seed), groups * size
    group_of = rng.permutation(np.arange(tokens) % groups).astype(np.int32)
    emissions = rng.random((tokens, size)) + 0.05
    emissions /= np.stack([np.bincount(group_of, column) for column in emissions.T], 1)[group_of]
    direct = rng.random((states, states)) * (rng.random((states, states)) < 0.4)
    sources, targets = rng.random((states, 2)) + 0.05, rng.dirichlet(np.ones(states) * 3, 2)
    totals = (direct.sum(1) + sources.sum(1))[:, None]
    initial, emissions, direct, sources, targets = (
        array.astype(np.float32)
        for array in (rng.dirichlet(np.ones(states)), emissions, direct / totals, sources / totals, targets)
    )
    return SparseHmm(initial, group_of, emissions, csr_array(direct), sources, targets)


def next_token_function(hmm):
    """p(next | tokens) by the textbook's forward algorithm in float64, with none of the product's code."""
    transitions = hmm.direct.toarray().astype(float) + hmm.backoff_from.astype(float) @ hmm.backoff_to
    size = hmm.emissions.shape[1]
    emissions = np.zeros((len(transitions), len(hmm.groups)))
    for token, group in enumerate(hmm.groups):
        emissions[group * size : (group + 1) * size, token] = hmm.emissions[token]

    def probabilities(tokens):
        belief = hmm.initial.astype(float)
        for token in tokens:
            belief = (belief * emissions[:, token]) @ transitions
        return belief @ emissions / belief.sum()

    return probabilities


class TinyModel:
    """A language model given as a function from tokens to logits. It reads prompts longest token first."""

    context, cache_tokens, has_chat_template, may_think = None, 65_536, False, False

    def __init__(self, vocabulary, logits_of):
        self.vocabulary, self.logits_of = vocabulary, logits_of

    def encode(self, prompt, chat=False, variables=None):
        prompt = prompt if isinstance(prompt, str) else transcript(prompt)
        rest, tokens, spellings = prompt.encode(), [], self.vocabulary.spellings
        while rest:
            fitting = [token for token, text in enumerate(spellings) if text and rest.startswith(text)]
            tokens += [max(fitting, key=lambda token: len(spellings[token]))] if fitting else []
            rest = rest[len(spellings[tokens[-1]]) if fitting else 1 :]
        return prompt, tokens

    def begin(self, tokens):
        return _Run(self.logits_of, [tuple(tokens)])


class _Run:
    def __init__(self, logits_of, rows):
        self.logits_of, self.rows, self.start = logits_of, rows, rows

    @property
    def logits(self):
        return np.stack([self.logits_of(row) for row in self.rows]).astype(np.float32)

    def rewind(self):
        self.rows = self.start

    def advance(self, parents, tokens, ahead=()):
        self.rows = [(*self.rows[parent], token) for parent, token in zip(parents, tokens, strict=True)]


def random_logits(seed, size, spread=2.0):
    return lambda tokens: np.random.default_rng([seed, len(tokens), *tokens]).normal(0, spread, size)


def generator(pieces=ASCII, logits_of=None, seed=0, hmm=None, defaults=None):
    words = vocabulary(pieces)
    model = TinyModel(words, logits_of or random_logits(seed, len(words)))
    return Generator(Model("tiny", model, hmm or random_hmm(seed, len(words)), defaults or {}))


def satisfies(words, tokens, constraint, prompt):
    try:
        return check(words.spell(tokens).decode(), constraint, prompt).satisfied
    except UnicodeDecodeError:
        return False


def completions(words, probabilities, constraint, prompt, low, high, closes=lambda text: False, so_far=()):
    """Every satisfying completion that starts with `so_far`, with the probability of the rest of it."""
    good = len(so_far) >= low and satisfies(words, so_far, constraint, prompt)
    if good and (len(so_far) == high or closes(words.spell(so_far).decode())):
        return {so_far: 1.0}
    if len(so_far) == high:
        return {}
    chances = probabilities(so_far)
    found = {so_far: chances[END]} if good else {}
    for token in range(1, len(words)):
        longer = completions(words, probabilities, constraint, prompt, low, high, closes, (*so_far, token))
        found |= {tokens: chances[token] * chance for tokens, chance in longer.items()}
    return found


def model_probabilities(logits_of, prompt_tokens=()):
    return lambda tokens: softmax(logits_of((*prompt_tokens, *tokens)))
