"""The sparse HMM, and the numba kernels of its lookahead."""

__all__: list[str] = []
