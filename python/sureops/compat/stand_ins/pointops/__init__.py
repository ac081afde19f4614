"""sureops, standing in for pointops. docs/operators/pointops.md gives the rules."""

from ._features import *
from ._features import __all__ as _features_all
from ._searches import *
from ._searches import __all__ as _searches_all

__all__ = [*_features_all, *_searches_all]
