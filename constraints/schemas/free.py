"""The automaton for any JSON value, up to a depth. Each level doubles its states."""

from functools import cache

from ..tree import Started
from .nfa import FINAL, Nfa
from .numbers import number_dfa
from .strings import any_string_dfa


@cache
def free_dfa(levels: int) -> Started:
    nfa = Nfa()
    entries = [nfa.text(word, FINAL) for word in ("null", "true", "false")]
    entries += [nfa.embed(number_dfa(()), FINAL), nfa.embed(any_string_dfa(), FINAL)]
    for opening, closing in ("[]", "{}") if levels else ():
        after, close = nfa.fork(), nfa.text(closing, FINAL)
        member = nfa.embed(free_dfa(levels - 1), after)
        if opening == "{":
            member = nfa.embed(any_string_dfa(), nfa.text(": ", member))
        nfa.join(after, [close, nfa.text(", ", member)])
        entries.append(nfa.text(opening, nfa.either([close, member])))
    return nfa.deterministic(nfa.either(entries))
