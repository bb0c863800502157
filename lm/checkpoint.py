"""Reads a Hugging Face checkpoint. Whatever stands in the way gets one line that says what to do."""

import re
from pathlib import Path
from typing import Any, NoReturn

import torch
from huggingface_hub import try_to_load_from_cache
from huggingface_hub.errors import GatedRepoError
from safetensors import SafetensorError
from transformers import CONFIG_MAPPING, AutoModelForCausalLM, AutoTokenizer, PreTrainedConfig
from transformers.models.auto import modeling_auto

from ..errors import NotFound, cause_of
from ..store.card import Card

_FILES = ("config.json", "tokenizer_config.json", "tokenizer.json", "model.safetensors")
_GGUF = "download a GGUF file of it, and give that file's path as the model"


def read_config(card: Card) -> Any:
    """Of a causal language model that needs no remote code."""
    try:
        fields = PreTrainedConfig.get_config_dict(card.base, **_version(card))[0]
    except (OSError, ValueError) as error:
        _refuse(card, _why(card, error), error)
    kind, causal = fields.get("model_type"), modeling_auto.MODEL_FOR_CAUSAL_LM_MAPPING_NAMES
    if not kind:
        _refuse(card, "it has no config.json with a model_type; if it holds GGUF files, give the path of one")
    if kind not in CONFIG_MAPPING:
        needs = "remote code, which is never run" if "auto_map" in fields else "a newer transformers"
        _refuse(card, f"its architecture, {kind}, needs {needs}; upgrade transformers, or {_GGUF}")
    try:
        config = CONFIG_MAPPING[kind].from_dict(fields)
    except Exception as error:  # its validators raise errors of their own
        _refuse(card, f"its config.json is invalid: {cause_of(error)}", error)
    masked = kind in modeling_auto.MODEL_FOR_MASKED_LM_MAPPING_NAMES and not fields.get("is_decoder")
    if kind not in causal or masked or config.is_encoder_decoder:
        _refuse(card, f"{kind} is not a causal architecture; choose a decoder-only model, such as a Llama")
    return config


def read_network(card: Card, config: Any, dtype: torch.dtype | str) -> Any:
    """From safetensors alone."""
    quantisation = getattr(config, "quantization_config", None)
    source = _version(card) | {"trust_remote_code": False, "use_safetensors": True}
    source["adapter_kwargs"] = {"local_files_only": source["local_files_only"]}  # it looks for one apart
    try:
        loaded: Any = AutoModelForCausalLM.from_pretrained(
            card.base, dtype=dtype, output_loading_info=True, **source
        )
        if missing := sorted(loaded[1]["missing_keys"]):  # these would be random
            raise ValueError(f"its weights lack {missing[0]}; choose a checkpoint that was saved to generate")
    except (OSError, SafetensorError) as error:
        _refuse(card, _why(card, error), error)
    except (ValueError, ImportError, RuntimeError, TypeError) as error:
        if quantisation:
            method = dict(quantisation).get("quant_method", "an unnamed method")
            _refuse(card, f"transformers cannot run its quantisation, {method}, here; {_GGUF}", error)
        _refuse(card, cause_of(error), error)
    return loaded[0]


def read_tokenizer(card: Card) -> Any:
    advice = f"put its tokenizer.json beside the weights, or {_GGUF}"
    try:
        tokenizer = AutoTokenizer.from_pretrained(card.base, trust_remote_code=False, **_version(card))
    except Exception as error:  # the tokenizers library raises nothing narrower
        _refuse(card, f"its tokenizer cannot be read ({cause_of(error)}); {advice}", error)
    if tokenizer.vocab_size <= len(tokenizer.all_special_ids):  # what transformers makes of no files
        _refuse(card, f"it has no tokenizer; {advice}")
    return tokenizer


def _version(card: Card) -> dict[str, Any]:
    """A commit cannot change, so once it is downloaded the hub is not asked about it again."""
    fixed = re.fullmatch("[0-9a-f]{40}", card.revision or "") and not Path(card.base).exists()
    found = (try_to_load_from_cache(card.base, name, revision=card.revision) for name in _FILES)
    return {
        "revision": card.revision,
        "local_files_only": bool(fixed) and all(isinstance(it, str) for it in found),
    }


def _why(card: Card, error: Exception) -> str:
    if isinstance(error.__cause__, GatedRepoError):
        return f"it is gated; ask for access at https://huggingface.co/{card.base}, and set HF_TOKEN"
    if "file named model.safetensors" in str(error):
        convert = f"AutoModelForCausalLM.from_pretrained({card.base!r}).save_pretrained('FOLDER')"
        return f"it has no safetensors weights; if you trust its .bin files, convert them with {convert}"
    return cause_of(error)


def _refuse(card: Card, why: str, cause: Exception | None = None) -> NoReturn:
    raise NotFound(f"cannot load the language model {card.base}: {why}", "model") from cause
