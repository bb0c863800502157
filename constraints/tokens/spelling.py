"""Reads from a tokenizer which bytes each token adds to a text."""

import json
import re
from typing import Any

from transformers.convert_slow_tokenizer import bytes_to_unicode

from ...errors import InvalidRequest
from .vocabulary import Vocabulary

_PROBE = "Naïve cafés, 京都 🎉\n (dog's)"


def end_tokens(network: Any, tokenizer: Any) -> list[int]:
    """Every token that ends a text, the tokenizer's own first."""
    found = [tokenizer.eos_token_id]
    for config in (network.generation_config, network.config):
        ids = getattr(config, "eos_token_id", None)
        found += ids if isinstance(ids, list) else [ids]
    size = network.get_output_embeddings().weight.shape[0]
    found = [token for token in dict.fromkeys(found) if token is not None and token < size]
    if not found:
        raise InvalidRequest("the model has no end-of-text token", "model")
    return found


def vocabulary_of(network: Any, tokenizer: Any) -> Vocabulary:
    """As large as the network's output, which may be padded past the tokenizer's last token."""
    backend = getattr(tokenizer, "backend_tokenizer", None)
    decoder = json.loads(backend.decoder.__getstate__()) if backend and backend.decoder else None
    steps = (decoder.get("decoders") or [decoder]) if decoder else []
    kinds = {step["type"] for step in steps}
    if not kinds & {"ByteLevel", "Metaspace", "Replace", "ByteFallback", "Fuse"}:
        kind = "neither byte-level BPE nor SentencePiece"
        message = f"the tokenizer of {tokenizer.name_or_path} is {kind}; choose a model with one of those"
        raise InvalidRequest(message, "model")

    byte_of = {char: byte for byte, char in bytes_to_unicode().items()}
    byte_chars = set(byte_of)
    added = tokenizer.added_tokens_decoder
    special = {*tokenizer.all_special_ids, *(token for token, entry in added.items() if entry.special)}
    spellings = [b""] * network.get_output_embeddings().weight.shape[0]
    for piece, token in tokenizer.get_vocab().items():
        if token >= len(spellings):
            continue
        if "ByteFallback" in kinds and re.fullmatch(r"<0x[0-9A-Fa-f]{2}>", piece):
            spellings[token] = bytes.fromhex(piece[3:5])
        elif token in special:
            continue
        elif "ByteLevel" not in kinds:
            spellings[token] = piece.replace("▁", " ").encode()
        elif byte_chars.issuperset(piece):
            spellings[token] = bytes(map(byte_of.__getitem__, piece))
        else:
            spellings[token] = piece.encode()
    vocabulary = Vocabulary(spellings, end_tokens(network, tokenizer), tokenizer.name_or_path)

    encoded = tokenizer.encode(_PROBE, add_special_tokens=False)
    probe = [token for token in encoded if token < len(spellings) and spellings[token]]
    theirs = tokenizer.decode(probe, clean_up_tokenization_spaces=False)
    if vocabulary.spell(probe).decode(errors="replace").lstrip(" ") != theirs.lstrip(" "):
        message = f"cannot tell which bytes the tokens of {tokenizer.name_or_path} spell"
        raise InvalidRequest(f"{message}; use a GGUF file of it, or another model", "model")
    return vocabulary
