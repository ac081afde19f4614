"""Sampling subgraphs around seed nodes."""

__all__: list[str] = []
