"""Models import this module. Its functions for raw index pairs are not provided."""

from .core import ConvAlgo

__all__ = ["ConvAlgo"]
