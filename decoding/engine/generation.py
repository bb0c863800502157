"""A generation: one request on its way from a constraint to checked text."""

from collections.abc import Sequence
from typing import Any

from ...constraints import limits
from ...constraints.automata.compile import compile_parts
from ...constraints.parse import parse
from ...constraints.tokens.horizon import Horizon
from ...errors import InvalidRequest
from ...guidance import ConstraintState
from ...guidance.compiled import CompiledConstraint
from ...lm.chat import NEXT_TURNS, Message, transcript
from ...lm.sequence_group import SequenceGroup
from ...lm.template import keywords_of
from ..model import Model
from ..request import MAX_STOPS, Request, settle
from ..response import Response, Timings, Usage, timed
from ..search.base import Search
from ..search.beam import BeamSearch
from ..search.expansion import Expander
from ..search.hypothesis import Hypothesis
from ..search.reranking import Reranking
from ..search.sampling import Sampling
from .choices import checked_choice
from .streaming import Listener, Streamer

CACHED_TOKENS = 65_536  # 4.8 GB of keys and values for GPT-2


class Generation:
    """Call `compile` on any thread, then `begin`, then `step` after each pass until there is a `response`."""

    sequences: SequenceGroup  # whose logits the next step reads
    _search: Search[Any]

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
        self.response: Response | None = None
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
            template = model.template
            self._read = template.before(self._prompt, self._keywords) if template else self._prompt
        self.prompt_tokens = len(self._read)
        self.tokens, self.table_bytes = self.rows * (self.prompt_tokens + self.request.max_tokens), 0
        self._check_size()

    def compile(self) -> None:
        """Builds the automata and fills the lookahead's tables. This needs no language model."""
        horizon = Horizon(self.request.min_tokens, self.request.max_tokens)
        with timed(self.timings, "compile_ms"):
            parts = compile_parts(self._constraint, self._before)
            compiled = CompiledConstraint(parts, self.model.lm.vocabulary, self.model.hmm, horizon)
        self.timings.add("compile_ms", -compiled.table_seconds)
        self.timings.add("tables_ms", compiled.table_seconds)
        self.table_bytes, self._guide = compiled.guide.nbytes, compiled.guide
        with timed(self.timings, "guidance_ms"):
            self._expander = Expander(self.request, self._prompt, ConstraintState.of(compiled, self._prompt))
            self._constraint_logprob = self._expander.constraint_logprob()

    def begin(self) -> None:
        request, expander = self.request, self._expander
        if expander.start.finish:  # only the empty text will do
            return self._respond([expander.start] * (1 if self._beam else request.n))
        if self._beam:
            self._search = BeamSearch(expander, self.rows if self.model.reranker else request.n)
        else:
            self._search = Sampling(expander, self._listener and Streamer(request, self._listener).update)
        with timed(self.timings, "model_ms"):
            self.sequences = self.model.lm.begin(self._read)

    def step(self) -> None:
        """Scores the logits of the last pass, chooses the next tokens, and queues them for the next pass."""
        search, reranker = self._search, self.model.reranker
        with timed(self.timings, "guidance_ms"):
            scores = search.score(self.sequences.logits)
            chosen = search.choose(scores)
        if chosen:
            with timed(self.timings, "model_ms"):
                self.sequences.advance(*chosen)
        elif reranker and isinstance(search, BeamSearch) and len(search.results) > 1:
            self._search = Reranking(reranker, search.results, self._asked, self.request.chat, self._keywords)
            self.sequences = reranker.lm.begin(self._search.prompt)
        else:
            self._respond(search.results)

    def _respond(self, hypotheses: list[Hypothesis]) -> None:
        choices = [
            checked_choice(hypothesis, self._constraint, self._before, self.request.explain)
            for hypothesis in hypotheses[: self.request.n]
        ]
        usage = Usage(self.prompt_tokens, sum(len(choice.token_ids) for choice in choices))
        self.response = Response(
            self.model.name, self._guide.kind, self._constraint_logprob, choices, usage, self.timings
        )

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
