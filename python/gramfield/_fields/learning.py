"""Moved to `pooled`."""

from .pooled import learn_edges, learn_limits

__all__ = ["learn_edges", "learn_limits"]
