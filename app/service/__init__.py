"""The REST service. `routes.create_app` puts it together."""

__all__: list[str] = []
