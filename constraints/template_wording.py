"""Puts a sequence into words for a chat model. Shown the template itself, a small one copies the holes."""

import re

from .tree import Constraint, conjuncts, described

Hole = tuple[str, Constraint]  # with the literal text before it
_LONGEST_LABEL = 30  # characters
_SENTENCE = range(6, 16)  # limits on words
_BULLET = re.compile(r"\n *(?:[-*•]|\d+[.)]) *\Z")


def worded(holes: list[Hole]) -> str | None:
    """Such as: be a list of 2 points, on sleep, then water. Keep each point to one short sentence"""
    subjects = [_subject(*hole) for hole in holes]
    lengths, others = ([_rules(hole, length) for _, hole in holes] for length in (True, False))
    listed = all(_BULLET.search(before[-_LONGEST_LABEL:]) for before, _ in holes[1:])
    if len(holes) == 1 or not any(subjects + lengths + others):
        return described(holes[0][1]) or None
    noun = "point" if listed else "part"
    if listed:
        lengths = list(map(_as_sentence, lengths))
    said = [f"{'be a list of' if listed else 'have'} {len(holes)} {noun}s"]
    if any(subjects):
        said[0] += ", on " + ", then ".join(subject or "anything" for subject in subjects)
    if len(set(lengths)) == 1:
        said += [f"Keep each {noun} to {lengths[0]}"] * bool(lengths[0])
    else:
        said += [f"Keep {noun} {i} to {length}" for i, length in enumerate(lengths, 1) if length]
    said += [f"{noun.capitalize()} {i} must {other}" for i, other in enumerate(others, 1) if other]
    return ". ".join(said)


def _as_sentence(length: str) -> str:
    """Told a point's number of words, a small model writes its keyword alone, or that number."""
    most = re.fullmatch(r"at most (\d+) words", length)
    return "one very short sentence" if most and int(most[1]) in _SENTENCE else length


def _label(before: str) -> str:
    text = before.strip().rpartition("\n")[2]
    return text if len(text) <= _LONGEST_LABEL and text.endswith(":") else ""


def _subject(before: str, hole: Constraint) -> str:
    keywords = (part for part in conjuncts(hole) if part.role == "keyword" and part.describe())
    topics = " and ".join(" or ".join(part.texts[:3]) for part in keywords)
    return topics or (f'"{label}"' if (label := _label(before)) else "")


def _rules(hole: Constraint, length: bool) -> str:
    parts = (it for it in conjuncts(hole) if it.role != "keyword" and bool(it.hints().length) == length)
    said = list(filter(None, (part.describe() for part in parts)))
    if not length:
        return " and ".join(said)
    if said == ["be one sentence"]:  # told no more, a small model runs to fifty words
        return "one short sentence"
    return " of ".join(each.removeprefix("be ").removesuffix(" long") for each in reversed(said))
