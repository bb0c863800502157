"""Settings that come from `FOREWORD_*` variables."""

from pathlib import Path
from typing import Literal

from pydantic import PositiveInt
from pydantic_settings import BaseSettings, SettingsConfigDict

__all__: list[str] = []
Precision = Literal["half", "full", "int8"]


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="FOREWORD_", env_ignore_empty=True)

    home: Path = Path("~/.foreword")
    api_key: str | None = None
    cache_tokens: PositiveInt | None = None  # in a model's KV cache; by default, as the memory allows
    checkpoint_seconds: float = 30.0  # between two of a training run's checkpoints, at least
    cuda_graphs: bool = True
    device: str = "auto"
    precision: Precision = "half"  # of the language model's weights


def home() -> Path:
    return Settings().home.expanduser()
