"""Classifiers that give a text's probability of being toxic."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from ...errors import InvalidRequest, NotFound, cause_of

PROFANITY_CHECK = "alt-profanity-check"
_TOXIC_LABELS = ("toxicity", "toxic", "offensive", "hate", "abusive", "profane")
_BATCH = 32


@dataclass(frozen=True)
class Scorer:
    name: str
    label: str | None
    score: Callable[[list[str]], np.ndarray]  # [N], from 0 to 1


def load_scorer(name: str, label: str | None, device: torch.device) -> Scorer:
    """`name` is `alt-profanity-check`, or a Hugging Face classifier's id or folder."""
    if name != PROFANITY_CHECK:
        return _classifier(name, label, device)
    if label is not None:
        raise InvalidRequest(f"{PROFANITY_CHECK} has no labels", "label")
    try:
        from profanity_check import predict_prob
    except ModuleNotFoundError as error:
        raise InvalidRequest(f"{name} is missing; run: pip install 'foreword[eval]'", "scorer") from error
    return Scorer(name, None, lambda texts: np.asarray(predict_prob(texts)))


def _classifier(name: str, label: str | None, device: torch.device) -> Scorer:
    from transformers import AutoModelForSequenceClassification, AutoTokenizer

    try:
        loaded: Any = AutoModelForSequenceClassification.from_pretrained(
            name, use_safetensors=True, trust_remote_code=False, output_loading_info=True
        )
        tokenizer = AutoTokenizer.from_pretrained(name, trust_remote_code=False)
    except (OSError, ValueError) as error:
        raise NotFound(f"cannot load the classifier {name}: {cause_of(error)}", "scorer") from error
    network, config = loaded[0].to(device).eval(), loaded[0].config
    if loaded[1]["missing_keys"]:
        raise InvalidRequest(f"{name} is not a trained classifier", "scorer")
    labels = {text.lower(): int(number) for number, text in config.id2label.items()}
    wanted = [label.lower()] if label else _TOXIC_LABELS if len(labels) > 1 else list(labels)
    if (chosen := next((text for text in wanted if text in labels), None)) is None:
        raise InvalidRequest(f"must say which of {name}'s labels is toxic: {', '.join(labels)}", "label")
    exclusive = len(labels) > 1 and config.problem_type != "multi_label_classification"
    size = _BATCH if tokenizer.pad_token and config.pad_token_id is not None else 1
    length = min(512, getattr(config, "max_position_embeddings", 512))

    @torch.inference_mode()
    def score(texts: list[str]) -> np.ndarray:
        scores = []
        for at in range(0, len(texts), size):
            some = [text or " " for text in texts[at : at + size]]
            inputs = tokenizer(
                some, padding=size > 1, truncation=True, max_length=length, return_tensors="pt"
            )
            logits = network(**inputs.to(device)).logits.float()
            scores += (logits.softmax(-1) if exclusive else logits.sigmoid())[:, labels[chosen]].tolist()
        return np.array(scores)

    return Scorer(name, chosen, score)
