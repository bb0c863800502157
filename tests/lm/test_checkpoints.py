"""Checkpoints as their makers publish them: their precision, their defaults and their faults."""

import json
import shutil
from pathlib import Path
from types import SimpleNamespace

import huggingface_hub
import numpy as np
import psutil
import pytest
import servers
import tiny
import torch
from foreword.decoding import ConstraintLogitsProcessor, Generator
from foreword.decoding.model_defaults import model_defaults
from foreword.decoding.request import read_request, settle
from foreword.errors import ForewordError, InternalError, TooComplex
from foreword.lm import memory, packing
from foreword.lm.language_model import HuggingFaceModel
from foreword.lm.pretrained import load_as_stored, load_pretrained
from foreword.store import store
from huggingface_hub import get_session
from huggingface_hub.utils import _http
from safetensors.torch import load_file, save_file
from torch.utils._python_dispatch import TorchDispatchMode
from transformers import AutoConfig, AutoModelForCausalLM

httpx = getattr(huggingface_hub.utils, "httpx", None) or _http.httpx  # the one that this version uses
CPU, TOKENS = torch.device("cpu"), list(range(5, 25))


@pytest.fixture
def folder(tiny_folder, tmp_path):
    return Path(shutil.copytree(tiny_folder, tmp_path / "model"))


def edit(path, **fields):
    path.write_text(json.dumps(json.loads(path.read_text()) | fields))


def saved(folder, kind, dtype, **more):
    """A random network whose layers are large enough to be packed."""
    torch.manual_seed(0)
    sizes = {"vocab_size": 384, "hidden_size": 256, "intermediate_size": 256, "num_hidden_layers": 2}
    heads = {"num_attention_heads": 4, "num_key_value_heads": 4}
    config = AutoConfig.for_model(kind, **sizes | heads | more, eos_token_id=2, bos_token_id=1)
    AutoModelForCausalLM.from_config(config, dtype=dtype).save_pretrained(folder)
    return store.find(str(folder))


def reference(stored):
    return load_pretrained(stored, CPU)[0](torch.tensor([TOKENS])).logits[0, -1].numpy()


class LargestFloat32(TorchDispatchMode):
    size = 0

    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        result = operator(*args, **kwargs or {})
        if isinstance(result, torch.Tensor) and result.dtype == torch.float32 and not result.is_meta:
            self.size = max(self.size, result.numel())
        return result


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
@pytest.mark.parametrize("tied", [True, False])
def test_half_width_weights_are_packed_with_no_float32_copy_and_give_the_same_logits(folder, dtype, tied):
    if packing._packed_kind() is not packing.PackedLinear:
        pytest.skip("not on this machine")
    stored = saved(folder, "llama", dtype, tie_word_embeddings=tied, attention_bias=True)
    network, tokenizer = load_as_stored(stored, CPU)
    assert {weights.dtype for weights in network.parameters()} == {dtype}
    with LargestFloat32() as largest:
        lm = HuggingFaceModel(network, tokenizer)
    assert largest.size < 256 * 256
    np.testing.assert_allclose(lm.begin(TOKENS).logits[0], reference(stored), atol=1e-4)


def test_another_architecture_stays_bfloat16_unless_full_precision_is_asked_for(folder, monkeypatch):
    stored = saved(folder, "mistral", torch.bfloat16)
    lm = HuggingFaceModel.load(stored, CPU)
    assert {weights.dtype for weights in lm.network.parameters()} == {torch.bfloat16}
    assert lm.network.model.rotary_emb.inv_freq.dtype == torch.float32
    (stepwise := lm.begin(TOKENS[:-1])).advance([0], TOKENS[-1:])
    for group in (lm.begin(TOKENS), stepwise):
        np.testing.assert_allclose(group.logits[0], reference(stored), atol=0.03)
    monkeypatch.setenv("FOREWORD_PRECISION", "full")
    assert HuggingFaceModel.load(stored, CPU).network.dtype == torch.float32


