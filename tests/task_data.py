"""Toy data for the three tasks, in their published forms."""

import itertools
import json

NOUNS = ["dog", "child", "sister", "sailor", "ball", "boat"]
CASES = [(a, verb, b) for a, b in itertools.permutations(NOUNS, 2) for verb in ("paints", "finds")]

CHUNKING = "".join(
    f"The DT B-NP\n{a} NN I-NP\n{verb} VBZ B-VP\n{b} NN B-NP\n. . O\n\n" for a, verb, b in CASES
)
NLI = "".join(
    json.dumps({"gold_label": label, "sentence1": f"The {a} {verb} a {b}.", "sentence2": hypothesis}) + "\n"
    for a, verb, b in CASES
    for label, hypothesis in (("entailment", f"A {a} {verb}."), ("contradiction", f"No {a} is there."))
)
_PARAGRAPHS = [
    {
        "context": f"The {a} {verb} a {b}.",
        "qas": [{"question": f"Who {verb} it?", "answers": [{"text": a, "answer_start": 4}]}],
    }
    for a, verb, b in CASES
]
QA = json.dumps({"version": "1.1", "data": [{"title": "Toys", "paragraphs": _PARAGRAPHS}]}, indent=1)
TEXTS = {"chunking": CHUNKING, "nli": NLI, "qa": QA}
