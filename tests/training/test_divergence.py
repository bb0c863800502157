"""A loss that is not finite stops every trainer, and no model is stored."""

import math
import shutil

import pytest
import torch
from foreword.errors import InvalidRequest
from foreword.hmm.fit import em
from foreword.training.augment.model import TaskModel
from foreword.training.divergence import require_finite
from foreword.training.experiments.experiment import trained
from foreword.training.experiments.grids import Grids
from foreword.training.experiments.problem import Recipe
from safetensors.torch import load_file, save_file
from sentencepiece_model import SENTENCES
from task_data import TEXTS


@pytest.fixture
def stops(run, home, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, text in (("text", "\n".join(SENTENCES * 3)), ("words", "ball"), ("nli", TEXTS["nli"])):
        (tmp_path / name).write_text(text)

    def stops(*command):
        status, _, err = run(*command, "--name", "new")
        assert status and not (home / "models/new").exists()
        return err.splitlines()[-1]

    return stops


@pytest.mark.parametrize("command", [["finetune"], ["detoxify", "--words", "words"]])
def test_a_language_model_that_overflows(stops, tiny_folder, tmp_path, command):
    folder = shutil.copytree(tiny_folder, tmp_path / "overflowing")
    weights = load_file(folder / "model.safetensors")
    weights[next(name for name in weights if "mlp" in name)].fill_(math.inf)
    save_file(weights, folder / "model.safetensors", {"format": "pt"})
    assert "diverged at step 1: the loss is nan" in stops(
        *command, "-m", folder, "--data", "text", "--steps", 2
    )


def test_augment(stops, tiny_folder, monkeypatch):
    scores = TaskModel.scores
    monkeypatch.setattr(TaskModel, "scores", lambda *arguments: scores(*arguments) * math.nan)
    flags = ["--data", "nli", "--model", tiny_folder, "--hidden", 4, "--no-wordnet", "--steps", 2]
    assert "diverged at step 1: the loss is nan" in stops("augment", "nli", *flags)


def test_distill(stops, tiny_folder, monkeypatch):
    monkeypatch.setattr(em, "log_likelihood", lambda *_: math.nan)
    flags = ["-m", tiny_folder, "--corpus", "text", "--tokens", 0, "--states", 2, "--dense"]
    assert "EM diverged at pass 1: the held-out log-likelihood is nan" in stops("distill", *flags)


@pytest.mark.parametrize("method", Grids.METHODS)
def test_an_experiment(home, tmp_path, method):
    (data := tmp_path / "grids").write_text("\n".join(f"{edge},0-1,0" for edge in range(1, 24)))
    recipe = Recipe(epochs=9, batch_size=4, learning_rate=1e30, weight=0.5)
    with pytest.raises(
        InvalidRequest, match=rf"diverged at step [12]: the lo.*; try a lower one for {method}"
    ):
        trained(Grids(data), method, recipe, 0, torch.device("cpu"), lambda *_: None)


def test_a_finite_loss_does_not_excuse_its_gradient():
    with pytest.raises(InvalidRequest, match="step 7: the gradient is inf"):
        require_finite(7, loss=torch.tensor(1.0), gradient=torch.tensor(math.inf))
