"""Matrix products of row groups."""

__all__: list[str] = []
