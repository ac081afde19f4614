"""Message passing without a tensor of edges by channels."""

__all__: list[str] = []
