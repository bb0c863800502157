"""Finds faults of form in English prose, by rules and a dictionary. It reads no model and judges no sense."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass

import regex

from ...constraints import Constraint, Match, check
from ...constraints.parse import parse
from ...constraints.tree import conjuncts
from .lexicon import LEADING, LINKING, is_inflected_verb, known_words, split_words

_ADDRESS = regex.compile(r"`[^`]*`|\S*(://|www\.|\w@|\.(com|org|net)\b)\S*|[#@]\w+")  # and code and hashtags
_TRAILER = regex.compile(r"(?r)(\s|[#@]\w+|[\p{So}\p{Sk}\u200d\ufe0f]|:\))+$")  # may follow the last stop
_STOP = r"""[.!?…]["'”’»)\]*_]*"""
_NO_SPACE = regex.compile(r"\p{L}{2,}[,;!?]\p{L}{2,}|\p{Ll}{2,}[.:]\p{Lu}\p{Ll}+|\p{L}+([-_]\p{L}+){5,}")
_JUNK = regex.compile(
    r"""[\ufffd\x00-\x08\x0b\x0e-\x1f\x7f-\x9f] | <\|\w+\|>
    | ([^\s\d.*=#_─-])\1{3,} | \.{5,} | (\w{1,2}[^\w\s])\2{2,}\w | (\S\ )\3{4,}  # ¡¡¡¡, 1.1.1.1
    | [,;:]\ ?[,;] | [,;:][.!?](?!\.) | \n{5,} | \S[^\S\n]{8,}
    | \p{Latin}{2,}[\p{Cyrillic}\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}\p{Arabic}]""",
    regex.VERBOSE,
)
# A stop after a hyphen, a title, half of "p.m." or "U.S.", or a list's number.
_FALSE_STOP = regex.compile(rf"(\w[-–,]|\b(Mrs?|Ms|Dr|Prof|e\.g|i\.e|\d [ap]|the U)|\n\d+){_STOP}$")


@dataclass(frozen=True)
class _Text:
    text: str
    whole: str  # with the prompt, if the text continues it
    given: set[str]  # the words of the prompt and of the keywords, which need be in no dictionary
    matches: list[Match]
    bans: list[str]
    has_set_ending: bool

    def is_known(self, word: str) -> bool:
        return word.lower() in known_words() or word.lower() in self.given


def find_faults(
    text: str,
    constraints: Constraint | Mapping[str, object] | None = None,
    prompt: str = "",
    chat: bool = False,
) -> dict[str, str]:
    """Each of `FAULTS` that the text has, with the first passage that shows it."""
    constraint, before = parse(constraints), "" if chat else prompt
    report, parts = check(text, constraint, before), conjuncts(constraint)
    read = _Text(
        text,
        before + text,
        set(_words(" ".join([prompt, *(match.text for match in report.matches)]))),
        report.matches,
        [ban for part in parts if part.role == "ban" for ban in part.texts],
        report.satisfied and any(part.json_field.name in ("ends_with", "regex") for part in parts),
    )
    found = {name: next(detect(read), None) for name, detect in FAULTS.items()}
    return {name: passage for name, passage in found.items() if passage is not None}


def _words(text: str) -> list[str]:
    return regex.findall(r"[\p{L}\d]+", text.lower())


def _dumped(read: _Text) -> Iterator[str]:
    """Keywords side by side, which make neither a clause ("dogs catch balls") nor part of a list."""
    runs: list[list[Match]] = []
    for match in read.matches:
        if not runs or not regex.fullmatch(r"[\s,;/-]*", read.text[runs[-1][-1].end : match.start]):
            runs.append([match])
        elif match.start >= runs[-1][-1].end:
            runs[-1].append(match)
    for run in runs:
        start, end, words = run[0].start, run[-1].end, [match.text.lower() for match in run]
        passage, before = read.text[start:end], read.whole[: start - len(read.text)]
        opens, closes = regex.search(r"(^|[.!?\n])\s*$", before), regex.match(r"[.!?\n]|$", read.text[end:])
        if regex.search("[,;/\n]", passage):
            dumped = closes and len(run) >= (2 if opens else 3)
        else:
            is_clause = words[0].endswith("s") or any(map(is_inflected_verb, words[1:2]))
            dumped = len(run) >= (4 if is_clause else 2 if opens and closes else 3)
        if dumped:
            yield passage


def _glued(read: _Text) -> Iterator[str]:
    text = _ADDRESS.sub(" ", read.text)
    yield from (found[0] for found in _NO_SPACE.finditer(text))
    for word in regex.findall(r"\p{L}{4,}", text):
        if read.is_known(word):
            continue
        pieces = split_words(word.lower())
        if word[0].isupper():  # names split in all sorts of ways
            glued = len(pieces) > 3 and len(word) > 15
        elif len(pieces) == 2:  # and most pairs are compounds, such as "smartphone"
            linked = not LINKING.isdisjoint(piece for piece in pieces if len(piece) > 2 or piece == "of")
            glued = linked or word[len(pieces[0])].isupper() or regex.fullmatch(r".{4,}(ed|ly)", pieces[0])
        else:
            glued = pieces and (
                len(word) > 17
                or (len(word) > 9 and (LINKING - {"a", "an", "or", "at", "as", "is"}) & {*pieces})
            )
        if glued:
            yield word
    for ban in read.bans:  # letters added to a banned word, to make another that is no word
        for found in regex.finditer(rf"(?i)\b{regex.escape(ban)}\p{{L}}+", text):
            if len(ban) > 3 and not read.is_known(found[0].split()[-1]):
                yield found[0]


def _junk(read: _Text) -> Iterator[str]:
    if not _words(read.text):
        yield read.text
    yield from (found[0] for found in _JUNK.finditer(_ADDRESS.sub("x", read.text)))


def _chopped(read: _Text) -> Iterator[str]:
    whole = _TRAILER.sub("", read.whole)
    line = whole.rpartition("\n")[2].strip()
    if read.has_set_ending or not (words := regex.findall(r"\w[\w'’]*", line or whole)):
        return
    last = words[-1]
    if regex.search(f"{_STOP}$", line):
        is_word = read.is_known(last) or len(split_words(last)) == 2  # or a compound
        is_stem = last.islower() and not is_word and any(word.startswith(last) for word in known_words())
        chopped = last in LEADING or last == "a" or _FALSE_STOP.search(whole) or (is_stem and len(last) > 3)
    else:  # a headline, a signature, a quoted slogan and an item in a list need no stop
        is_title = not regex.search(r"[.!?] ", line) and not any(w.islower() and len(w) > 4 for w in words)
        is_title = is_title and not last.islower() and len(words) <= 14
        is_item = regex.search(r"(?m)^([-*•]|\d+\.) .*[^.!?\n]\n+([-*•]|\d+\.) .*\Z", whole)
        is_complete = is_title or is_item or regex.fullmatch(r'["“].*["”]', line)
        chopped = not is_complete or last.lower() in LINKING or line[-1] in ",;:-–—"
    if chopped:
        yield whole[-40:]


def _unclosed(read: _Text) -> Iterator[str]:
    whole = read.whole.replace(":(", "")
    for opening, closing in ("()", "[]", "{}", "“”", "«»"):
        if whole.count(opening) > whole.count(closing):
            yield whole[whole.rindex(opening) :][:40]
    if regex.sub(r'(?<=\d)"(?= \w)', "", whole).count('"') % 2 and whole.count('"') % 2:  # 12" is a length
        yield whole[max(whole.rindex('"') - 20, 0) :][:40]


def _repetition(read: _Text) -> Iterator[str]:
    words = "".join(f"{word} " for word in regex.findall(r"\p{L}[\p{L}'’]*|\d[\d.,:]*", read.text.lower()))
    # Eight words that come again, three or more said twice running, or fewer said three times running.
    loop = r"(?<!\S)(?:((?:\S+ ){8}).*?(?<!\S)\1|((?:\S+ ){3,7})\2|((?:\S+ ){1,2})\3\3)"
    if found := regex.search(loop, words):
        yield next(filter(None, found.groups())).strip()
    yield from (
        found[0] for found in regex.finditer(r"(?i)\b(\L<words>) \1\b(?!-)", read.text, words=LEADING)
    )


FAULTS: dict[str, Callable[[_Text], Iterator[str]]] = {
    "dumped": _dumped,
    "glued": _glued,
    "junk": _junk,
    "chopped": _chopped,
    "unclosed": _unclosed,
    "repetition": _repetition,
}
