"""The release that the package stands in for."""

__version__ = "3.0.0"
