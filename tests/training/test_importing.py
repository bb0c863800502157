import json

import numpy as np
import pytest
import torch
from foreword.decoding import Generator
from foreword.hmm.io.header import read_header
from foreword.store import store
from safetensors.torch import save_file

STATES, TOKENS, END = 6, 351, 2  # the network's output is padded to 384


def write_ctrlg(folder, config=None, **changes):
    """The last state emits end of text alone, and never leaves."""
    rng = torch.Generator().manual_seed(0)
    alpha, beta = torch.randn(STATES, STATES, generator=rng), 2 * torch.randn(STATES, TOKENS, generator=rng)
    alpha[-1, :-1], beta[-1], beta[:, END], beta[-1, END] = -torch.inf, -torch.inf, -torch.inf, 0
    gamma = torch.randn(STATES, generator=rng).log_softmax(0)
    tensors = {"alpha_exp": alpha.softmax(1), "beta": beta.log_softmax(1), "gamma": gamma} | changes
    folder.mkdir()
    save_file({name: t for name, t in tensors.items() if t is not None}, folder / "model.safetensors")
    fields = {"hidden_states": STATES, "vocab_size": TOKENS, "eos_token_id": END} | (config or {})
    (folder / "config.json").write_text(json.dumps(fields))
    return tensors


def test_a_ctrlg_checkpoint_steers_as_its_own_numbers_say(run, home, tiny_folder, tmp_path):
    tensors = write_ctrlg(tmp_path / "ctrlg")
    assert run("models", "import", tmp_path / "ctrlg", "-m", tiny_folder, "--name", "theirs")[0] == 0
    generator = Generator.load("theirs")
    lm, hmm = generator._model.lm, generator._model.hmm
    belief, emissions = tensors["gamma"].exp(), tensors["beta"].exp()
    for token in lm.tokenize("The dog"):
        belief = (belief * emissions[:, token]) @ tensors["alpha_exp"]
    expected = belief @ emissions / belief.sum()
    np.testing.assert_allclose(
        np.exp(hmm.log_next(hmm.belief_after(lm.tokenize("The dog"))[None]))[0, :TOKENS], expected, atol=1e-6
    )

    spelling_it = [token for token, text in enumerate(lm.vocabulary.spellings) if text == b"a"]
    response = generator.generate("The dog", {"regex": "a"}, max_tokens=1)
    assert response.constraint_logprob == pytest.approx(expected[spelling_it].sum().log().item(), abs=1e-3)
    assert generator.generate("A", {"include": ["snow", "café"]}, beams=3).choices[0].matches
    assert str(tmp_path) not in store.find("theirs").card.made_by[0]["command"]


@pytest.mark.parametrize(
    ("changes", "says"),
    [
        ({"config": {"vocab_size": 50257}}, "is for 50257 tokens"),
        ({"config": {"eos_token_id": 7}}, "ends a text with token 7"),
        ({"config": {"hidden_states": "6"}}, "no valid hidden_states"),
        ({"gamma": None}, "tensor gamma of shape [6]"),
        ({"beta": torch.full((TOKENS, STATES), -1.0)}, "tensor beta of shape [6, 351]"),
        ({"beta": torch.full((STATES, TOKENS), 1 / TOKENS)}, "beta must hold log-probabilities"),
        ({"alpha_exp": torch.full((STATES, STATES), -1.8)}, "alpha_exp must hold probabilities"),
        ({"gamma": torch.full((STATES,), torch.nan)}, "gamma must hold logarithms"),
    ],
)
def test_a_wrong_checkpoint_is_refused_by_its_fault(run, home, tiny_folder, tmp_path, changes, says):
    write_ctrlg(tmp_path / "ctrlg", **changes)
    status, _, err = run("models", "import", tmp_path / "ctrlg", "-m", tiny_folder, "--name", "theirs")
    assert status == 2 and says in err and "theirs" not in store.installed()


def test_conversion_goes_both_ways(run, home, tiny_folder, tmp_path):
    write_ctrlg(tmp_path / "ctrlg")
    assert run("models", "import", tmp_path / "ctrlg", "-m", tiny_folder, "--name", "a")[0] == 0
    assert "dense already" in run("models", "convert", "-m", "a", "--name", "b", "--to", "dense")[2]
    for source, name, kind in (("a", "b", "sparse"), ("b", "c", "dense")):
        assert run("models", "convert", "-m", source, "--name", name, "--to", kind)[0] == 0
        assert read_header(store.find(name).part(store.HMM))["kind"] == kind
    a, b, c = (Generator.load(name)._model.hmm for name in "abc")
    first, gaps = np.exp(a.log_next(a.initial[None])[0], dtype=float), []
    first[[END, 350]] = 0  # nothing follows an end token
    for prefix in np.random.default_rng(0).choice(384, (50, 1), p=first / first.sum()):
        dense, sparse, again = (hmm.log_next(hmm.belief_after(prefix)[None])[0] for hmm in (a, b, c))
        np.testing.assert_allclose(again, sparse, atol=1e-4)
        gaps.append([np.exp(dense) @ (dense - other) for other in (sparse, np.log(b.unigram()))])
    fitted, unigram = np.mean(gaps, 0)
    assert fitted < 0.1 * unigram, "KL from the dense HMM"
