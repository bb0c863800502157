"""Runs a constraint's automata over a text."""

from foreword.constraints.automata.compile import compile_parts


def accepts(constraint, prompt, text):
    for part in compile_parts(constraint, prompt):
        state = part.start
        for column in part.dfa.alphabet.read(text):
            state = part.dfa.table[state, column]
        if not part.dfa.accept[state]:
            return False
    return True
