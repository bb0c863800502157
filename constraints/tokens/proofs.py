"""Why there is no witness: `Unsatisfiable` where that can be proven, and `TooComplex` otherwise."""

import itertools
import math
from dataclasses import replace
from functools import lru_cache

import regex

from ...errors import TooComplex, Unsatisfiable
from .. import limits
from ..automata.alphabet import EXACT, Alphabet
from ..automata.compile import Part
from ..automata.dfa import Started, combined
from ..automata.tables import FAR
from ..checker import check
from .automaton import TokenAutomaton, lifted, product_of
from .byte_automaton import ByteAutomaton
from .horizon import Horizon, Reach
from .vocabulary import Vocabulary

_FEW_PARTS = 8  # with more, the exact automaton is too large, and trying only costs time
_LOOSEN = "; loosen or drop the tightest constraint"
_WORD = regex.compile(r"[\p{L}\p{N}\p{M}]+")


def exact_automaton(byte_dfa: ByteAutomaton) -> TokenAutomaton | None:
    """The whole constraint over tokens, with every split character read exactly."""
    if len(byte_dfa.parts) > _FEW_PARTS or byte_dfa.unlifted or (byte_dfa.automata and not byte_dfa.product):
        return None
    if not byte_dfa.vocabulary.partial.any() and not byte_dfa.formats:
        return byte_dfa.product
    automata = [lifted(part, index, byte_dfa.vocabulary, EXACT) for index, part in enumerate(byte_dfa.parts)]
    found = [automaton for automaton in automata if automaton]
    return product_of(found, 3 * limits.AUTOMATON_CELLS) if len(found) == len(automata) else None


def refuse_conflicts(byte_dfa: ByteAutomaton) -> None:
    if conflict := _conflict([_read_exactly(part) for part in byte_dfa.asked]):
        names = " and ".join(_describe(part, conflict) for part in conflict)
        what = f"{names} together" if len(conflict) > 1 else f"the field {names}"
        raise Unsatisfiable(f"no text meets {what}", conflict[0].path)


def refusal(
    byte_dfa: ByteAutomaton, horizon: Horizon, exact: TokenAutomaton | None, enough: int | None, fewest: float
) -> TooComplex | Unsatisfiable:
    """`enough` tokens are known to do, and no text has under `fewest`."""
    least, most = horizon.min_tokens, horizon.max_tokens
    advice = "" if enough is None else f"; max_tokens of {enough} would do"
    if fewest == math.inf or (exact and exact.distance[exact.start] == FAR):
        return Unsatisfiable("no text meets them, or none that this model's tokens spell", "constraints")
    if exact and _never(exact, horizon):
        if enough is None and exact.distance[exact.start] < least:
            return Unsatisfiable(f"no text that meets the constraints is {least} tokens long", "min_tokens")
    elif fewest <= most and _fewest_tokens(byte_dfa) <= most and not _a_part_is_too_long(byte_dfa, horizon):
        limit = f"the search for a text of at most {most} tokens ended within its limit of work"
        return TooComplex(
            f"{limit} ({limits.SEARCH_WORK:,}) with none found and no proof{advice or _LOOSEN}", "constraints"
        )
    return Unsatisfiable(
        f"the constraints cannot be met in {most} token{'s' * (most != 1)}{advice}", "max_tokens"
    )


def _never(automaton: TokenAutomaton, horizon: Horizon) -> bool:
    return bool((Reach(automaton, horizon).distance(automaton.table[automaton.start], 1) == FAR).all())


def _read_exactly(part: Part) -> Part:
    """Two parts may guess differently at one character, and no real text does both."""
    alphabet = Alphabet(part.dfa.alphabet.starts, part.dfa.alphabet.columns[[EXACT, EXACT]])
    return replace(part, dfa=replace(part.dfa, alphabet=alphabet))


def _describe(part: Part, conflict: list[Part]) -> str:
    name = part.path.removeprefix("constraints.")
    if part.source.role == "keyword":
        return f"{name} ({part.source.hints().literal!r})"
    if part.source.role == "ban":  # among thousands, say which one
        wanted = [other.source.hints().literal for other in conflict if other.source.role != "ban"]
        for violation in check("\0".join(wanted), part.source).violations:
            return f"{name} ({violation.message})"
    return name


