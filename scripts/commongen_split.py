"""Prepares the data of the two CommonGen models from the training split. Needs spaCy's en_core_web_sm.

    python scripts/commongen_split.py commongen.train.src_alpha.txt.gz FOLDER

Writes `train.jsonl`, and `held-out.jsonl` for choosing settings. The task asks for a sentence, and most of
the split is captions ("drone footage of a forest"), so only whole sentences are kept. Few inputs have more
than three concepts, so a training input gets up to five, from the nouns and verbs of its own sentence.
"""

import json
import random
import sys
from collections import Counter
from pathlib import Path

import spacy
from foreword.evaluation.commongen.data import read_examples
from foreword.training.corpus import tidied
from spacy.tokens import Doc

HELD_OUT = {3: 120, 4: 60, 5: 60}  # inputs by their number of concepts, in the task's proportions


def main(source: Path, folder: Path) -> None:
    examples, rng = read_examples(source), random.Random(0)
    known = Counter(concept for example in examples for concept in example.concepts)
    # A lower-case caption with no article is mostly a template: "footballer tackles soccer player".
    texts = {
        t: None
        for e in examples
        for t in e.references
        if t[0].isupper() or t.startswith(("a ", "an ", "the "))
    }
    parsed = spacy.load("en_core_web_sm", exclude=["ner"]).pipe(map(tidied, texts), n_process=2)
    sentences = {text: doc for text, doc in zip(texts, parsed, strict=True) if is_sentence(doc)}
    rows = [
        (e.concepts, [sentences[t] for t in dict.fromkeys(e.references) if t in sentences]) for e in examples
    ]
    rng.shuffle(rows)

    rows.sort(key=lambda row: -min(len(row[1]), 2))  # BLEU is steadier with several references
    held_out = []
    for size, count in HELD_OUT.items():
        held_out += [(c, [doc.text for doc in docs]) for c, docs in rows if len(c) == size][:count]
    inputs, seen = {frozenset(c) for c, _ in held_out}, {text for _, texts in held_out for text in texts}
    train = []
    for concepts, docs in rows:
        for doc in docs:
            if frozenset(concepts) not in inputs and doc.text not in seen:
                seen.add(doc.text)
                train.append((widened(concepts, doc, known, rng), [doc.text]))

    folder.mkdir(parents=True, exist_ok=True)
    for name, part in (("train", train), ("held-out", held_out)):
        rng.shuffle(part)
        lines = (json.dumps({"concepts": concepts, "references": texts}) + "\n" for concepts, texts in part)
        (folder / f"{name}.jsonl").write_text("".join(lines))
        print(name, len(part))


def is_sentence(doc: Doc) -> bool:
    """Whether its root has a subject and a finite verb."""
    root = next(doc.sents).root
    verbs = [root, *(child for child in root.children if child.dep_ in ("aux", "auxpass"))]
    finite = any(verb.tag_ in ("VBZ", "VBP", "VBD", "MD") for verb in verbs)
    return (
        finite
        and any(c.dep_ in ("nsubj", "nsubjpass", "expl") for c in root.children)
        and not doc.text.isupper()
    )


def widened(concepts: tuple[str, ...], doc: Doc, known: Counter[str], rng: random.Random) -> list[str]:
    lemmas = {word.lemma_ for word in doc if word.pos_ in ("NOUN", "VERB") and word.lower_ not in concepts}
    spare = sorted(lemma for lemma in lemmas - set(concepts) if known[lemma] >= 3)
    wanted = min(max(rng.choice([3, 4, 5]) - len(concepts), 0), len(spare))
    chosen = [*concepts, *rng.sample(spare, wanted)]
    rng.shuffle(chosen)
    return chosen


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
