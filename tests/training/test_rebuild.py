"""`make rebuild`."""

import json
from pathlib import Path

import pytest
import typer
from foreword.app import rebuild
from foreword.app.cli.commands import app
from foreword.store import store
from foreword.utils.files import sha256_of
from sentencepiece_model import SENTENCES

SHIPPED = sorted(path.name for path in store.SHIPPED.iterdir())


def test_a_model_is_made_again_with_its_weights_and_defaults(run, home, tiny_folder, tmp_path, monkeypatch):
    monkeypatch.setattr(rebuild, "RESULTS", tmp_path)
    (tmp_path / "mine").mkdir()
    (corpus := tmp_path / "mine/corpus.txt").write_text("\n".join(SENTENCES))
    assert run("finetune", "-m", tiny_folder, "--name", "lora", "--data", corpus, "--steps", 2)[0] == 0
    assert run("distill", "-m", "lora", "--name", "mine", "--states", 8, "--tokens", 1, "--passes", 1)[0] == 0
    card = home / "models/mine/model.json"
    chosen = {"defaults": {"beams": 3}, "best": {"beams": 5}, "reranker": "gpt2"}
    card.write_text(json.dumps(json.loads(card.read_text()) | chosen))
    store.remove("lora")
    for _ in range(2):  # the second finds nothing left to do
        rebuild.main(["mine"])
    old, new = store.find("mine"), store.find("mine-rebuilt")
    assert new.card.model_dump(include=set(chosen)) == chosen
    assert new.card.made_by[1]["metrics"] == old.card.made_by[1]["metrics"]
    weights = [sha256_of(it.part(store.ADAPTER) / "adapter_model.safetensors") for it in (old, new)]
    assert weights[0] == weights[1]


@pytest.mark.parametrize("name", SHIPPED)
def test_the_commands_of_a_shipped_model_are_valid_and_need_only_what_is_there(home, name, tmp_path):
    for file in ("train.jsonl", "all.jsonl"):
        (tmp_path / file).touch()
    models = {*SHIPPED, store.find(name).card.base} - {name}
    for stored, words in rebuild.commands_of(store.find(name), tmp_path).items():
        command = typer.main.get_command(app)
        while hasattr(command, "commands"):
            command = command.commands[words.pop(0)]
        flags = {key: it for key, it in command.make_context("foreword", words).params.items() if it}
        assert (
            flags["name"] == stored and {flags[key] for key in flags.keys() & {"model", "teacher"}} <= models
        )
        assert all(
            Path(flags[key]).is_file() for key in flags.keys() & {"data", "corpus", "prompts", "first"}
        )
        models.add(stored)
    assert stored == f"{name}-rebuilt"


@pytest.mark.parametrize(
    ("name", "says"),
    [
        ("gpt2-commongen", "add COMMONGEN="),
        ("", "add MODEL=NAME.* gpt2-keywords"),
        ("nobody", "no model is named"),
    ],
)
def test_what_is_missing_is_named(home, name, says):
    with pytest.raises(SystemExit, match=says):
        rebuild.main([name])
