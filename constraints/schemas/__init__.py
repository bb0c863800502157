"""JSON Schema: which keywords can be enforced, and the automaton for them."""

__all__: list[str] = []
