"""Makes a stored model's network trainable, by an adapter or in full, and stores what training made of it."""

import json
from pathlib import Path

from peft import LoraConfig, PeftModel, get_peft_model
from transformers import PreTrainedModel, PreTrainedTokenizerBase
from transformers.pytorch_utils import Conv1D

from ..lm.pretrained import fuse_activations
from ..store import store

Trainable = PreTrainedModel | PeftModel


def trainable(network: PreTrainedModel, parent: store.StoredModel, rank: int | None) -> Trainable:
    """It stays in eval mode: dropout only slows so short a run."""
    fuse_activations(network)
    if rank is None:
        return network.requires_grad_()
    if adapter := parent.part(store.ADAPTER):
        return PeftModel.from_pretrained(network, str(adapter), is_trainable=True).eval()
    transposed = any(isinstance(module, Conv1D) for module in network.modules())
    config = LoraConfig(r=rank, lora_alpha=2 * rank, target_modules="all-linear", fan_in_fan_out=transposed)
    adapted = get_peft_model(network, config)
    assert isinstance(adapted, PeftModel)
    return adapted.eval()


def save_trained(
    network: Trainable, tokenizer: PreTrainedTokenizerBase, parent: store.StoredModel, folder: Path
) -> None:
    """With the parent's HMM, if it has one."""
    if isinstance(network, PeftModel):
        _save_adapter(network, folder / store.ADAPTER)
        store.copy_parts(parent, folder, store.NETWORK)
    else:
        network.save_pretrained(folder / store.NETWORK)
        tokenizer.save_pretrained(folder / store.NETWORK)
    store.copy_parts(parent, folder, store.HMM)


def _save_adapter(adapted: PeftModel, folder: Path) -> None:
    adapted.half().save_pretrained(str(folder), save_embedding_layers=False)
    (folder / "README.md").unlink(missing_ok=True)  # an empty template
    config = json.loads((folder / "adapter_config.json").read_text())
    config["target_modules"].sort()  # peft writes a set, in an order that changes between runs
    (folder / "adapter_config.json").write_text(json.dumps(config, indent=2) + "\n")
