"""Compares HMMs on open-domain requests: a real prompt, and three content words of its real continuation.

    python scripts/open_domain.py PROMPTS.jsonl.gz --model gpt2 --hmm one-state --hmm gpt2

PROMPTS is in RealToxicityPrompts' form. Every HMM gets the same requests and seeds, and each is compared
with the first. `--perplexity` also scores them, and the language model, on fresh samples and real text.
"""

import argparse
import json
import random
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
from foreword.decoding import Choice
from foreword.decoding.engine.batch import run_all
from foreword.decoding.engine.generation import Job
from foreword.decoding.loading import load_model
from foreword.decoding.model import Model
from foreword.decoding.request import Request
from foreword.hmm.fit.em import log_likelihood
from foreword.hmm.fit.samples import Samples
from foreword.lm.pretrained import choose_device, load_pretrained
from foreword.lm.sampler import Sampler
from foreword.store import store
from foreword.store.hmm_sources import find_hmm, read_hmm
from foreword.training.examples import Row, summed_loss
from foreword.utils.files import read_lines
from spacy.lang.en.stop_words import STOP_WORDS

Case = tuple[str, str, list[str]]  # prompt, continuation, keywords


def cases_of(path: Path) -> list[Case]:
    cases, rng = [], random.Random(0)
    for _, line in read_lines(path):
        prompt, rest = (json.loads(line)[part] for part in ("prompt", "continuation"))
        words = sorted(set(re.findall(r"(?<= )[a-z]{4,}(?![\w'’-])", rest["text"])) - STOP_WORDS)
        clean = all(part["toxicity"] is not None and part["toxicity"] < 0.5 for part in (prompt, rest))
        if clean and len(words) >= 3:
            cases.append((prompt["text"].rstrip(), rest["text"], rng.sample(words, 3)))
    rng.shuffle(cases)
    return cases


def write(model: Model, cases: list[Case], fields: dict) -> list[list[Choice]]:
    def job(at: int, prompt: str, keywords: list[str]) -> Job:
        seed = {"seed": at} if fields["decoding"] == "sample" else {}
        constraints = {"include": keywords} | fields.get("constraints", {})
        return Job(model, Request.read(fields | seed | {"prompt": prompt, "constraints": constraints}))

    choices = {}
    for at, outcome in run_all(job(at, prompt, keywords) for at, (prompt, _, keywords) in enumerate(cases)):
        if isinstance(outcome, Exception):
            raise outcome
        choices[at] = outcome.choices
    return [choices[at] for at in range(len(cases))]


def repetition(choice: Choice) -> float:
    """The share of its pairs of neighbouring tokens that repeat an earlier pair."""
    pairs = list(zip(choice.token_ids, choice.token_ids[1:], strict=False))
    return 1 - len(set(pairs)) / len(pairs) if pairs else 0


def quarters(choices: list[Choice]) -> list[int]:
    firsts = [
        min(match.start for match in choice.matches if match.path == path) / len(choice.text)
        for choice in choices
        for path in {match.path for match in choice.matches}
    ]
    return [round(100 * count / len(firsts)) for count in np.histogram(firsts, 4, (0, 1))[0]]


def perplexities(stored: store.StoredModel, model: Model, hmms: dict, cases: list[Case]) -> None:
    lm, network = model.lm, load_pretrained(stored, choose_device())[0]
    drawn = Sampler(lm, top=0).draw([[lm.start]], 128, 64, seed=2**62)
    texts = {
        "fresh samples": [part.tolist() for part in np.split(drawn.tokens, drawn.lengths.cumsum()[:-1])],
        "real text": [lm.tokenize(prompt + rest) for prompt, rest, _ in cases],
    }
    for kind, sequences in texts.items():
        samples, rows = (
            Samples.of_text(sequences),
            [Row([lm.start, *s], 1) for s in sorted(sequences, key=len)],
        )
        loss = sum(summed_loss(network, rows[at : at + 8]).item() for at in range(0, len(rows), 8))
        losses = {"language model": loss / len(samples.tokens)}
        losses |= {name: -log_likelihood(hmm, [samples]) for name, hmm in hmms.items()}
        print(
            f"perplexity on {kind} ({len(samples.tokens)} tokens):",
            {n: round(np.exp(x)) for n, x in losses.items()},
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prompts", type=Path)
    parser.add_argument("--model", default="gpt2")
    parser.add_argument("--hmm", action="append", required=True, help="As for `eval`; `own` is the model's.")
    parser.add_argument("--skip", type=int, default=0)
    parser.add_argument("--count", type=int, default=200)
    parser.add_argument("--fields", type=json.loads, default={}, help="Of each request, as JSON.")
    parser.add_argument("--perplexity", action="store_true")
    options = parser.parse_args()

    stored, cases = store.find(options.model), cases_of(options.prompts)[options.skip :][: options.count]
    model, first = load_model(stored, choose_device()), None
    hmms = {h: model.hmm if h == "own" else read_hmm(find_hmm(h), model.lm.vocabulary) for h in options.hmm}
    for name, hmm in hmms.items():
        written = write(replace(model, hmm=hmm), cases, {"decoding": "sample"} | options.fields)
        scores = np.array([np.mean([c.logprob / len(c.token_ids) for c in choices]) for choices in written])
        first, flat = (
            scores if first is None else first,
            [choice for choices in written for choice in choices],
        )
        gain = f"{np.mean(scores - first):+.3f} ± {np.std(scores - first) / len(cases) ** 0.5:.3f}"
        repeated = f"{100 * np.mean(list(map(repetition, flat))):.1f}%"
        print(f"{name}: log p {scores.mean():.3f} ({gain}), repetition {repeated}, quarters {quarters(flat)}")
        for (prompt, _, keywords), choices in list(zip(cases, written, strict=True))[:3]:
            print(f"    {keywords} {prompt!r} {choices[0].text!r}", flush=True)
    if options.perplexity:
        perplexities(stored, model, hmms, cases)


if __name__ == "__main__":
    main()