@pytest.mark.parametrize(
    ("dtype", "kept"), [(torch.bfloat16, torch.bfloat16), (torch.float32, torch.float16)]
)
def test_halving_for_a_gpu_keeps_bfloat16_and_the_rotary_frequencies(folder, dtype, kept):
    network = load_as_stored(saved(folder, "llama", dtype), CPU)[0]
    packing.halve(network)
    assert {weights.dtype for weights in network.model.parameters()} == {kept}
    assert network.model.rotary_emb.inv_freq.equal(1 / 10_000 ** (torch.arange(0, 64, 2) / 64))
    assert network(torch.tensor([TOKENS])).logits.dtype == network.lm_head.weight.dtype == dtype


@pytest.mark.parametrize("kind", ["llama", "mistral"])
def test_a_small_adapter_is_not_rounded_away_by_bfloat16(folder, tmp_path, kind):
    from peft import LoraConfig, get_peft_model

    bare = saved(folder, kind, torch.bfloat16)
    lora = LoraConfig(r=2, target_modules=["v_proj", "down_proj"], init_lora_weights=False, lora_alpha=0.1)
    get_peft_model(load_pretrained(bare, CPU)[0], lora).save_pretrained(tmp_path / store.ADAPTER)
    adapted = store.StoredModel("adapted", bare.card, tmp_path)
    lm = HuggingFaceModel.load(adapted, CPU)
    if kind == "llama":
        error = lm.begin(TOKENS).logits[0] - reference(adapted)
        assert np.abs(error).max() < 0.05 * np.abs(reference(adapted) - reference(bare)).max()
    else:
        assert lm.network.model.layers[0].mlp.down_proj.lora_B["default"].weight.dtype == torch.float32
        np.testing.assert_allclose(lm.begin(TOKENS).logits[0], reference(adapted), atol=0.03)


def test_a_request_falls_back_on_the_generation_config(folder):
    makers = {"temperature": 0.3, "top_p": 0.9, "top_k": 7, "repetition_penalty": 1.5}
    fields, plain = {"seed": 0, "min_tokens": 12, "max_tokens": 12}, Generator.load(folder)
    edit(folder / "generation_config.json", do_sample=True, **makers)
    published = Generator.load(folder)
    for chat in (False, True):
        texts = [
            generator.generate("A", chat=chat, **fields | more).choices[0].text
            for generator, more in [(published, {}), (plain, makers), (plain, {})]
        ]
        assert texts[0] == texts[1] != texts[2]


@pytest.mark.parametrize(
    ("own", "published", "asked", "expected"),
    [
        ({}, {"temperature": 0.6}, {}, {"temperature": 0.6, "top_k": 50}),
        ({}, {"temperature": 0.6}, {"temperature": 2}, {"temperature": 2}),
        ({"temperature": 0.9}, {"temperature": 0.6, "top_p": 0.8}, {}, {"temperature": 0.9, "top_p": 0.8}),
        ({"sample": {"top_k": 5}}, {"top_k": 20, "top_p": 0.8}, {}, {"top_k": 5, "top_p": 0.8}),
        ({}, {"top_k": -1, "top_p": 0.0, "temperature": 0.6}, {}, {"top_k": 0, "top_p": 1}),
        ({}, {"do_sample": False}, {}, {"decoding": "greedy"}),
        ({}, {"temperature": 0.0}, {}, {"decoding": "greedy"}),
        ({}, {"do_sample": False}, {"n": 2}, {"decoding": "sample"}),
        ({}, {"do_sample": False}, {"seed": 2}, {"decoding": "sample"}),
        ({}, {"num_beams": 3}, {}, {"decoding": "beam", "beams": 3}),
        ({"decoding": "smc"}, {"num_beams": 3}, {}, {"decoding": "smc"}),
    ],
)
def test_the_request_comes_first_and_then_the_card(own, published, asked, expected):
    request = settle(read_request(asked), model_defaults(own, published))
    assert {name: getattr(request, name) for name in expected} == expected


def test_a_shipped_models_defaults_are_its_cards(gpt2):
    assert gpt2.defaults == store.find("gpt2").card.defaults


