"""Moved to `outputs`."""

from .outputs import FileOutput, TargetTaken

__all__ = ["FileOutput", "TargetTaken"]
