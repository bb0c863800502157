"""`Generator`: a request in, checked text out."""

import codecs
import math
from collections.abc import Mapping
from typing import Any, Literal

from ..constraints import Constraint, check, limits
from ..constraints.automata.compile import compile_parts
from ..constraints.parse import parse
from ..constraints.tokens.guarantee import Guarantee
from ..constraints.tokens.horizon import Horizon
from ..constraints.tokens.machine import Machine
from ..errors import InternalError, InvalidRequest
from ..hmm.base import Hmm
from ..hmm.dense import DenseHmm
from . import store
from .beam import beam_search
from .first_use import hmm_for
from .guide import Guide
from .language_model import HuggingFaceModel, LanguageModel
from .pretrained import choose_device, load_pretrained
from .request import Request, settle
from .response import Choice, Response, Timings, TokenExplanation, Usage, timed
from .sampling import sample
from .stepper import Stepper, Text

_CACHED_TOKENS = 65_536  # 4.8 GB of keys and values for GPT-2


class Generator:
    """A language model with its HMM and its decoding defaults. Make one with `Generator.load`."""

    def __init__(
        self, name: str, lm: LanguageModel, hmm: Hmm, defaults: Mapping[str, Any] | None = None
    ) -> None:
        self.name = name
        self._lm, self._hmm, self._defaults = lm, hmm, defaults or {}

    @classmethod
    def load(
        cls,
        model: str = "gpt2",
        *,
        device: str | None = None,
        backend: Literal["sparse", "dense"] | None = None,
    ) -> "Generator":
        """`model` is an installed model's name, a model's folder, or a Hugging Face id or folder.

        `backend="dense"` runs the HMM as full matrices on `device`. By default it runs as it is stored.
        """
        if backend not in (None, "sparse", "dense"):
            raise InvalidRequest("must be 'sparse' or 'dense'", "backend")
        stored, where = store.find(str(model)), choose_device(device)
        network, tokenizer = load_pretrained(stored, where)
        lm = HuggingFaceModel(network, tokenizer, stored.card.starts_with_bos)
        hmm = hmm_for(stored, network, tokenizer, lm.vocabulary)
        if isinstance(hmm, DenseHmm) and backend == "sparse":
            raise InvalidRequest(f"the HMM of {model} is stored dense", "backend")
        if isinstance(hmm, DenseHmm) or backend == "dense":
            hmm = DenseHmm.of(hmm, where)
        return cls(stored.name, lm, hmm, stored.card.defaults)

    def generate(
        self, prompt: str = "", constraints: Constraint | Mapping[str, Any] | None = None, **fields: Any
    ) -> Response:
        """`fields` are those of `POST /generate`: `max_tokens`, `decoding`, `n`, `seed` and so on."""
        request = settle(
            Request.read({**fields, "prompt": prompt, "constraints": constraints}), self._defaults
        )
        if request.model not in (None, self.name):
            raise InvalidRequest(
                f"this generator holds {self.name!r}; load another for {request.model!r}", "model"
            )
        timings, horizon = Timings(), Horizon(request.min_tokens, request.max_tokens)
        with timed(timings, "compile_ms"):
            constraint = parse(request.constraints)
            before, tokens = self._encode(request)
            machine = Machine(compile_parts(constraint, before), self._lm.vocabulary)
            guarantee = Guarantee(machine, horizon)
        with timed(timings, "tables_ms"):
            guide = Guide(self._hmm, machine, horizon)
        with timed(timings, "guidance_ms"):
            stepper = Stepper(request, tokens, guarantee, guide)
            constraint_logprob = stepper.constraint_logprob()
        choices = [self._choice(text, constraint, before, request) for text in self._decode(stepper, timings)]
        usage = Usage(len(tokens), sum(len(choice.token_ids) for choice in choices))
        return Response(self.name, guide.kind, constraint_logprob, choices, usage, timings)

    def _encode(self, request: Request) -> tuple[str, list[int]]:
        before, tokens = self._lm.encode(request.prompt, request.chat)
        context = self._lm.context
        if context and len(tokens) + request.max_tokens > context:
            room = context - len(tokens)
            advice = f"max_tokens can be at most {room}" if room > 0 else "shorten the prompt"
            sizes = f"the prompt ({len(tokens)} tokens) and max_tokens ({request.max_tokens})"
            param = "max_tokens" if request.max_tokens >= context else "prompt"
            raise InvalidRequest(f"{sizes} pass the model's context of {context} tokens; {advice}", param)
        rows = "beams" if request.decoding == "beam" else "n"
        held = getattr(request, rows) * (len(tokens) + request.max_tokens)
        limits.check(held, _CACHED_TOKENS, f"tokens held at once: {rows} × (prompt + max_tokens)", rows)
        return before, tokens

    def _decode(self, stepper: Stepper, timings: Timings) -> list[Text]:
        request = stepper.request
        if stepper.start.finish:  # only the empty text will do
            return [stepper.start] * (1 if request.decoding == "beam" else request.n)
        with timed(timings, "model_ms"):
            run = self._lm.begin(stepper.prompt)
        decoder, started = (beam_search if request.decoding == "beam" else sample)(stepper, run.logits), False
        while True:
            with timed(timings, "guidance_ms"):
                try:
                    parents, tokens = decoder.send(run.logits) if started else next(decoder)
                except StopIteration as done:
                    return done.value
            with timed(timings, "model_ms"):
                run.advance(parents, tokens)
            started = True

    def _choice(self, text: Text, constraint: Constraint, before: str, request: Request) -> Choice:
        """The last check is on the text alone, by code that knows nothing of the automata."""
        completion = text.spelled.decode()
        report = check(completion, constraint, before)
        if not report.satisfied:
            fault = report.violations[0]
            raise InternalError(
                f"a text failed the last check and was withheld ({fault.path}: {fault.message})"
            )
        logprob = max(sum(taken.log_lm for taken in text.taken), -1e30)
        tokens, explain = (
            [taken.token for taken in text.taken],
            self._explain(text) if request.explain else None,
        )
        return Choice(completion, text.finish or "stop", logprob, tokens, report.matches, explain)

    def _explain(self, text: Text) -> list[TokenExplanation]:
        decoder, rest, steps = codecs.getincrementaldecoder("utf-8")(), text.spelled, []
        for token, log_lm, log_met, log_guided in text.taken:
            size = len(self._lm.vocabulary.spellings[token])
            piece, rest = decoder.decode(rest[:size]), rest[size:]
            steps.append(
                TokenExplanation(token, piece, *(math.exp(min(x, 0)) for x in (log_lm, log_met, log_guided)))
            )
        return steps
