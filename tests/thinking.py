"""A tiny chat model that follows a script, with a real tokenizer and a template that has thinking."""

from functools import cache

import numpy as np
import tiny
from foreword.constraints.tokens.vocabulary import Vocabulary
from foreword.decoding import Generator
from foreword.decoding.model import Model
from foreword.lm.chat import Message, has_thinking, templated
from tokenizers import Tokenizer, decoders, models, pre_tokenizers
from transformers import PreTrainedTokenizerFast
from transformers.convert_slow_tokenizer import bytes_to_unicode

END, TAGS = "<|end|>", ["<think>", "</think>"]
REASONING, REPLY = "The café is <cold>.\nSo?", "It is wet."
TEMPLATE = (
    "{% for m in messages %}{{ m.role }}: {{ m.content }}<|end|>{% endfor %}"
    "{{ 'assistant' + suffix | default('') }}"
    "{{ ':\n' }}{% if enable_thinking is false %}{{ '<think>\n\n</think>\n\n' }}{% else %}OPENS{% endif %}"
)


class ScriptedModel(tiny.TinyModel):
    """It wants to go on with `script`. After a closing tag that it did not write, it wants the reply."""

    has_chat_template = True

    def __init__(self, tags, opens, script):
        self.tokenizer = _tokenizer(tags)
        self.tokenizer.chat_template = TEMPLATE.replace("OPENS", "{{ '<think>\n' }}" * opens)
        self.may_think, self.read = has_thinking(self.tokenizer), []
        spellings = [b"", *(bytes([byte]) for byte in range(256))]
        spellings += {"special": [b"", b""], "added": [tag.encode() for tag in TAGS], "spelled": []}[tags]
        self.vocabulary, self._script = Vocabulary(spellings, [0], "scripted"), self.tokenize(script + END)

    def tokenize(self, text):
        return self.tokenizer.encode(text)

    def encode(self, prompt, chat=False, variables=None):
        if chat or not isinstance(prompt, str):
            turns = [Message("user", prompt)] if isinstance(prompt, str) else prompt
            prompt = templated(self.tokenizer, turns, variables)
        return prompt, self.tokenize(prompt)

    def begin(self, tokens):
        self.read.append(self.tokenizer.decode(tokens))
        return super().begin(tokens)

    def logits_of(self, tokens):
        starts = (at for at in reversed(range(len(tokens) + 1)) if tokens[at - 2 : at] == (59, 11))  # ":\n"
        written, script = list(tokens[next(starts, 0) :]), self._script
        if written != script[: len(written)]:
            written = self.tokenize(self.tokenizer.decode(written).rpartition("</think>\n\n")[2])
            script = self.tokenize(REPLY + END)
        return 30.0 * (np.arange(len(self.vocabulary)) == script[min(len(written), len(script) - 1)])


@cache
def _hmm(size):
    return tiny.random_hmm(0, size)


def _tokenizer(tags):
    ids = {END: 0} | {char: 1 + byte for byte, char in bytes_to_unicode().items()}
    backend = Tokenizer(models.BPE(ids, []))
    backend.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    backend.decoder = decoders.ByteLevel()
    tokenizer = PreTrainedTokenizerFast(tokenizer_object=backend, eos_token=END)
    tokenizer.add_tokens([] if tags == "spelled" else TAGS, special_tokens=tags == "special")
    return tokenizer


def generator(tags="added", opens=False, script=f"<think>\n{REASONING}\n</think>\n\n{REPLY}", context=None):
    """`tags` are "added" or "special" tokens, or "spelled". If it `opens`, the template writes the first."""
    lm = ScriptedModel(tags, opens, script)
    lm.context = context
    return Generator(Model("thinker", lm, _hmm(len(lm.vocabulary))))
