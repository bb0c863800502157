"""The command line and the REST service."""

__all__: list[str] = []
