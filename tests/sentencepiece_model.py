"""A tiny Llama: SentencePiece with byte fallback, two end tokens, a padded vocabulary and a chat template."""

import itertools

import sentencepiece
import torch
from transformers import LlamaConfig, LlamaForCausalLM, LlamaTokenizer

SENTENCES = [
    f"{who} {does} {what}."
    for who, does, what in itertools.product(
        ["The dog", "A child", "My sister", "The old sailor"],
        ["catches", "throws", "paints", "finds"],
        ["a red ball", "the boat", "some snow", "a map"],
    )
]
TEMPLATE = "{% for m in messages %}<s>{{ m.role }}: {{ m.content }}<|end|>{% endfor %}<s>assistant:"


def write_model(folder):
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(SENTENCES),
        model_prefix=str(folder / "tokenizer"),
        model_type="bpe",
        vocab_size=350,
        byte_fallback=True,
        normalization_rule_name="identity",
        minloglevel=2,
    )
    tokenizer = LlamaTokenizer.from_pretrained(folder)
    tokenizer.add_tokens(["<|end|>"], special_tokens=True)
    tokenizer.chat_template = TEMPLATE
    tokenizer.save_pretrained(folder)
    torch.manual_seed(0)
    config = LlamaConfig(
        vocab_size=384,
        hidden_size=32,
        intermediate_size=64,
        num_hidden_layers=2,
        num_attention_heads=2,
        max_position_embeddings=96,
        initializer_range=0.2,
        eos_token_id=[tokenizer.eos_token_id, tokenizer.convert_tokens_to_ids("<|end|>")],
    )
    network = LlamaForCausalLM(config)
    network.lm_head.weight.data *= 4  # LoRA leaves it frozen, and small weights could never be confident
    network.save_pretrained(folder)
    return folder