def _conflict(parts: list[Part]) -> list[Part]:
    """Parts that no text of any length meets together: one, two, or failing that as many as it takes."""
    if dead := [part for part in parts if part.start == 0]:
        return dead[:1]
    plain = set(filter(_is_plain, parts))
    pairs = [pair for pair in itertools.combinations(parts, 2) if not plain.issuperset(pair)]
    pairs.sort(key=lambda p: (not _looks_banned(*p), p[0].dfa.table.size * p[1].dfa.table.size))
    work = 0
    for first, second in pairs:
        both = _intersection((first.dfa, first.start), second)
        if both and both[1] == 0:
            return [first, second]
        work += 2_000 + (both[0].work - first.dfa.work - second.dfa.work if both else limits.AUTOMATON_STEPS)
        if work > limits.AUTOMATON_STEPS // 2:
            return []
    so_far: Started | None = parts[0].dfa, parts[0].start
    for count, part in enumerate(parts[1:] if pairs else [], 2):
        so_far = _intersection(so_far, part) if so_far and len(so_far[0].table) < 20_000 else None
        if so_far and so_far[1] == 0:
            return parts[:count]
    return []


def _intersection(first: Started, second: Part) -> Started | None:
    try:
        return combined(first, (second.dfa, second.start), both=True)
    except TooComplex:
        return None


def _is_plain(part: Part) -> bool:
    """Two such never conflict: write one, then the other."""
    return (hints := part.source.hints()).anywhere and hints.repeatable


def _looks_banned(first: Part, second: Part) -> bool:
    """Whether the second part refuses the first one's keyword when it stands alone."""
    if first.source.role != "keyword":
        return False
    state = second.start
    for column in second.dfa.alphabet.read(f" {first.source.hints().literal} "):
        state = second.dfa.table[state, column]
    return state == 0


def _a_part_is_too_long(byte_dfa: ByteAutomaton, horizon: Horizon) -> bool:
    longest = max(map(len, byte_dfa.vocabulary.spellings))
    if any(part.dfa.distance[part.start] > horizon.max_tokens * longest for part in byte_dfa.parts):
        return True
    suspects = [automaton.parts[0] for automaton in byte_dfa.automata if _never(automaton, horizon)]
    exact = (lifted(byte_dfa.parts[index], index, byte_dfa.vocabulary, EXACT) for index in suspects[:3])
    return any(automaton and _never(automaton, horizon) for automaton in exact)


def _fewest_tokens(byte_dfa: ByteAutomaton) -> int:
    """A lower bound that scales to any number of keywords: different whole words cannot overlap."""
    pieces, words_in_a_token = _word_pieces(byte_dfa.vocabulary)
    hints = [part.source.hints() for part in byte_dfa.parts]
    total, taken = 0, set[str]()
    for spellings in (spellings for hint in hints for spellings in hint.whole_words):
        forms = [_WORD.findall(form) for form in spellings]
        words = {word for form in forms for word in form}
        if all(form.isascii() for form in spellings) and not words & taken:
            total += min(sum(_fewest_pieces(word, pieces) for word in form) for form in forms)
            taken |= words
    spaces = max(len(text.split()) for text in byte_dfa.vocabulary.texts) or 1
    return max([-(-total // words_in_a_token), *(-(-hint.fewest_words // spaces) for hint in hints)])


@lru_cache(maxsize=4)
def _word_pieces(vocabulary: Vocabulary) -> tuple[set[str], int]:
    """The ASCII runs of letters and digits that tokens hold, and the most in any one token."""
    runs = [[run for run in _WORD.findall(text) if run.isascii()] for text in vocabulary.texts]
    return set(itertools.chain(*runs)), max(1, *map(len, runs))


def _fewest_pieces(word: str, pieces: set[str]) -> int:
    best = [0]
    for end in range(1, len(word) + 1):
        best.append(min([best[start] + 1 for start in range(end) if word[start:end] in pieces], default=FAR))
    return best[-1]
