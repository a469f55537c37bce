"""Moved to `_printing`."""

from ._printing import FigureFile as FigureFile
