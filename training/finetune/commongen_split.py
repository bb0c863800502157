"""The CommonGen models' data. The task asks for sentences, and most of its training split is captions."""

import random
from collections import Counter
from pathlib import Path

import spacy
from spacy.tokens import Doc

from ...errors import InvalidFile, NotFound
from ...evaluation.commongen.data import read_examples
from ..corpus import tidied

_PARSER = "en_core_web_sm"
HELD_OUT = {3: 120, 4: 60, 5: 60}  # inputs by their number of concepts, in the task's proportions


def split(source: Path) -> dict[str, list[object]]:
    """`train` has the whole sentences, and `all` the captions too. Neither has anything of `held-out`."""
    examples, rng = read_examples(source), random.Random(0)
    try:
        parser = spacy.load(_PARSER, exclude=["ner"])
    except OSError as error:
        raise NotFound(f"spaCy's parser is missing; run: python -m spacy download {_PARSER}") from error
    known = Counter(concept for example in examples for concept in example.concepts)
    # A lower-case caption with no article is mostly a template: "footballer tackles soccer player".
    texts = dict.fromkeys(text for example in examples for text in example.references)
    texts = [text for text in texts if text[0].isupper() or text.startswith(("a ", "an ", "the "))]
    parsed = zip(texts, parser.pipe(map(tidied, texts)), strict=True)
    kept = {text: doc for text, doc in parsed if _is_sentence(doc)}
    rows = [(e.concepts, [kept[t] for t in dict.fromkeys(e.references) if t in kept]) for e in examples]
    rng.shuffle(rows)
    rows.sort(key=lambda row: -min(len(row[1]), 2))  # BLEU is steadier with several references
    train, held_out = [], []
    for size, count in HELD_OUT.items():
        held_out += [(c, [doc.text for doc in docs]) for c, docs in rows if len(c) == size and docs][:count]
    inputs, unseen = {frozenset(c) for c, _ in held_out}, {text for _, its in held_out for text in its}
    seen = set(unseen)
    for concepts, doc in ((c, doc) for c, docs in rows for doc in docs):
        if frozenset(concepts) not in inputs and doc.text not in seen:
            seen.add(doc.text)
            train.append((_widened(concepts, doc, known, rng), [doc.text]))
    if not train:
        raise InvalidFile(f"{source} has no whole sentences left to train on; give the training split")
    parts = {"train": train, "held-out": held_out}
    for part in parts.values():
        rng.shuffle(part)
    parts["all"] = [
        (rng.sample(example.concepts, len(example.concepts)), [text])
        for example in examples
        for text in dict.fromkeys(map(tidied, example.references))
        if frozenset(example.concepts) not in inputs and text not in unseen
    ]
    return {name: [{"concepts": c, "references": its} for c, its in part] for name, part in parts.items()}


def _is_sentence(doc: Doc) -> bool:
    """Whether its root has a subject and a finite verb."""
    root = next(iter(doc.sents)).root
    verbs = [root, *(child for child in root.children if child.dep_ in ("aux", "auxpass"))]
    subject = any(child.dep_ in ("nsubj", "nsubjpass", "expl") for child in root.children)
    return subject and any(v.tag_ in ("VBZ", "VBP", "VBD", "MD") for v in verbs) and not doc.text.isupper()


def _widened(concepts: tuple[str, ...], doc: Doc, known: Counter[str], rng: random.Random) -> list[str]:
    """Few inputs have over three concepts, so each gets up to five, from its sentence's nouns and verbs."""
    lemmas = {word.lemma_ for word in doc if word.pos_ in ("NOUN", "VERB") and word.lower_ not in concepts}
    spare = sorted(lemma for lemma in lemmas - set(concepts) if known[lemma] >= 3)
    wanted = min(max(rng.choice([3, 4, 5]) - len(concepts), 0), len(spare))
    rng.shuffle(chosen := [*concepts, *rng.sample(spare, wanted)])
    return chosen
