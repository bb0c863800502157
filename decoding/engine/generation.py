"""A generation: one request on its way from a constraint to checked text."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from ...constraints.fitting import compile_fitted
from ...constraints.parse import parse
from ...constraints.tokens.horizon import Horizon
from ...constraints.tree import All, conjuncts, is_prose
from ...errors import ContextOverflow, InvalidRequest
from ...guidance import ConstraintState
from ...guidance.compiled import CompiledConstraint
from ...lm.chat import NEXT_TURNS, Message, transcript
from ...lm.logits import checked
from ...lm.sequence_group import SequenceGroup, logits_in_place
from ...lm.template import keywords_of
from ..budget import around, budgeted, reasoning_room
from ..defaults import with_defaults
from ..model import Model
from ..prompting import is_chat, prompted
from ..request import MAX_STOPS, Request
from ..response import Choice, Response, Timings, Usage, timed
from ..search.base import Search
from ..search.beam import BeamSearch
from ..search.expansion import Expander
from ..search.hypothesis import Hypothesis
from ..search.logprobs import Logprobs
from ..search.mbr import CANDIDATES, by_least_risk
from ..search.options import Options, OptionSearch
from ..search.penalties import Penalties
from ..search.preferences import Preferences
from ..search.reasoning import Reasoning
from ..search.reranking import Reranking
from ..search.speller import Speller
from .attempts import Attempt, Attempts, plan
from .choices import checked_choice
from .streaming import Listener, Streamer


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
        if (last := max(request.biases, default=0)) >= (size := len(model.lm.vocabulary)):
            raise InvalidRequest(
                f"{last} is no token of {model.name}, whose ids are below {size}", "logit_bias"
            )
        chat = self._chat = is_chat(model, request, messages)
        self.model, self.timings = model, Timings()
        with timed(self.timings, "compile_ms"):
            constraint = self._constraint = parse(request.constraints)
            listed = max((len(part.options("")) for part in conjuncts(constraint)), default=0)
        self.request = with_defaults(model, request, constraint, chat, bool(listed))
        self.response: Response | None = None
        self._beam = self.request.decoding == "beam"
        self._listener, self._asked = listener if request.stream else None, messages or request.prompt
        self._messages = messages or [Message("user", request.prompt)]
        if messages and not chat:
            self.request = self.request.model_copy(update={"stop": [*request.stops, *NEXT_TURNS][:MAX_STOPS]})
        with timed(self.timings, "compile_ms"):
            self._prompt = prompted(model, self.request, self._constraint, messages)
        self.prompt_tokens, self.table_bytes = self._prompt.size, 0
        self.request = budgeted(self.request, constraint, chat, self.prompt_tokens, model.lm)
        self._row_tokens = around(self.request, self.prompt_tokens) + self.request.max_tokens
        self._reasoning = self._reasoner()
        self._own_mode = not (request.model_fields_set & {"decoding", "beams"} or model.reranker)
        self._plan, self._probabilities = self._planned(listed), None
        self.rows, self.searching = self._plan[0].rows, False

    @property
    def tokens(self) -> int:
        """The most that it holds in the KV cache."""
        return self.rows * self._row_tokens

    def compile(self) -> None:
        """Builds the automata and fills the lookahead's tables. This needs no language model."""
        request, constraint, prompt = self.request, self._constraint, self._prompt
        # Counting words multiplies the tables, and rewards gluing them. The search counts them in its place.
        shapes = All(tuple(part for part in conjuncts(constraint) if part.role == "shape"))
        with_lengths = request.finish == "anywhere" or not is_prose(shapes)
        with timed(self.timings, "compile_ms"):
            vocabulary, horizon = self.model.lm.vocabulary, Horizon(request.min_tokens, request.max_tokens)
            compiled = compile_fitted(
                constraint,
                prompt.text,
                vocabulary,
                request.max_tokens,
                lambda parts: CompiledConstraint(parts, vocabulary, self.model.hmm, horizon, with_lengths),
            )
        self.timings.add("compile_ms", -compiled.table_seconds)
        self.timings.add("tables_ms", compiled.table_seconds)
        self.table_bytes, self._compiled = compiled.guide.nbytes, compiled
        if compiled.guide.only_a_format and not request.model_fields_set & {"strength", "combine"}:
            request = request.model_copy(update={"combine": "bayes", "strength": 0.0})
        if prompt.frame:
            request = request.model_copy(update={"logit_bias": prompt.frame.shunned | request.biases})
        with timed(self.timings, "guidance_ms"):
            trained = bool(prompt.told and self.model.template)
            told = bool(prompt.told) and not trained
            chat = transcript(self._messages) if self._chat else None
            speller, options = Speller(self.model.lm, prompt.healing, request.suffix), None
            preferences = Preferences(
                request, constraint, prompt.text, compiled, speller, told, chat, trained
            )
            state = ConstraintState.of(compiled, prompt.tokens)
            self._expander = Expander(request, prompt.tokens, state, preferences)
            self._constraint_logprob = self._expander.constraint_logprob()
            if self._plan[0].mode == "options":
                options = Options(constraint, prompt.text, speller, request)
                if not options.fitting.any():  # only an unusual spelling has a number of tokens that will do
                    options, self._plan = None, self._planned(0)
                else:
                    self._refuse_overlong(options)
        wanted = self.rows if self.model.reranker else request.n
        wanted = max(wanted, min(self.rows, CANDIDATES)) if request.mbr else wanted
        self._speller = speller
        self._attempts = Attempts(self._expander, self._plan, wanted, speller, options)

    def begin(self) -> None:
        request, expander = self.request, self._expander
        if expander.start.finish:  # only the empty text will do
            return self._respond([expander.start] * (1 if self._beam else request.n))
        first = not self._attempts.best
        self._start(self._reasoning if self._reasoning and first else self._next_attempt())

    def step(self) -> None:
        """Scores the logits of the last pass, chooses the next tokens, and queues them for the next pass."""
        with timed(self.timings, "guidance_ms"):
            logits = self.sequences.logits if self._search.needs_host else logits_in_place(self.sequences)
            # A device's are checked as their scores come back.
            scores = self._search.score(checked(logits) if isinstance(logits, np.ndarray) else logits)
            chosen = self._search.choose(scores)
        if chosen:
            with timed(self.timings, "model_ms"):
                if chosen.rewind:
                    self.sequences.rewind()
                self.sequences.advance(chosen.parents, chosen.tokens, chosen.ahead)
        else:
            self._after(self._search)

    def _reasoner(self) -> Reasoning | None:
        if not (frame := self._prompt.frame):
            return None
        request, lm = self.request, self.model.lm
        most = reasoning_room(request, self._row_tokens, lm)
        self._row_tokens += most
        listener = self._listener and partial(self._listener, None)
        return Reasoning(lm, frame, request, Penalties(request, self._prompt.tokens), most, listener)

    def _next_attempt(self) -> Search[Any]:
        return self._attempts.next(self._listener and Streamer(self.request, self._listener).update)

    def _start(self, search: Search[Any]) -> None:
        with timed(self.timings, "model_ms"):
            read = self._prompt.read[:-1] if self._prompt.healing else self._prompt.read
            self._search, self.sequences, self.searching = search, self.model.lm.begin(read), True

    def _after_reasoning(self, reasoning: Reasoning) -> None:
        """It joins the prompt. If the model chose not to reason, the reply starts from the same logits."""
        self._prompt = self._prompt._replace(read=self._prompt.read + reasoning.added)
        if reasoning.added or reasoning.advanced:
            self._start(self._next_attempt())
        else:
            self._search = self._next_attempt()

    def _after(self, search: Search[Any]) -> None:
        """Beams may be reranked, and a forced text is tried again."""
        reranker, results = self.model.reranker, search.results
        if isinstance(search, Reasoning):
            return self._after_reasoning(search)
        if isinstance(search, Logprobs):
            return self._respond(results, search)
        if isinstance(search, OptionSearch):
            self._probabilities = search.probabilities
        if reranker and isinstance(search, BeamSearch) and len(results) > 1:
            keywords = keywords_of(self._constraint)
            self._search = Reranking(reranker, results, self._asked, self.request, keywords)
            self.sequences = reranker.lm.begin(self._search.prompt)
            return
        if self.request.mbr and isinstance(search, BeamSearch | Reranking) and results:
            logs = search.totals if isinstance(search, Reranking) else [beam.score for beam in results]
            results = by_least_risk(results, logs)[: self.request.n]
        self._attempts.keep(results)
        if self._attempts.left:
            self.rows, self.searching = self._attempts.left[0].rows, False
            del self.sequences  # which frees its slots
        elif (top := self.request.logprobs) is not None:
            self._start(Logprobs(self._attempts.best[: self.request.n], self._speller, self.rows, top))
        else:
            self._respond(self._attempts.best)

    def _refuse_overlong(self, options: Options) -> None:
        """Every option is read, for its probability, even one that is longer than `max_tokens`."""
        longest, context = max(map(len, options.read)) - bool(self._prompt.healing), self.model.lm.context
        if context and self.prompt_tokens + longest > context:
            sizes = f"the prompt ({self.prompt_tokens} tokens) and the longest option ({longest})"
            raise ContextOverflow.of(context, f"{sizes} pass it; shorten one of them", "prompt")

    def _planned(self, options: int) -> list[Attempt]:
        fitting = self.model.lm.cache_tokens // self._row_tokens
        return plan(self.request, self._constraint, self._chat, self._own_mode, fitting, options)

    def _respond(self, hypotheses: list[Hypothesis], logprobs: Logprobs | None = None) -> None:
        request, choices = self.request, list[Choice]()
        for index, hypothesis in enumerate(hypotheses[: request.n]):
            choice = checked_choice(hypothesis, self._constraint, self._prompt.text, request.explain)
            its = logprobs.of(index) if logprobs else None if request.logprobs is None else []
            choices.append(replace(choice, logprobs=its))
            if self._listener and self._plan[0].mode in ("options", "infill") and choice.text:
                self._listener(index, choice.text)  # which is known only now
        reasoning, reasoned = (it.text, len(it.tokens)) if (it := self._reasoning) else ("", 0)
        written = reasoned + sum(len(choice.token_ids) for choice in choices)
        usage = Usage(len(self._prompt.read) - reasoned, written, reasoned or None)
        told = self._prompt.told if request.explain and self._prompt.told else None
        name, kind = self.model.name, self._compiled.kind
        self.response = Response(
            name,
            kind,
            self._constraint_logprob,
            choices,
            usage,
            self.timings,
            told,
            self._probabilities,
            reasoning or None,
        )
