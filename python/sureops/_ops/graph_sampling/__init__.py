"""Sampling subgraphs around seed nodes."""
