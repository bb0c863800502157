"""A generation: one request on its way from a constraint to checked text."""

from collections.abc import Sequence
from typing import Any

from ...constraints import limits
from ...constraints.automata.compile import compile_parts
from ...constraints.parse import parse
from ...constraints.tokens.horizon import Horizon
from ...constraints.tree import All, conjuncts
from ...errors import InvalidRequest
from ...guidance import ConstraintState
from ...guidance.compiled import CompiledConstraint
from ...lm.chat import NEXT_TURNS, Message, transcript
from ...lm.sequence_group import SequenceGroup
from ...lm.template import keywords_of
from ..budget import default_max_tokens
from ..model import Model
from ..prompting import is_chat, prompted
from ..request import MAX_STOPS, Request, settle
from ..response import Response, Timings, Usage, timed
from ..search.base import Search
from ..search.beam import BeamSearch
from ..search.endings import is_prose
from ..search.expansion import Expander
from ..search.hypothesis import Hypothesis
from ..search.preferences import Preferences
from ..search.reranking import Reranking
from .attempts import DRAWING, Attempts, plan
from .choices import checked_choice
from .streaming import Listener, Streamer

CACHED_TOKENS = 65_536  # 4.8 GB of keys and values for GPT-2
# Under the model's own. Small chat models talk more sense when they are cool.
_CHAT_DEFAULTS = {"decoding": "smc", "smc": DRAWING | {"temperature": 0.5}, "sample": DRAWING}


class Generation:
    """Call `compile` on any thread. Until there is a `response`, call `step` after each pass of the model.

    Whenever it is not `searching`, it needs a call of `begin`, and `rows` has the size of that attempt.
    """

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
        chat = self._chat = is_chat(model, request, messages)
        defaults = _CHAT_DEFAULTS | dict(model.defaults) if chat else model.defaults
        self.model, self.request, self.timings = model, settle(request, defaults), Timings()
        self.response: Response | None = None
        self._beam = self.request.decoding == "beam"
        self._listener, self._asked = listener if request.stream else None, messages or request.prompt
        self._messages = messages or [Message("user", request.prompt)]
        if messages and not chat:
            self.request = self.request.model_copy(update={"stop": [*request.stops, *NEXT_TURNS][:MAX_STOPS]})
        with timed(self.timings, "compile_ms"):
            self._constraint = parse(request.constraints)
            self._prompt = prompted(model, self.request, self._constraint, messages)
        self.prompt_tokens, self.table_bytes = len(self._prompt.read), 0
        self.rows = self.request.beams if self._beam else self.request.n * (self.request.particles or 1)
        if "max_tokens" not in self.request.model_fields_set:
            self._choose_max_tokens(chat)
        self._check_size()
        length = self.prompt_tokens + self.request.max_tokens
        own_mode = not (request.model_fields_set & {"decoding", "beams"} or model.reranker)
        self._plan = plan(self.request, self._constraint, chat, own_mode, CACHED_TOKENS // length)
        self.rows, self.searching = self._plan[0].rows, False

    @property
    def tokens(self) -> int:
        """The most that it holds in the KV cache."""
        return self.rows * (self.prompt_tokens + self.request.max_tokens)

    def compile(self) -> None:
        """Builds the automata and fills the lookahead's tables. This needs no language model."""
        request, constraint, prompt = self.request, self._constraint, self._prompt
        # Counting words multiplies the tables, and rewards gluing them. The search counts them in its place.
        shapes = All(tuple(part for part in conjuncts(constraint) if part.role == "shape"))
        with_lengths = request.finish == "anywhere" or not is_prose(shapes)
        with timed(self.timings, "compile_ms"):
            parts, horizon = (
                compile_parts(constraint, prompt.text),
                Horizon(request.min_tokens, request.max_tokens),
            )
            compiled = CompiledConstraint(
                parts, self.model.lm.vocabulary, self.model.hmm, horizon, with_lengths
            )
        self.timings.add("compile_ms", -compiled.table_seconds)
        self.timings.add("tables_ms", compiled.table_seconds)
        self.table_bytes, self._compiled = compiled.guide.nbytes, compiled
        if compiled.guide.only_a_format and not request.model_fields_set & {"strength", "combine"}:
            request = request.model_copy(update={"strength": 0.0})
        with timed(self.timings, "guidance_ms"):
            told = bool(prompt.told) and not self.model.template  # whose HMM was fitted to it
            chat = transcript(self._messages) if self._chat else None
            preferences = Preferences(request, constraint, prompt.text, compiled, prompt.healing, told, chat)
            state = ConstraintState.of(compiled, prompt.tokens)
            self._expander = Expander(request, prompt.tokens, state, preferences)
            self._constraint_logprob = self._expander.constraint_logprob()
        self._attempts = Attempts(self._expander, self._plan, self.rows if self.model.reranker else request.n)

    def begin(self) -> None:
        request, expander = self.request, self._expander
        if expander.start.finish:  # only the empty text will do
            return self._respond([expander.start] * (1 if self._beam else request.n))
        self._start(self._attempts.next(self._listener and Streamer(request, self._listener).update))

    def step(self) -> None:
        """Scores the logits of the last pass, chooses the next tokens, and queues them for the next pass."""
        with timed(self.timings, "guidance_ms"):
            scores = self._search.score(self.sequences.logits)
            chosen = self._search.choose(scores)
        if chosen:
            with timed(self.timings, "model_ms"):
                self.sequences.advance(*chosen)
        else:
            self._after(self._search)

    def _start(self, search: Search[Any]) -> None:
        with timed(self.timings, "model_ms"):
            read = self._prompt.read[:-1] if self._prompt.healing else self._prompt.read
            self._search, self.sequences, self.searching = search, self.model.lm.begin(read), True

    def _after(self, search: Search[Any]) -> None:
        """Beams may be reranked, and a forced text is tried again."""
        reranker, results = self.model.reranker, search.results
        if reranker and isinstance(search, BeamSearch) and len(results) > 1:
            keywords = keywords_of(self._constraint)
            self._search = Reranking(reranker, results, self._asked, self.request.chat, keywords)
            self.sequences = reranker.lm.begin(self._search.prompt)
            return
        self._attempts.keep(results)
        if self._attempts.left:
            self.rows, self.searching = self._attempts.left[0].rows, False
            del self.sequences  # which frees its slots
        else:
            self._respond(self._attempts.best)

    def _choose_max_tokens(self, chat: bool) -> None:
        """As many as the constraint calls for, but no more than fit. Too few for the least are refused."""
        request = self.request
        fitting = min(self.model.lm.context or CACHED_TOKENS, CACHED_TOKENS // self.rows) - self.prompt_tokens
        wanted = default_max_tokens(self._constraint, request.min_tokens, chat)
        most = max(min(wanted, fitting), request.min_tokens, 1)
        self.request = request.model_copy(update={"max_tokens": most})

    def _respond(self, hypotheses: list[Hypothesis]) -> None:
        choices = [
            checked_choice(hypothesis, self._constraint, self._prompt.text, self.request.explain)
            for hypothesis in hypotheses[: self.request.n]
        ]
        usage = Usage(self.prompt_tokens, sum(len(choice.token_ids) for choice in choices))
        told = self._prompt.told if self.request.explain and self._prompt.told else None
        self.response = Response(
            self.model.name, self._compiled.kind, self._constraint_logprob, choices, usage, self.timings, told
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
        rows = "beams" if self._beam else "particles" if self.request.particles else "n"
        what = f"tokens held at once: {rows} × (prompt + max_tokens)"
        limits.check(self.rows * (length + most), CACHED_TOKENS, what, rows)
