"""Writes GGUF files: a Llama that is converted from its Hugging Face folder, and a random Mamba."""

import json
from pathlib import Path

import gguf
import numpy as np
from safetensors.torch import load_file
from transformers import AutoConfig, AutoTokenizer

Kind = gguf.TokenType


def write_tokenizer(writer, folder, size):
    tokenizer = AutoTokenizer.from_pretrained(folder)
    model = json.loads(tokenizer.backend_tokenizer.to_str())["model"]
    pieces = tokenizer.convert_ids_to_tokens(range(len(tokenizer)))
    kinds = [Kind.BYTE if piece.startswith("<0x") else Kind.NORMAL for piece in pieces]
    for token, added in tokenizer.added_tokens_decoder.items():
        kinds[token] = Kind.CONTROL if added.special else Kind.USER_DEFINED
    writer.add_token_list(pieces + [f"[PAD{token}]" for token in range(len(pieces), size)])
    writer.add_token_types(kinds + [Kind.UNUSED] * (size - len(pieces)))
    if model["byte_fallback"]:
        writer.add_tokenizer_model("llama")
        writer.add_token_scores([-float(token) for token in range(size)])
    else:
        writer.add_tokenizer_model("gpt2")
        writer.add_tokenizer_pre("smollm")
        writer.add_token_merges([" ".join(pair) for pair in model["merges"]])
    writer.add_add_bos_token(bool(model["byte_fallback"]))
    writer.add_bos_token_id(tokenizer.bos_token_id)
    writer.add_eos_token_id(tokenizer.eos_token_id)
    writer.add_chat_template(tokenizer.chat_template)


def finish(writer):
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def convert(folder, path, kind="F32", architecture="llama", change=lambda writer: None):
    """Its matrices are quantised to `kind`."""
    config, writer = AutoConfig.from_pretrained(folder), gguf.GGUFWriter(path, architecture)
    heads = {"q_proj": config.num_attention_heads, "k_proj": config.num_key_value_heads}
    writer.add_context_length(config.max_position_embeddings)
    writer.add_embedding_length(config.hidden_size)
    writer.add_feed_forward_length(config.intermediate_size)
    writer.add_block_count(config.num_hidden_layers)
    writer.add_head_count(heads["q_proj"])
    writer.add_head_count_kv(heads["k_proj"])
    writer.add_layer_norm_rms_eps(config.rms_norm_eps)
    writer.add_rope_freq_base(config.rope_parameters["rope_theta"])
    write_tokenizer(writer, folder, config.vocab_size)
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config.num_hidden_layers)
    for name, weights in load_file(Path(folder, "model.safetensors")).items():
        if count := heads.get(name.split(".")[-2]):  # llama.cpp rotates neighbours, not a head's two halves
            weights = weights.unflatten(0, (count, 2, -1)).transpose(1, 2).flatten(0, 2)
        stored = gguf.GGMLQuantizationType[kind if weights.ndim == 2 else "F32"]
        data = gguf.quantize(weights.float().numpy(), stored)
        writer.add_tensor(names.get_name(name, (".weight",)), data, raw_dtype=stored)
    change(writer)
    finish(writer)
    return path


def write_mamba(folder, path, size=384, width=32, state=16, rank=2, kernel=4):
    """With the tokenizer in `folder`."""
    writer, rng, inner = gguf.GGUFWriter(path, "mamba"), np.random.default_rng(0), 2 * width
    writer.add_context_length(96)
    writer.add_embedding_length(width)
    writer.add_feed_forward_length(0)
    writer.add_head_count(0)
    writer.add_block_count(1)
    writer.add_ssm_conv_kernel(kernel)
    writer.add_ssm_inner_size(inner)
    writer.add_ssm_state_size(state)
    writer.add_ssm_time_step_rank(rank)
    writer.add_layer_norm_rms_eps(1e-5)
    write_tokenizer(writer, folder, size)
    shapes = {
        "token_embd.weight": (size, width),
        "output_norm.weight": (width,),
        "blk.0.attn_norm.weight": (width,),
        "blk.0.ssm_in.weight": (2 * inner, width),
        "blk.0.ssm_conv1d.weight": (inner, kernel),
        "blk.0.ssm_conv1d.bias": (inner,),
        "blk.0.ssm_x.weight": (rank + 2 * state, inner),
        "blk.0.ssm_dt.weight": (inner, rank),
        "blk.0.ssm_dt.bias": (inner,),
        "blk.0.ssm_d": (inner,),
        "blk.0.ssm_out.weight": (width, inner),
    }
    for name, shape in shapes.items():
        writer.add_tensor(name, rng.normal(0, 0.5, shape).astype(np.float32))
    writer.add_tensor("blk.0.ssm_a", np.full((inner, state), -0.1, np.float32))
    finish(writer)
    return path
