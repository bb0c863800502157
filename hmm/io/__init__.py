"""HMMs on disk: Foreword's own file, and Ctrl-G's checkpoints."""

__all__: list[str] = []
