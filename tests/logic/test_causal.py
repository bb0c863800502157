from pathlib import Path

import pytest
import torch
from foreword.constraints import check, exclude
from foreword.lm.architectures import ARCHITECTURES
from foreword.logic import CausalLikelihood, TextConstraint, pseudo_semantic_loss
from transformers import AutoConfig, AutoModelForCausalLM, AutoTokenizer

SIZES = {"vocab_size": 40, "hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 4}


def one_by_one(network, prompts):
    def score(prompt, sequence):
        logits = network(torch.tensor([[*prompt, *sequence]])).logits[0, len(prompt) - 1 : -1]
        return logits.log_softmax(-1)[range(len(sequence)), sequence].sum()

    def log_likelihood(sequences):
        rows = zip(prompts, sequences.tolist(), strict=True)
        return torch.stack([torch.stack([score(prompt, its) for its in row]) for prompt, row in rows])

    return log_likelihood


@pytest.mark.parametrize("kind", [*ARCHITECTURES, "mistral"])
def test_shared_prefixes_give_the_same_values_and_gradients(kind):
    torch.manual_seed(0)
    more = {} if kind.startswith("gpt") else {"num_key_value_heads": 2, "intermediate_size": 48}
    config = AutoConfig.for_model(kind, **SIZES | more, initializer_range=0.2, eos_token_id=2, bos_token_id=1)
    network, prompts = AutoModelForCausalLM.from_config(config).eval(), [[1], [5, 6, 7]]
    for length in (1, 4):
        sequences, weights, found = torch.randint(3, (2, 9, length)), torch.randn(2, 9), []
        for model in (CausalLikelihood, one_by_one):
            scores = model(network, prompts)(sequences)
            found.append([scores, *torch.autograd.grad((scores * weights).sum(), list(network.parameters()))])
        torch.testing.assert_close(*found, atol=1e-3, rtol=1e-3)


def test_the_loss_on_gpt2_equals_enumeration():
    network = AutoModelForCausalLM.from_pretrained("openai-community/gpt2").requires_grad_(False)
    tokenizer, prompt, rule = (
        AutoTokenizer.from_pretrained("openai-community/gpt2"),
        "It is",
        exclude("so cold"),
    )
    options = [[" very", " so"], [" warm", " cold"], [" today", "er"]]
    candidates = torch.tensor([[[tokenizer.encode(piece)[0] for piece in row] for row in options]])
    sample, prompts = candidates[..., 0], [tokenizer.encode(prompt)]
    constraint = TextConstraint(rule, network, tokenizer).after([prompt])
    loss = pseudo_semantic_loss(CausalLikelihood(network, prompts), sample, constraint, candidates)

    neighbours = sample.repeat(6, 1)
    neighbours[[1, 3, 5], [0, 1, 2]] = candidates[0, :, 1]
    local = one_by_one(network, prompts)(neighbours[None]).view(3, 2).softmax(-1)
    choices = torch.cartesian_prod(*[torch.arange(2)] * 3).tolist()
    good = [c for c in choices if check("".join(map(list.__getitem__, options, c)), rule, prompt).satisfied]
    expected = -sum(local[range(3), choice].prod() for choice in good).log()
    assert len(good) == 7 and loss.item() == pytest.approx(expected.item(), rel=1e-3) and loss > 0.01


def test_the_example_in_the_docs_runs():
    page = (Path(__file__).parents[2] / "docs/guides/detoxify.md").read_text(encoding="utf-8")
    exec(page.split("```python")[1].split("```")[0], names := {})
    assert names["loss"] > 0.1 and names["network"].lm_head.weight.grad.any()
