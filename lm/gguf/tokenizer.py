"""A GGUF file's tokenizer and chat template, with the methods of `transformers`' that decoding uses."""

import ctypes
from typing import Any

from transformers.utils.chat_template_utils import render_jinja_template

from ...constraints.tokens.vocabulary import Vocabulary
from ...errors import InvalidRequest
from .weights import Weights, llama

_LONGEST_TOKEN = 4_096  # bytes


class GgufTokenizer:
    def __init__(self, weights: Weights) -> None:
        self._weights, vocab = weights, weights.vocab
        self.chat_template = weights.field("tokenizer.chat_template")
        bos, eos = llama.llama_vocab_bos(vocab), llama.llama_vocab_eos(vocab)
        tokens, buffer = range(llama.llama_vocab_n_tokens(vocab)), ctypes.create_string_buffer(_LONGEST_TOKEN)

        def spelling(token: int, special: bool = False) -> bytes:
            size = llama.llama_token_to_piece(vocab, token, buffer, _LONGEST_TOKEN, 0, special)
            return ctypes.string_at(buffer, max(size, 0))

        ends = [token for token in tokens if llama.llama_vocab_is_eog(vocab, token)]
        if not ends:
            raise InvalidRequest("the model has no end-of-text token", "model")
        ends.sort(key=lambda token: token != eos)
        self.vocabulary = Vocabulary([spelling(token) for token in tokens], ends, weights.path.name)
        self.start = bos if bos >= 0 else ends[0]
        self.adds_start = bos >= 0 and llama.llama_vocab_get_add_bos(vocab)
        named = {"bos_token": self.start, "eos_token": ends[0]}
        self._named = {name: spelling(token, True).decode(errors="replace") for name, token in named.items()}
        # llama.cpp ends the process if SentencePiece meets a byte that has no token.
        kind, every_byte = llama.llama_vocab_type(vocab), len(self.vocabulary.byte_tokens) == 256
        if not (kind == llama.LLAMA_VOCAB_TYPE_BPE or (kind == llama.LLAMA_VOCAB_TYPE_SPM and every_byte)):
            kinds = "neither byte-level BPE nor SentencePiece with byte fallback"
            message = f"the tokenizer of {weights.path} is {kinds}; choose a model with one of those"
            raise InvalidRequest(message, "model")

    def encode(self, text: str, add_special_tokens: bool = True, verbose: bool = False) -> list[int]:
        """It never adds a token: see `adds_start`."""
        data = text.encode()
        room = 3 * len(data) + 8  # SentencePiece may spell a space as three bytes
        tokens = (llama.llama_token * room)()
        return tokens[: llama.llama_tokenize(self._weights.vocab, data, len(data), tokens, room, False, True)]

    def apply_chat_template(self, turns: list[Any], /, tokenize: bool = False, **variables: Any) -> str:
        fields: dict[str, Any] = self._named | variables
        text = render_jinja_template([turns], chat_template=self.chat_template, **fields)[0][0]
        start = self._named["bos_token"] * self.adds_start  # some templates leave it to llama.cpp
        return start + text.removeprefix(start)
