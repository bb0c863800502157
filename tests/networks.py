"""Small networks with random weights."""

import torch
from transformers import AutoConfig, AutoModelForCausalLM

SIZES = {"vocab_size": 384, "hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 4}


def random_network(kind, **more):
    torch.manual_seed(0)
    if kind in ("llama", "qwen2", "qwen3", "mistral"):
        more |= {"num_key_value_heads": 2, "intermediate_size": 48}
    config = AutoConfig.for_model(kind, **SIZES | more, initializer_range=0.2, eos_token_id=2, bos_token_id=1)
    return AutoModelForCausalLM.from_config(config).eval().requires_grad_(False)


def logits_after(network, tokens):
    return network(torch.tensor([tokens], device=network.device)).logits[0, -1].cpu().numpy()


def log_probability(network, prompt, tokens):
    with torch.no_grad():
        logits = network(torch.tensor([prompt + tokens])).logits[0, len(prompt) - 1 : -1]
    return logits.log_softmax(-1)[range(len(tokens)), tokens].sum().item()
