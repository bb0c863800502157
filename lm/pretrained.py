"""Loads a stored model's network and tokenizer."""

import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from huggingface_hub import try_to_load_from_cache
from safetensors import SafetensorError
from transformers.activations import NewGELUActivation

from ..constraints.tokens.spelling import end_tokens
from ..errors import InvalidFile, InvalidRequest, NotFound, cause_of
from ..store.card import ADAPTER, NETWORK, Card, StoredModel
from ..utils.settings import Settings
from .architectures import has_plain_attention
from .checkpoint import read_config, read_network, read_tokenizer


def choose_device(name: str | None = None) -> torch.device:
    name = name or Settings().device
    if name == "auto":
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    try:
        return torch.zeros(1, device=name).device
    except (RuntimeError, AssertionError, ImportError) as error:
        raise InvalidRequest(f"torch cannot use {name!r} here; try 'cpu'", "device") from error


def source_of(stored: StoredModel) -> Card:
    """Where its network lies: in its own folder, or at its base."""
    own = stored.writer().part(NETWORK)
    base, revision = (str(own), None) if own else (stored.card.base, stored.card.revision)
    if Path(base).is_absolute() and not Path(base).exists():
        what = "file" if base.lower().endswith(".gguf") else "folder"
        raise NotFound(f"the language model of {stored.name} was in {base}, and that {what} is gone", "model")
    return Card(base=base, revision=revision)


def load_pretrained(stored: StoredModel, device: torch.device, adapted: bool = True) -> tuple[Any, Any]:
    """(network, tokenizer) in float32, with the adapter merged in if `adapted`."""
    return _load(stored, device, stored.part(ADAPTER) if adapted else None, lambda _: torch.float32)


def load_as_stored(stored: StoredModel, device: torch.device) -> tuple[Any, Any]:
    """The same in the checkpoint's own precision, for inference."""
    adapter = stored.part(ADAPTER)

    def dtype(config: Any) -> torch.dtype | str:
        # It will be packed as float16 in any case, and that has the bits to take the adapter in.
        packed = device.type == "cpu" and has_plain_attention(config)
        return torch.float16 if adapter and packed and config.dtype == torch.bfloat16 else "auto"

    return _load(stored, device, adapter, dtype)


def _load(
    stored: StoredModel, device: torch.device, adapter: Path | None, dtype: Callable[[Any], torch.dtype | str]
) -> tuple[Any, Any]:
    if Path((card := source_of(stored)).base).is_file():
        message = "this needs the model's Hugging Face weights; a GGUF file can only write, and be distilled"
        raise InvalidRequest(message, "model")
    config = read_config(card)
    # With no revision, transformers would ask the hub to convert .bin weights, in a public pull request.
    card = pinned(card)
    tokenizer = read_tokenizer(card)  # before the long download
    network = read_network(card, config, dtype(config))
    network = _adapted(network, adapter) if adapter else network
    return network.to(device).eval().requires_grad_(False), tokenizer


def _adapted(network: Any, adapter: Path) -> Any:
    from peft import PeftModel  # slow to import, and most models have no adapter

    if not (adapter / "adapter_model.safetensors").is_file():
        raise InvalidFile(f"{adapter} holds no adapter_model.safetensors")
    try:
        both = PeftModel.from_pretrained(network, str(adapter))
        # Merging into bfloat16 would round a small change away.
        return both.get_base_model() if network.dtype == torch.bfloat16 else both.merge_and_unload()
    except (OSError, ValueError, RuntimeError, SafetensorError) as error:
        raise InvalidFile(f"the adapter in {adapter} is damaged: {cause_of(error)}") from error


def fuse_activations(network: Any) -> None:
    """GPT-2 spells its GELU out in eight operations; torch has the same function as one."""
    for module in list(network.modules()):
        for name, child in module.named_children():
            if isinstance(child, NewGELUActivation):
                setattr(module, name, torch.nn.GELU("tanh"))


def pinned(card: Card) -> Card:
    """The card with the revision that was loaded, so that a change on the hub cannot alter the model."""
    if card.revision or Path(card.base).exists():
        return card
    cached = try_to_load_from_cache(card.base, "config.json")
    return card.model_copy(update={"revision": Path(cached).parent.name}) if isinstance(cached, str) else card


def start_token(network: Any, tokenizer: Any) -> int:
    """What the model reads before a text that has no prompt."""
    return tokenizer.bos_token_id if tokenizer.bos_token_id is not None else end_tokens(network, tokenizer)[0]


def weights_digest(network: Any) -> str:
    """Names what is cached for a network. Reading every weight would take seconds, so it reads a spread."""
    digest = hashlib.sha256()
    for weights in network.parameters():
        flat = weights.detach().flatten()
        digest.update(flat[:: len(flat) // 4099 + 1].float().cpu().contiguous().numpy())
    return digest.hexdigest()[:16]
