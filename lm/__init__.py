"""Language models: loading, the KV cache, packed weights and chat templates."""

__all__: list[str] = []
