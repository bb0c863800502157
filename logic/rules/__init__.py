"""First-order rules, compiled into a network's layers."""

__all__: list[str] = []
