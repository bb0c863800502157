"""Adapts a language model to a corpus with LoRA."""

import json
import random
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch
from accelerate import Accelerator
from peft import LoraConfig, PeftModel, get_peft_model
from transformers import get_linear_schedule_with_warmup
from transformers.pytorch_utils import Conv1D

from ..decoding import store
from ..decoding.pretrained import choose_device, end_tokens, load_pretrained, pinned, start_token
from ..errors import InvalidRequest
from .corpus import describe, read_corpus
from .record import Progress, record, silent

MAX_LENGTH = 256  # tokens; a longer line is trained in pieces
_IGNORED = -100


def finetune(
    model: str,
    name: str,
    data: Path,
    *,
    steps: int = 800,
    batch_size: int = 16,
    rank: int = 8,
    learning_rate: float = 8e-4,
    tidy: bool = False,
    seed: int = 0,
    device: str | None = None,
    progress: Progress = silent,
) -> store.StoredModel:
    """Stores the result as `name`. It keeps the HMM of `model` until `distill` makes it its own."""
    store.check_name_is_free(name)
    parent, texts, where = store.find(model), read_corpus(data, tidy), choose_device(device)
    network, tokenizer = load_pretrained(store.StoredModel(model, parent.card), where)
    examples = _examples(texts, network, tokenizer)
    torch.manual_seed(seed)
    adapted = _with_adapter(network, parent, rank)

    # The network stays in eval mode: dropout only slows a run this short.
    optimizer = torch.optim.AdamW([p for p in adapted.parameters() if p.requires_grad], lr=learning_rate)
    schedule = get_linear_schedule_with_warmup(optimizer, steps // 20, steps)
    accelerator = Accelerator(device_placement=False)
    losses: list[float] = []
    for step, batch in zip(range(steps), _batches(examples, batch_size, random.Random(seed)), strict=False):
        loss = _loss(adapted, batch.to(where))
        if not loss.isfinite():
            raise InvalidRequest(f"training diverged at step {step + 1}; try a lower one", "learning_rate")
        accelerator.backward(loss)
        accelerator.clip_grad_norm_(adapted.parameters(), 1.0)
        optimizer.step()
        schedule.step()
        optimizer.zero_grad()
        losses = [*losses[-49:], loss.item()]
        progress("fine-tuning", step + 1, steps, f"loss {sum(losses) / len(losses):.3f}")

    flags = {"model": model, "name": name, "data": data, "tidy": tidy, "steps": steps}
    flags |= {"batch_size": batch_size, "rank": rank, "learning_rate": learning_rate, "seed": seed}
    made = record("finetune", flags, describe(data, texts), where, {"final_loss": sum(losses) / len(losses)})
    card = pinned(parent.card).model_copy(
        update={"starts_with_bos": True, "made_by": [*parent.card.made_by, made]}
    )
    with store.new_model(name, card) as folder:
        _save_adapter(adapted, folder / store.ADAPTER)
        if hmm := parent.part(store.HMM):
            shutil.copyfile(hmm, folder / store.HMM)
    return store.find_installed(name)


def _with_adapter(network: Any, parent: store.StoredModel, rank: int) -> Any:
    if adapter := parent.part(store.ADAPTER):
        return PeftModel.from_pretrained(network, str(adapter), is_trainable=True).eval()
    transposed = any(isinstance(module, Conv1D) for module in network.modules())
    config = LoraConfig(r=rank, lora_alpha=2 * rank, target_modules="all-linear", fan_in_fan_out=transposed)
    return get_peft_model(network, config).eval()


def _examples(texts: list[str], network: Any, tokenizer: Any) -> list[list[int]]:
    start, end = start_token(network, tokenizer), end_tokens(network, tokenizer)[0]
    length = min(MAX_LENGTH, getattr(network.config, "max_position_embeddings", MAX_LENGTH))
    rows = ([start, *ids, end] for ids in tokenizer(texts, add_special_tokens=False, verbose=False).input_ids)
    return [row[at : at + length + 1] for row in rows for at in range(0, len(row) - 1, length)]


def _batches(examples: list[list[int]], size: int, rng: random.Random) -> Iterator[torch.Tensor]:
    """Endless batches [rows, length]. Rows of like length go together, so little is padding."""
    while True:
        ordered = sorted(examples, key=lambda row: (len(row), rng.random()))
        batches = [ordered[at : at + size] for at in range(0, len(ordered), size)]
        rng.shuffle(batches)
        for rows in batches:
            yield torch.tensor([row + [_IGNORED] * (len(rows[-1]) - len(row)) for row in rows])


def _loss(network: Any, batch: torch.Tensor) -> torch.Tensor:
    # Padding is on the right, where causal attention never looks, so no mask is needed.
    logits = network(input_ids=batch[:, :-1].clamp(min=0), use_cache=False).logits
    return torch.nn.functional.cross_entropy(logits.flatten(0, 1), batch[:, 1:].flatten())


def _save_adapter(adapted: Any, folder: Path) -> None:
    adapted.half().save_pretrained(str(folder), save_embedding_layers=False)
    (folder / "README.md").unlink(missing_ok=True)  # an empty template
    config = json.loads((folder / "adapter_config.json").read_text())
    config["target_modules"].sort()  # peft writes a set, in an order that changes between runs
    (folder / "adapter_config.json").write_text(json.dumps(config, indent=2) + "\n")
