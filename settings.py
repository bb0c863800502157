"""Settings that come from `FOREWORD_*` variables."""

from pathlib import Path

from pydantic_settings import BaseSettings, SettingsConfigDict

__all__: list[str] = []


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="FOREWORD_", env_ignore_empty=True)

    home: Path = Path("~/.foreword")
    device: str = "auto"


def home() -> Path:
    return Settings().home.expanduser()
