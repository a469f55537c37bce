"""Reading series from files, fetching the UCR and UEA archives, and generating test data."""

from .._tables.points import read_trajectories
from .._tables.recordings import read_signal
from .._tables.series import read_series
from ._archive import load_dataset
from ._folders import Dataset
from ._generate import make_cbf

__all__ = ["Dataset", "load_dataset", "make_cbf", "read_series", "read_signal", "read_trajectories"]
