"""llguidance on the same language model: greedy decoding under its token mask."""

import json
from collections.abc import Sequence
from typing import Any, cast

import numpy as np

from ...lm.language_model import HuggingFaceModel

INSTALL = "pip install 'foreword[bench]'"
# Foreword's layout. Left free, white space would use up llguidance's tokens.
_LAYOUT: Any = {"whitespace_flexible": False, "item_separator": ", ", "key_separator": ": "}


class Llguidance:
    def __init__(self, lm: HuggingFaceModel) -> None:
        from llguidance import hf

        self._lm, self._ends = lm, list(lm.vocabulary.end_tokens)
        self._tokenizer = hf.from_tokenizer(cast(Any, lm.tokenizer), len(lm.vocabulary), self._ends)

    def refusal(self, schema: object) -> str | None:
        matcher = self._matcher(schema)
        return matcher.get_error().partition("\n")[0] if matcher.is_error() else None

    def write(
        self, schema: object, prompt: Sequence[int], max_tokens: int, fast_forward: bool = True
    ) -> tuple[str, int]:
        """The text, which is cut short if the tokens run out, and its number of tokens.

        With `fast_forward`, the model reads forced tokens together, which a logits processor cannot arrange.
        """
        matcher, group, tokens = self._matcher(schema), self._lm.begin(prompt), list[int]()
        while len(tokens) < max_tokens and not matcher.is_stopped():
            if tokens:
                group.advance([0], tokens[-1:], [matcher.compute_ff_tokens()] if fast_forward else ())
            allowed = np.frombuffer(matcher.compute_logit_bias(), np.uint8)
            token = int(np.where(allowed, group.logits[0][: len(allowed)], -np.inf).argmax())
            if token in self._ends or not matcher.consume_token(token):
                break
            tokens.append(token)
        return self._lm.vocabulary.spell(tokens).decode(errors="replace"), len(tokens)

    def _matcher(self, schema: object) -> Any:
        from llguidance import LLMatcher

        grammar = LLMatcher.grammar_from_json_schema(json.dumps(schema), overrides=_LAYOUT)
        return LLMatcher(self._tokenizer, grammar, log_level=0)
