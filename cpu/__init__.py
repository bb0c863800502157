"""What the compiled kernels are built from: vectors, and torch's threads. Nothing here is public."""

__all__: list[str] = []
