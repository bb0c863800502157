"""The second back end: a GGUF file, run by llama.cpp."""

__all__: list[str] = []
