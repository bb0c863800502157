"""A causal language model as decoding sees it: a vocabulary, and next-token logits over a KV cache."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, Protocol, cast

import torch
from transformers import PreTrainedModel, PreTrainedTokenizerBase

from ..constraints.tokens.spelling import vocabulary_of
from ..constraints.tokens.vocabulary import Vocabulary
from ..errors import InvalidRequest
from ..store.card import StoredModel
from ..utils.settings import Precision, Settings
from . import attention, int8
from .architectures import has_plain_attention
from .chat import Message, Prompt, Variables, has_thinking, templated, transcript
from .kv_cache import GROWTH
from .memory import cache_tokens, token_bytes
from .packing import pack, widen_products
from .pretrained import load_as_stored, load_pretrained, start_token, weights_digest
from .sequence_group import BatchedGroup, PlainGroup, SequenceGroup, cache_argument


class LanguageModel(Protocol):
    vocabulary: Vocabulary
    context: int | None  # most tokens in a prompt and its completion
    cache_tokens: int  # most in the KV cache, over all rows
    has_chat_template: bool

    @property
    def may_think(self) -> bool: ...

    def encode(self, prompt: Prompt, chat: bool, variables: Variables = None) -> tuple[str, list[int]]:
        """The text that the completion follows, and the tokens that the model reads."""
        ...

    def tokenize(self, text: str) -> list[int]: ...

    def begin(self, tokens: Sequence[int]) -> SequenceGroup: ...


def prompt_tokens(
    prompt: str, tokenizer: PreTrainedTokenizerBase, start: int, starts_with_bos: bool
) -> list[int]:
    tokens = tokenizer.encode(prompt, verbose=False)
    return [start, *tokens] if not tokens or (starts_with_bos and tokens[0] != start) else tokens


class LoadedModel(ABC):
    """What the back ends share. Each has a tokenizer, and can be sampled for an HMM."""

    vocabulary: Vocabulary
    context: int | None
    cache_tokens: int
    has_chat_template: bool
    tokenizer: Any
    start: int  # the token before a text that has no prompt
    digest: str  # names what is cached for it
    size: int  # parameters
    generation_config: dict[str, Any]  # its makers' settings, under transformers' names
    cached_rows: float = math.inf  # any more would have to be read again at each step
    _starts_with_bos: bool

    @property
    @abstractmethod
    def embeddings(self) -> torch.Tensor:
        """[V, D]: close for tokens that are likely in the same places."""

    @abstractmethod
    def begin(self, tokens: Sequence[int]) -> SequenceGroup: ...

    @property
    def may_think(self) -> bool:
        return has_thinking(self.tokenizer)

    def encode(self, prompt: Prompt, chat: bool, variables: Variables = None) -> tuple[str, list[int]]:
        if isinstance(prompt, str) and chat:
            if not self.has_chat_template:
                raise InvalidRequest("this model has no chat template", "chat")
            prompt = [Message("user", prompt)]
        if not isinstance(prompt, str):
            if self.has_chat_template:
                text = templated(self.tokenizer, prompt, variables)
                return text, self.tokenize(text) or [self.start]
            prompt = transcript(prompt)
        return prompt, prompt_tokens(prompt, self.tokenizer, self.start, self._starts_with_bos)

    def tokenize(self, text: str) -> list[int]:
        return self.tokenizer.encode(text, add_special_tokens=False, verbose=False)


class HuggingFaceModel(LoadedModel):
    """It rebuilds the network for inference, in place, unless the network is only `borrowed`."""

    def __init__(
        self,
        network: PreTrainedModel,
        tokenizer: PreTrainedTokenizerBase,
        starts_with_bos: bool = False,
        borrowed: bool = False,
        precision: Precision | None = None,
    ) -> None:
        self.network, self.tokenizer, self._starts_with_bos = network, tokenizer, starts_with_bos
        self.vocabulary = vocabulary_of(network, tokenizer)
        self.context = getattr(network.config.get_text_config(), "max_position_embeddings", None)
        self.has_chat_template = bool(tokenizer.chat_template)
        self.start = start_token(network, tokenizer)
        self.digest, self.size = weights_digest(network), int(network.num_parameters())
        self.generation_config = cast(Any, network.generation_config).to_diff_dict()
        self.shares_passes = not borrowed and has_plain_attention(network.config)
        precision = precision or Settings().precision
        packs = self.shares_passes and precision != "full" and not getattr(network, "is_quantized", False)
        if in_int8 := precision == "int8" and not borrowed and int8.suits(network.device, packs):
            self.digest += "-int8"
        if self.shares_passes:
            network.set_attn_implementation(attention.NAME)
            if packs:
                pack(network, in_int8)
        elif not borrowed:
            cache_argument(network)  # so that a network with none is refused as it loads
            widen_products(network)
        self.cache_tokens = cache_tokens(GROWTH * token_bytes(network), network.device)

    @property
    def embeddings(self) -> torch.Tensor:
        """[V, D]: the output layer's weights."""
        return self.output_layer.weight.detach()

    @property
    def output_layer(self) -> Any:
        """A linear layer, packed or not."""
        return self.network.get_output_embeddings()

    @staticmethod
    def load(
        stored: StoredModel, device: torch.device, precision: Precision | None = None
    ) -> "HuggingFaceModel":
        precision = precision or Settings().precision
        load = load_pretrained if precision == "full" else load_as_stored
        return HuggingFaceModel(*load(stored, device), stored.card.starts_with_bos, precision=precision)

    def begin(self, tokens: Sequence[int]) -> SequenceGroup:
        return (BatchedGroup if self.shares_passes else PlainGroup)(self.network, tokens)
