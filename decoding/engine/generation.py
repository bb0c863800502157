"""One request's way from its constraint to checked text. It pauses wherever it needs the language model."""

import codecs
import math
from collections.abc import Generator, Sequence
from typing import TypeVar

import numpy as np

from ...constraints import check, limits
from ...constraints.automata.compile import compile_parts
from ...constraints.parse import parse
from ...constraints.tokens.byte_automaton import ByteAutomaton
from ...constraints.tokens.guarantee import Guarantee
from ...constraints.tokens.horizon import Horizon
from ...errors import InternalError, InvalidRequest
from ...guidance.guide import Guide
from ...lm.chat import NEXT_TURNS, Message, transcript
from ...lm.sequence_group import Run
from ...lm.template import keywords_of
from ..model import Model
from ..request import MAX_STOPS, Request, settle
from ..response import Choice, Response, Timings, TokenExplanation, Usage, timed
from ..search.beam import beam_search
from ..search.expansion import Stepper
from ..search.hypothesis import Text
from ..search.sampling import sample
from .streaming import Listener, Streamer

T = TypeVar("T")
Work = Generator[Run, None, T]  # yields each run just before it reads that run's logits
CACHED_TOKENS = 65_536  # 4.8 GB of keys and values for GPT-2


class Job:
    def __init__(
        self,
        model: Model,
        request: Request,
        listener: Listener | None = None,
        messages: Sequence[Message] = (),
    ) -> None:
        """With `stream`, `listener` hears the text as it is written. `messages` stand in for the prompt."""
        if request.stream and not listener:
            raise InvalidRequest("only the service and `foreword generate --stream` can stream", "stream")
        self.model, self.request, self.timings = model, settle(request, model.defaults), Timings()
        self._beam = self.request.decoding == "beam"
        self.rows = self.request.beams if self._beam else self.request.n
        self._listener, self._asked = listener if request.stream else None, messages or request.prompt
        if messages and not model.lm.has_chat_template:
            self.request = self.request.model_copy(update={"stop": [*request.stops, *NEXT_TURNS][:MAX_STOPS]})
        with timed(self.timings, "compile_ms"):
            self._constraint = parse(request.constraints)
            self._keywords = keywords_of(self._constraint)
            self._refuse_endless_prompt()
            self._before, self._prompt = model.lm.encode(self._asked, self.request.chat)
            self._read = (
                model.template.before(self._prompt, self._keywords) if model.template else self._prompt
            )
        self.prompt_tokens = len(self._read)
        self.tokens, self.table_bytes = self.rows * (self.prompt_tokens + self.request.max_tokens), 0
        self._check_size()

    def prepare(self) -> Work[Response]:
        """All that needs no language model, and any thread may do. The rest is what it returns."""
        request, timings = self.request, self.timings
        horizon = Horizon(request.min_tokens, request.max_tokens)
        with timed(timings, "compile_ms"):
            byte_dfa = ByteAutomaton(compile_parts(self._constraint, self._before), self.model.lm.vocabulary)
            guarantee = Guarantee(byte_dfa, horizon)
        with timed(timings, "tables_ms"):
            guide = Guide(self.model.hmm, byte_dfa, horizon)
        self.table_bytes = guide.nbytes
        with timed(timings, "guidance_ms"):
            stepper = Stepper(request, self._prompt, guarantee, guide)
            return self._write(stepper, stepper.constraint_logprob())

    def _write(self, stepper: Stepper, constraint_logprob: float) -> Work[Response]:
        request = self.request
        texts = yield from self._decode(stepper)
        if self._beam and self.model.reranker and len(texts) > 1:
            scores = yield from self.model.reranker.scores(texts, self._asked, request.chat, self._keywords)
            texts = [texts[index] for index in np.argsort(-scores, kind="stable")]
        choices = [self._choice(text) for text in texts[: request.n]]
        usage = Usage(self.prompt_tokens, sum(len(choice.token_ids) for choice in choices))
        return Response(self.model.name, stepper.guide.kind, constraint_logprob, choices, usage, self.timings)

    def _refuse_endless_prompt(self) -> None:
        """Megabytes would take seconds to tokenise, and their start shows that they cannot fit."""
        lm, asked = self.model.lm, self._asked
        text = asked if isinstance(asked, str) else transcript(asked)
        start = text[: 32 * lm.context] if lm.context else text
        if lm.context and start != text and len(lm.encode(start, False)[1]) > 2 * lm.context:
            raise InvalidRequest(
                f"is far past the model's context of {lm.context} tokens; shorten it", "prompt"
            )

    def _check_size(self) -> None:
        context, length, most = self.model.lm.context, self.prompt_tokens, self.request.max_tokens
        if context and length + most > context:
            advice = (
                f"max_tokens can be at most {context - length}" if context > length else "shorten the prompt"
            )
            sizes = f"the prompt ({length} tokens) and max_tokens ({most})"
            param = "max_tokens" if most >= context else "prompt"
            raise InvalidRequest(f"{sizes} pass the model's context of {context} tokens; {advice}", param)
        rows = "beams" if self._beam else "n"
        what = f"tokens held at once: {rows} × (prompt + max_tokens)"
        limits.check(self.tokens, CACHED_TOKENS, what, rows)

    def _decode(self, stepper: Stepper) -> Work[list[Text]]:
        if stepper.start.finish:  # only the empty text will do
            return [stepper.start] * (1 if self._beam else self.request.n)
        with timed(self.timings, "model_ms"):
            run = self.model.lm.begin(self._read)
        yield run
        wanted, started = self.rows if self.model.reranker else self.request.n, False
        watch = Streamer(self.request, self._listener).update if self._listener else None
        decoder = (
            beam_search(stepper, run.logits, wanted) if self._beam else sample(stepper, run.logits, watch)
        )
        while True:
            with timed(self.timings, "guidance_ms"):
                try:
                    parents, tokens = decoder.send(run.logits) if started else next(decoder)
                except StopIteration as done:
                    return done.value
            with timed(self.timings, "model_ms"):
                run.advance(parents, tokens)
            yield run
            started = True

    def _choice(self, text: Text) -> Choice:
        """The last check is on the text alone, by code that knows nothing of the automata."""
        completion = text.spelled.decode()
        report = check(completion, self._constraint, self._before)
        if not report.satisfied:
            fault = report.violations[0]
            raise InternalError(
                f"a text failed the last check and was withheld ({fault.path}: {fault.message})"
            )
        logprob = max(sum(taken.log_lm for taken in text.taken), -1e30)
        tokens, explain = (
            [taken.token for taken in text.taken],
            self._explain(text) if self.request.explain else None,
        )
        return Choice(completion, text.finish or "stop", logprob, tokens, report.matches, explain)

    def _explain(self, text: Text) -> list[TokenExplanation]:
        decoder, rest, steps = codecs.getincrementaldecoder("utf-8")(), text.spelled, []
        for token, log_lm, log_met, log_guided in text.taken:
            size = len(self.model.lm.vocabulary.spellings[token])
            piece, rest = decoder.decode(rest[:size]), rest[size:]
            steps.append(
                TokenExplanation(token, piece, *(math.exp(min(x, 0)) for x in (log_lm, log_met, log_guided)))
            )
        return steps
