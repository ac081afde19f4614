"""The k nearest neighbours."""

from sureops.torch import knn, knn_graph

__all__ = ["knn", "knn_graph"]
