import json

import pytest
from foreword.errors import Conflict, InvalidFile
from foreword.store import store
from foreword.utils.files import sha256_of


def test_only_the_users_own_models_are_removed(run, home):
    for name, card in (("judge", {}), ("mine", {"reranker": "judge"})):
        with store.new_model(name, store.Card(base="a/b", **card)):
            pass
    for name, says in (
        ("gpt2", "is shipped"),
        ("../home", "no model is named"),
        ("judge", "reranker of mine"),
    ):
        status, _, err = run("models", "remove", name)
        assert status == 2 and says in err
    (home / "models/mine/model.json").write_text("{")
    assert [run("models", "remove", name)[0] for name in ("mine", "judge")] == [0, 0]
    assert not list((home / "models").iterdir())


def test_training_does_not_start_in_a_home_that_cannot_be_written(run, tmp_path, monkeypatch):
    (data := tmp_path / "texts.txt").write_text("A dog runs.")
    monkeypatch.setenv("FOREWORD_HOME", str(data / "home"))
    status, _, err = run("finetune", "--name", "mine", "--data", str(data), "--steps", "1")
    assert status == 1 and "set FOREWORD_HOME" in err and "training" not in err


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


LARGE = ["gpt2-large-commongen", "gpt2-large-commongen-supervised"]


@pytest.mark.parametrize(
    "name", ["gpt2", "gpt2-keywords", "gpt2-commongen", "gpt2-commongen-supervised", *LARGE]
)
def test_shipped_models_record_how_they_were_made(name):
    steps = store.find(name).card.made_by
    if name.endswith("supervised") or name in LARGE:
        assert steps[-1]["data"]["sha256"] == sha256_of(store.find("gpt2-commongen").part(store.HMM))
    else:
        assert "--states 4096" in steps[-1]["command"]
    assert all(
        step["command"].startswith("foreword ") and {"data", "device", "seed"} <= set(step) for step in steps
    )