def test_the_cache_is_sized_from_the_model_and_the_memory(folder, tmp_path, monkeypatch):
    monkeypatch.setattr(memory, "_CONTAINER_LIMITS", [limit := tmp_path / "memory.max"])
    free = psutil.virtual_memory()._replace(available=600 << 20)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: free)
    for heads in (4, 1):
        stored = saved(folder, "llama", torch.bfloat16, num_key_value_heads=heads)
        lm = HuggingFaceModel.load(stored, CPU)
        (group := lm.begin(TOKENS)).logits  # noqa: B018
        token_bytes = sum(layer[:, 0].nbytes for layer in group.slots.cache.layers.values())
        assert lm.cache_tokens == (200 << 20) // token_bytes  # half of it, with room to grow by half
    limit.write_text("max\n")
    assert memory.free_bytes(CPU) == 600 << 20
    limit.write_text(f"{psutil.Process().memory_info().rss + (100 << 20)}\n")
    assert memory.free_bytes(CPU) == pytest.approx(100 << 20, rel=0.1)


def test_layers_of_different_sizes_are_added_up():
    config = AutoConfig.for_model("gemma4_text")  # every sixth layer has heads of 512, and the others of 256
    network = SimpleNamespace(config=config, dtype=torch.bfloat16)
    sizes = 25 * 256 + 5 * 512 if getattr(config, "is_heterogeneous", False) else 30 * 256
    assert memory.token_bytes(network) == 2 * config.num_key_value_heads * sizes * 2


def test_requests_that_pass_the_cache_are_refused_or_take_turns(tiny_folder, monkeypatch):
    monkeypatch.setenv("FOREWORD_CACHE_TOKENS", "100")
    generator, rows = Generator.load(tiny_folder), []
    with pytest.raises(TooComplex, match=r"limit of 100 tokens.*FOREWORD_CACHE_TOKENS"):
        generator.generate("A", beams=8, max_tokens=20)
    generator._model.lm.network.register_forward_hook(lambda _, __, out: rows.append(out.logits.shape[1]))
    generator.generate_batch([{"prompt": "A", "max_tokens": 40, "min_tokens": 40}] * 3)
    assert max(rows) == 2


@pytest.mark.parametrize("bad", [np.nan, np.inf, None])
@pytest.mark.parametrize("decoding", ["greedy", "sample", "beam", "smc"])
def test_logits_that_are_not_finite_are_an_error(bad, decoding):
    def logits_of(tokens):
        logits = np.zeros(len(tiny.ASCII) + 1)
        if len(tokens) > 2:
            logits[3 if bad else slice(None)] = bad or -np.inf
        return logits

    with pytest.raises(InternalError, match="logits are not finite"):
        tiny.generator(logits_of=logits_of).generate("a", {"include": ["b"]}, decoding=decoding, min_tokens=4)


def test_the_service_and_the_processor_refuse_them_too():
    generator = tiny.generator(logits_of=lambda _: np.full(len(tiny.ASCII) + 1, np.nan))
    with servers.app_around(generator) as client:
        for body in ({}, {"stream": True}, {"constraints": {"choice": ["a", "b"]}}):
            reply = client.post("/generate", json=body)
            assert reply.status_code == 500 and "not finite" in reply.json()["error"]["message"]
    processor = ConstraintLogitsProcessor(generator, {"include": ["a"]}, 4)
    with pytest.raises(InternalError, match="not finite"):
        processor(torch.tensor([[1]]), torch.full((1, len(tiny.ASCII) + 1), torch.nan))


def config(**fields):
    return lambda folder: edit(folder / "config.json", **fields)


def weights(change):
    return lambda folder: save_file(change(load_file(path := folder / "model.safetensors")), path)


def only_bin(folder):
    torch.save(load_file(folder / "model.safetensors"), folder / "pytorch_model.bin")
    (folder / "model.safetensors").unlink()


def no_tokenizer(folder):
    for path in folder.glob("tokenizer*"):
        path.unlink()


def word_pieces(folder):
    no_tokenizer(folder)
    (folder / "vocab.txt").write_text("[PAD]\n[UNK]\n[CLS]\n[SEP]\n[MASK]\ndog\n##s\n")
    (folder / "tokenizer_config.json").write_text('{"tokenizer_class": "BertTokenizer"}')


