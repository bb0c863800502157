import json

import pytest
from foreword.decoding import Generator, store
from foreword.errors import Conflict, InvalidFile
from foreword.training import sample_cache
from foreword.training.corpus import tidied
from sentencepiece_model import SENTENCES


def test_finetune_then_distill_learn_the_corpus(run, home, tiny_folder, tmp_path):
    (tmp_path / "corpus.txt").write_text("\n".join(SENTENCES))
    settings = ["--data", tmp_path / "corpus.txt", "--steps", 120, "--learning-rate", 0.02, "--seed", 3]
    assert run("finetune", "-m", tiny_folder, "--name", "tuned", *settings)[0] == 0
    for name, states in (("flat", 1), ("rich", 256)):
        assert run("distill", "-m", "tuned", "--name", name, "--states", states, "--tokens", 20_000)[0] == 0

    sentence = {"regex": " The dog finds a map[.]"}
    before, after = (Generator.load(name).generate("", sentence, beams=8) for name in (tiny_folder, "rich"))
    assert after.choices[0].logprob > before.choices[0].logprob + 20
    flat, rich = (store.find(name).card.made_by for name in ("flat", "rich"))
    assert rich[1]["metrics"]["held_out_log_likelihood"] > flat[1]["metrics"]["held_out_log_likelihood"] + 0.5
    assert "--data corpus.txt --steps 120" in rich[0]["command"]
    assert (rich[0]["seed"], rich[0]["device"], rich[0]["data"]["lines"]) == (3, "cpu", len(SENTENCES))
    assert "rich" in run("models")[1]


def test_distill_resumes_from_its_samples_to_the_same_hmm(run, home, tiny_folder, monkeypatch):
    def distilled(name):
        assert run("distill", "-m", tiny_folder, "--name", name, "--states", 16, "--tokens", 9_000)[0] == 0
        return store.find(name).card.made_by[0]["metrics"]

    first, draws, draw = distilled("one"), [], sample_cache.draw
    _, second_batch = sorted(home.glob("samples/*/*"))
    second_batch.write_bytes(second_batch.read_bytes()[:1000])
    monkeypatch.setattr(sample_cache, "draw", lambda *arguments: draws.append(1) or draw(*arguments))
    assert distilled("two") == first and len(draws) == 1


def test_a_model_appears_whole_and_replaces_none(home):
    with pytest.raises(KeyboardInterrupt), store.new_model("mine", store.Card(base="a/b")):
        raise KeyboardInterrupt
    assert not list((home / "models").iterdir())
    with store.new_model("mine", store.Card(base="a/b")):
        assert "mine" not in store.installed()
    with pytest.raises(Conflict, match="the model is in"), store.new_model("mine", store.Card(base="c/d")):
        pass
    assert store.find("mine").card.base == "a/b"


def test_a_card_from_a_newer_release_is_refused_and_hides_no_other(run, home):
    (home / "models/later").mkdir(parents=True)
    (home / "models/later/model.json").write_text(json.dumps({"format": 2}))
    with pytest.raises(InvalidFile, match="upgrade Foreword"):
        store.find("later")
    status, out, _ = run("models")
    assert status == 0 and "upgrade" in out and "gpt2-commongen" in out


@pytest.mark.parametrize("name", ["gpt2", "gpt2-commongen"])
def test_shipped_models_record_how_they_were_made(name):
    steps = store.find(name).card.made_by
    assert "--states 4096" in steps[-1]["command"]
    assert all(
        step["command"].startswith("foreword ") and {"data", "device", "seed"} <= set(step) for step in steps
    )


def test_tidying_makes_a_caption_a_sentence():
    assert tidied("a dog , and  the cat 's toy .") == "A dog, and the cat's toy."
    assert tidied("it is .5 long") == "It is .5 long."
