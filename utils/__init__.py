"""What every folder needs: files, records, JSON fields, caches, progress and settings."""

__all__: list[str] = []