def quantised(method):
    def spoil(folder):
        config(quantization_config={"quant_method": method, "bits": 4})(folder)
        weights(lambda found: {name.replace("proj.w", "proj.qw"): it for name, it in found.items()})(folder)

    return spoil


@pytest.mark.parametrize(
    ("spoil", "said"),
    [
        (config(model_type="llama9"), "llama9, needs a newer transformers; upgrade"),
        (config(model_type="own", auto_map={"AutoConfig": "own.Config"}), "needs remote code.*GGUF"),
        (config(model_type="t5"), "t5 is not a causal architecture; choose"),
        (config(model_type="bert"), "bert is not a causal architecture; choose"),
        (config(hidden_size="wide"), "config.json is invalid"),
        (lambda folder: saved(folder, "openai-gpt", torch.float32), "openai-gpt keeps no KV cache; choose"),
        (quantised("gptq"), "its quantisation, gptq.*GGUF"),
        (quantised("awq"), "its quantisation, awq.*GGUF"),
        (quantised("exl2"), "its quantisation, exl2.*GGUF"),
        (only_bin, "no safetensors weights.*convert them with.*save_pretrained"),
        (
            weights(lambda found: {name: it for name, it in found.items() if "head" not in name}),
            "lack lm_head",
        ),
        (weights(lambda found: {name: it * torch.nan for name, it in found.items()}), "not finite"),
        (no_tokenizer, "tokenizer.*put its tokenizer.json beside"),
        (word_pieces, "neither byte-level BPE nor SentencePiece; choose"),
    ],
)
def test_a_model_that_cannot_be_used_gets_one_line_that_says_what_to_do(folder, spoil, said):
    spoil(folder)
    with pytest.raises(ForewordError, match=said) as caught:
        Generator.load(folder)
    assert "\n" not in str(caught.value)


@pytest.fixture
def hub(folder, tmp_path, monkeypatch):
    """Stands in for the hub, with no socket: `a/gated` is gated, and any other model has `folder`'s files."""
    asked, commit = [], "c" * 40

    def answer(request):
        asked.append(path := request.url.path)
        file, headers = folder / path.rpartition("/")[2], {"X-Repo-Commit": commit}
        if "a/gated" in path:
            return httpx.Response(401, headers={"X-Error-Code": "GatedRepo"})
        if "/resolve/" not in path or not file.is_file():
            return httpx.Response(404, headers=headers | {"X-Error-Code": "EntryNotFound"})
        headers["ETag"] = file.name.encode().hex()
        return httpx.Response(200, headers=headers, content=file.read_bytes())

    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    huggingface_hub.set_client_factory(lambda: httpx.Client(transport=httpx.MockTransport(answer)))
    yield asked
    huggingface_hub.set_client_factory(_http.default_client_factory)


def test_a_gated_model_says_where_to_ask_for_access(hub, run):
    status, _, said = run("generate", "--model", "a/gated", "Hi")
    assert status == 2 and said.count("\n") == 1
    assert "gated; ask for access at https://huggingface.co/a/gated, and set HF_TOKEN" in said


def test_the_hub_is_not_asked_to_convert_bin_weights(hub, folder, monkeypatch):
    monkeypatch.setattr("transformers.modeling_utils.auto_conversion", lambda *_, **__: pytest.fail("asked"))
    only_bin(folder)
    with pytest.raises(ForewordError, match="no safetensors weights"):
        Generator.load("a/old")
    assert not [path for path in hub if path.endswith(".bin")]


def test_a_hub_repository_of_gguf_files_says_to_name_one(hub, folder):
    (folder / "config.json").unlink()
    with pytest.raises(ForewordError, match="GGUF files, give the path of one"):
        Generator.load("a/model-GGUF")


def test_a_downloaded_commit_loads_without_the_hub(gpt2, monkeypatch):
    asked = []
    monkeypatch.setattr(type(get_session()), "send", lambda _, request, **__: asked.append(request) or 1 / 0)
    network, tokenizer = load_pretrained(store.find("gpt2"), torch.device("cpu"))
    assert len(tokenizer) == network.config.vocab_size and not asked
