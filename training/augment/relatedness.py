"""Which words are related: by ConceptNet's edges, WordNet's, or a user's own pairs."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np

from ...errors import InvalidFile
from ...utils.cells import composed
from ...utils.files import invalid_file, lines_of, read_lines, read_text, suffixes_of
from ...utils.tables import table_in
from .words import forms_of

Pair = tuple[str, str]
_RELATIONS = {"Synonym", "DistinctFrom", "Antonym", "IsA", "RelatedTo"}
_RELATION = re.compile(r"(?:/r/)?((?:[A-Z][a-z]*){2,}|Synonym|Antonym|Causes|Desires|Entails)|/r/(\S+)")
_HEADER = ("word1", "word_1", "relation")
_WORDNET_FOLDERS = ("/usr/share/wordnet", "/usr/local/WordNet-3.0/dict", "~/nltk_data/corpora/wordnet")
_PARTS = {"n": "noun", "v": "verb", "a": "adj", "s": "adj", "r": "adv"}


class Relatedness:
    """Symmetric. Two forms of one lemma are related too."""

    def __init__(self, pairs: Iterable[Pair]) -> None:
        self._near = defaultdict[str, set[str]](set)
        for first, second in pairs:
            self._near[first].add(second)
            self._near[second].add(first)

    def pairs(self) -> list[Pair]:
        return sorted((word, other) for word, its in self._near.items() for other in its if word < other)

    def between(self, first: Sequence[str], second: Sequence[str]) -> np.ndarray:
        """[len(first), len(second)]."""
        places = defaultdict[str, list[int]](list)
        for at, word in enumerate(first):
            for form in forms_of(word):
                places[form].append(at)
        related = np.zeros((len(first), len(second)), bool)
        for column, word in enumerate(second):
            for form in forms_of(word):
                for near in (form, *(places.keys() & self._near.get(form, set()))):
                    related[places.get(near, []), column] = True
        return related


def installed_wordnet() -> Path | None:
    folders = (Path(it).expanduser() for it in (os.environ.get("WNSEARCHDIR"), *_WORDNET_FOLDERS) if it)
    return next((folder for folder in folders if (folder / "data.noun").is_file()), None)


def read_pairs(path: Path) -> list[Pair]:
    """From a file, a folder of them, or WordNet's `dict` folder. Phrases are left out."""
    if (path / "data.noun").is_file():
        found = _wordnet(path)
    else:
        files = sorted(it for it in path.glob("[!.]*") if it.is_file()) if path.is_dir() else [path]
        found = (pair for file in files for pair in _edges(file))
    pairs = [(a.lower(), b.lower()) for a, b in found if not re.search(r"[\s_]", a + b)]
    if not pairs:
        raise InvalidFile(f"{path} holds no pair of single words")
    return pairs


def _edges(path: Path) -> Iterator[Pair]:
    for number, line in _rows(path) if ".csv" in suffixes_of(path) else read_lines(path):
        if not (line := line.rstrip(",;")) or line.startswith("#"):
            continue
        delimiters = "\t" if "/r/" in line else "\t,;"  # or else white space
        delimiter = next((it for it in delimiters if it in line), None)
        cells = [cell.strip().strip('"') for cell in line.split(delimiter)]
        cells = cells[1:4] if line.startswith("/a/") else cells  # ConceptNet's own dump
        matches = map(_RELATION.fullmatch, cells[:2])
        relations = [(at, match[1] or match[2]) for at, match in enumerate(matches) if match]
        if len(cells) == 2 and all(cells):
            yield cells[0], cells[1]
        elif len(cells) < 3 or not relations:
            forms = "two words, `word /r/Relation word`, or a relation and two words"
            raise InvalidFile(f"{path}, line {number}: must be {forms}")
        elif relations[0][1] in _RELATIONS:
            ends = [cell for at, cell in enumerate(cells[:3]) if at != relations[0][0]]
            if all(not end.startswith("/c/") or end.startswith("/c/en/") for end in ends):
                first, second = (end.removeprefix("/c/en/").partition("/")[0] for end in ends)
                yield first, second


def _rows(path: Path) -> list[tuple[int, str]]:
    """A spreadsheet's rows with tabs between their cells. ConceptNet's dump has that form already."""
    text = read_text(path)
    if "/r/" in text[:1000] or not (table := table_in(text, str(path), _HEADER)):
        return lines_of(text)
    width = 2 if table.header and "relation" not in table.keys else None
    rows = ((number, "\t".join(filter(None, map(str.strip, cells[:width])))) for number, cells in table.rows)
    return [(number, composed(line)) for number, line in rows]


def _wordnet(folder: Path) -> Iterator[Pair]:
    """Synonyms, hypernyms and antonyms stand for ConceptNet's Synonym, IsA and DistinctFrom. See wndb(5)."""
    words, links = dict[tuple[str, str], list[str]](), []
    with invalid_file(f"{folder} is not a whole WordNet", ValueError, IndexError, KeyError, shown=repr):
        for part in dict.fromkeys(_PARTS.values()):
            for _, line in read_lines(folder / f"data.{part}"):
                if not re.match(r"\d{8} ", line):  # the licence
                    continue
                offset, _, _, count, *rest = line.partition("|")[0].split()
                size = 2 * int(count, 16)
                words[part, offset] = own = [word.partition("(")[0] for word in rest[:size:2]]
                yield from ((a, b) for a in own for b in own if a < b)
                for at in range(size + 1, size + 1 + 4 * int(rest[size]), 4):
                    if rest[at] in ("@", "@i", "!"):
                        links.append((own, (_PARTS[rest[at + 2]], rest[at + 1])))
        yield from ((a, b) for own, other in links for a in own for b in words[other])
