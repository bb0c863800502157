"""Public data sets from Hugging Face."""

from pathlib import Path

from ..errors import NotFound, cause_of


def download(data_set: str, pattern: str, flag: str) -> list[Path]:
    """The files that match. `flag` is how the user can give a copy instead."""
    from huggingface_hub import snapshot_download

    advice = f"give a copy with {flag}"
    try:
        folder = Path(snapshot_download(data_set, repo_type="dataset", allow_patterns=pattern))
    except Exception as error:  # the hub's client raises those of its HTTP library too
        raise NotFound(f"cannot download {data_set} ({cause_of(error)}); {advice}") from error
    if not (files := sorted(folder.rglob(pattern))):
        raise NotFound(f"{data_set} has no file like {pattern}; {advice}")
    return files
