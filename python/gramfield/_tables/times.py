"""The times of a table's rows, and their order."""

from .clock import Clock as Times
from .order import Order, number_by_appearance

__all__ = ["Order", "Times", "number_by_appearance"]
