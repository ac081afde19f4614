"""Farthest point sampling."""

from sureops.torch import fps

__all__ = ["fps"]
