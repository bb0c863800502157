"""Turns a finished hypothesis into a response's choice, if the checker passes its text."""

import codecs
import math

from ...constraints import Constraint, check
from ...constraints.tree import conjuncts
from ...errors import InternalError
from ..response import Choice, TokenExplanation
from ..search.hypothesis import Hypothesis


def checked_choice(hypothesis: Hypothesis, constraint: Constraint, prompt: str, explain: bool) -> Choice:
    """The last check is on the text alone, by code that runs no automaton."""
    text = hypothesis.spelled.decode()
    report = check(text, constraint, prompt)
    if not report.satisfied:
        fault = report.violations[0]
        raise InternalError(f"a text failed the last check and was withheld ({fault.path}: {fault.message})")
    logprob = max(sum(taken.log_lm for taken in hypothesis.taken), -1e30)
    tokens, steps = [taken.token for taken in hypothesis.taken], _explained(hypothesis) if explain else None
    results = {name: it for part in conjuncts(constraint) for name, it in part.results(text, prompt).items()}
    return Choice(
        text,
        hypothesis.finish or "stop",
        logprob,
        tokens,
        report.matches,
        steps,
        hypothesis.forcing,
        **results,
    )


def _explained(hypothesis: Hypothesis) -> list[TokenExplanation]:
    decoder, rest, steps = codecs.getincrementaldecoder("utf-8")(), hypothesis.spelled, []
    for taken in hypothesis.taken:
        size = len(hypothesis.state.compiled.vocabulary.spellings[taken.token])
        piece, rest = decoder.decode(rest[:size]), rest[size:]
        logs = taken.log_lm, taken.log_met, taken.log_guided
        steps.append(TokenExplanation(taken.token, piece, *(math.exp(min(log, 0)) for log in logs)))
    return steps
