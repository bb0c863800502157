"""Fine-tunes a language model: on a domain's text, or to write a sentence from its keywords."""

import json
import math
import random
from dataclasses import asdict, dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any

import torch
from peft import LoraConfig, PeftModel, get_peft_model
from transformers import get_linear_schedule_with_warmup
from transformers.pytorch_utils import Conv1D

from ..decoding import store
from ..decoding.pretrained import fuse_activations, load_pretrained, pinned, weights_digest
from ..decoding.template import DEFAULT_TEMPLATE, check_template, fill
from ..errors import InvalidRequest
from .checkpoint import Checkpoint
from .cluster import Cluster
from .corpus import describe, read_corpus, read_keyworded
from .examples import Row, batches, rows_of, summed_loss
from .record import Progress, record, silent

STEPS, RANK = 800, 8


@dataclass(frozen=True)
class Tuning:
    """The flags of `foreword finetune`."""

    model: str
    name: str
    data: Path
    tidy: bool = False
    keywords: bool = False
    template: str | None = None
    reranker: str | None = None
    steps: int | None = None
    epochs: float | None = None
    batch_size: int = 16
    full: bool = False
    rank: int | None = None
    learning_rate: float | None = None
    seed: int = 0


def finetune(flags: Tuning, cluster: Cluster, progress: Progress = silent) -> None:
    """Stores the result as `flags.name`. It keeps its parent's HMM until `distill` makes it its own."""
    store.check_name_is_free(flags.name)
    flags, parent = _settled(flags), store.find(flags.model)
    if flags.template:
        keywords, texts = read_keyworded(flags.data, flags.tidy)
        prefaces = [fill(flags.template, words) for words in keywords]
    else:
        texts = read_corpus(flags.data, flags.tidy)
        prefaces = [""] * len(texts)
    network, tokenizer = load_pretrained(parent, cluster.device, adapted=flags.full)
    rows = rows_of(texts, prefaces, network, tokenizer)
    data = describe(flags.data, [preface + text for preface, text in zip(prefaces, texts, strict=True)])
    checkpoint = Checkpoint(flags.name, [asdict(flags), data, weights_digest(network), parent.card.made_by])
    torch.manual_seed(flags.seed)
    fuse_activations(network)
    network = network.requires_grad_() if flags.full else _with_adapter(network, parent, flags.rank or RANK)
    loss = _train(network, rows, flags, checkpoint, cluster, progress)
    if not cluster.leads:
        return

    made = record("finetune", asdict(flags), data, cluster.device, {"final_loss": loss})
    changes = {"starts_with_bos": True, "template": flags.template, "made_by": [*parent.card.made_by, made]}
    changes["reranker"] = flags.reranker
    changes["defaults"] = _defaults(parent.card, flags.keywords)
    with store.new_model(flags.name, pinned(parent.card).model_copy(update=changes)) as folder:
        if flags.full:
            network.save_pretrained(folder / store.NETWORK)
            tokenizer.save_pretrained(folder / store.NETWORK)
        else:
            _save_adapter(network, folder / store.ADAPTER)
            store.copy_parts(parent, folder, store.NETWORK)
        store.copy_parts(parent, folder, store.HMM)
    checkpoint.remove()


def _settled(flags: Tuning) -> Tuning:
    if flags.steps and flags.epochs:
        raise InvalidRequest("give either this or steps", "epochs")
    if flags.template is not None and not flags.keywords:
        raise InvalidRequest("applies only with --keywords", "template")
    if flags.full and flags.rank:
        raise InvalidRequest("--full trains no adapter", "rank")
    if flags.reranker is not None:
        store.find(flags.reranker, "reranker")
    template = DEFAULT_TEMPLATE if flags.template is None else check_template(flags.template)
    return replace(
        flags,
        template=template if flags.keywords else None,
        rank=None if flags.full else flags.rank or RANK,
        steps=None if flags.epochs else flags.steps or STEPS,
        learning_rate=flags.learning_rate or (2e-5 if flags.full else 8e-4),
    )


def _defaults(parent: store.Card, supervised: bool) -> dict[str, Any]:
    """A model that has read the keywords wants them already, and Bayes' rule would count them twice."""
    if supervised == bool(parent.template):
        return parent.defaults
    return {"decoding": "beam", "combine": "geometric" if supervised else "bayes"}


def _with_adapter(network: Any, parent: store.StoredModel, rank: int) -> Any:
    if adapter := parent.part(store.ADAPTER):
        return PeftModel.from_pretrained(network, str(adapter), is_trainable=True).eval()
    transposed = any(isinstance(module, Conv1D) for module in network.modules())
    config = LoraConfig(r=rank, lora_alpha=2 * rank, target_modules="all-linear", fan_in_fan_out=transposed)
    return get_peft_model(network, config).eval()


def _train(
    network: Any, rows: list[Row], flags: Tuning, checkpoint: Checkpoint, cluster: Cluster, progress: Progress
) -> float:
    """The mean loss of the last steps. The network stays in eval mode: dropout only slows so short a run."""
    steps = flags.steps or math.ceil((flags.epochs or 1) * math.ceil(len(rows) / flags.batch_size))
    weights = [weight for weight in network.parameters() if weight.requires_grad]
    optimizer = torch.optim.AdamW(weights, lr=flags.learning_rate or 0, fused=True)
    schedule = get_linear_schedule_with_warmup(optimizer, steps // 20, steps)
    losses: list[float] = []
    if saved := cluster.agree(checkpoint.load() if cluster.leads else {}):
        for weight, values in zip(weights, saved["weights"], strict=True):
            weight.data.copy_(values)
        optimizer.load_state_dict(saved["optimizer"])
        schedule.load_state_dict(saved["schedule"])
        losses = saved["losses"]
    for batch in islice(batches(rows, flags.batch_size, random.Random(flags.seed)), len(losses), steps):
        mine, loss = batch[cluster.rank :: cluster.size], torch.zeros(())
        if mine:
            loss = summed_loss(network, mine) / sum(len(row.tokens) - row.given for row in batch)
            loss.backward()
        for weight in weights:
            weight.grad = torch.zeros_like(weight) if weight.grad is None else weight.grad
        cluster.add_up(loss := loss.detach(), *(weight.grad for weight in weights))
        if not loss.isfinite():
            raise InvalidRequest(
                f"training diverged at step {len(losses) + 1}; try a lower one", "learning_rate"
            )
        torch.nn.utils.clip_grad_norm_(weights, 1.0)
        optimizer.step()
        schedule.step()
        optimizer.zero_grad()
        losses.append(loss.item())
        progress("fine-tuning", len(losses), steps, f"loss {_recent(losses):.3f}")
        if cluster.leads and checkpoint.due:
            state = {"optimizer": optimizer.state_dict(), "schedule": schedule.state_dict()}
            checkpoint.save(state | {"weights": [weight.data for weight in weights], "losses": losses})
    return _recent(losses)


def _recent(losses: list[float]) -> float:
    return sum(losses[-50:]) / len(losses[-50:])


def _save_adapter(adapted: Any, folder: Path) -> None:
    adapted.half().save_pretrained(str(folder), save_embedding_layers=False)
    (folder / "README.md").unlink(missing_ok=True)  # an empty template
    config = json.loads((folder / "adapter_config.json").read_text())
    config["target_modules"].sort()  # peft writes a set, in an order that changes between runs
    (folder / "adapter_config.json").write_text(json.dumps(config, indent=2) + "\n")
