"""CommonGen's scores, by the method of GeLaTo's paper, in percent."""

import logging
import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import fmean

import spacy
from pycocoevalcap.bleu.bleu import Bleu
from pycocoevalcap.cider.cider import Cider
from pycocoevalcap.spice import get_stanford_models, spice
from rouge_score.rouge_scorer import RougeScorer

from ...constraints import check, include
from .data import Example

log = logging.getLogger("foreword")
NOT_MEASURED = "not measured"
Tokenised = dict[int, list[str]]


def score(examples: list[Example], texts: list[str]) -> dict[str, float | str]:
    """The scores that compare with references are taken over the inputs that have any."""
    found = [
        [_covers(text, c) for c in example.concepts] for example, text in zip(examples, texts, strict=True)
    ]
    scores: dict[str, float | None] = dict.fromkeys(("bleu_3", "bleu_4", "rouge_l", "cider", "spice"))
    if pairs := [(text, e.references) for e, text in zip(examples, texts, strict=True) if e.references]:
        scores |= _against_references(pairs)
        if lacking := len(examples) - len(pairs):
            log.warning("%d inputs have no reference, and count in coverage and success alone", lacking)
    scores |= {"coverage": 100 * fmean(map(fmean, found)), "success": 100 * fmean(map(all, found))}
    return {name: NOT_MEASURED if value is None else round(float(value), 2) for name, value in scores.items()}


def _covers(text: str, concept: str) -> bool:
    return check(text, include(concept, inflect=True, case="any")).satisfied


def _against_references(pairs: list[tuple[str, list[str]]]) -> dict[str, float | None]:
    tokenizer, rouge = spacy.blank("en").tokenizer, RougeScorer(["rougeL"], use_stemmer=True)

    def spaced(text: str) -> str:
        return " ".join(token.text for token in tokenizer(text) if not token.is_space)

    written = {at: [spaced(text)] for at, (text, _) in enumerate(pairs)}
    wanted = {at: list(map(spaced, references)) for at, (_, references) in enumerate(pairs)}
    bleu = Bleu(4).compute_score(wanted, written, verbose=0)[0]
    rouges = [
        fmean(rouge.score(r, text)["rougeL"].fmeasure for r in references) for text, references in pairs
    ]
    return {
        "bleu_3": 100 * bleu[2],
        "bleu_4": 100 * bleu[3],
        "rouge_l": 100 * fmean(rouges),
        "cider": 10 * float(Cider().compute_score(wanted, written)[0]) if len(pairs) > 1 else None,
        "spice": _spice(wanted, written),
    }


def _spice(wanted: Tokenised, written: Tokenised) -> float | None:
    """The scorer would download Stanford's models unasked, so it runs only where they are present."""
    jar = Path(get_stanford_models.SPICEDIR, get_stanford_models.SPICELIB, get_stanford_models.JAR)
    if not shutil.which("java") or not all(Path(f"{jar}{end}.jar").is_file() for end in ("", "-models")):
        return None
    try:
        with _output_to_stderr():
            return 100 * float(spice.Spice().compute_score(wanted, written)[0])
    except (OSError, subprocess.CalledProcessError) as error:
        log.warning("SPICE is not measured, since its scorer failed; it was written for Java 8: %s", error)
        return None


@contextmanager
def _output_to_stderr() -> Iterator[None]:
    """Java writes to this process's own standard output, which is for results alone."""
    sys.stdout.flush()
    kept = os.dup(1)
    os.dup2(2, 1)
    try:
        yield
    finally:
        os.dup2(kept, 1)
        os.close(kept)
