"""Neighbours within a radius."""

from sureops.torch import radius, radius_graph

__all__ = ["radius", "radius_graph"]
