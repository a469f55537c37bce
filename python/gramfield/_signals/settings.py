"""Moved to `cutting`."""

from .cutting import check_cut as check_cut
from .cutting import holds as holds
