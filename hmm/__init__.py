"""The HMM, its file, its lookahead tables and its fitting by EM. Reach it through `Generator` and the commands."""

__all__: list[str] = []
