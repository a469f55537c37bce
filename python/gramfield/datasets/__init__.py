"""Reading series from files, fetching the UCR and UEA archives, and generating test data."""

from ._archive import Dataset, load_dataset
from ._generate import make_cbf
from ._series import read_series
from ._signals import read_signal
from ._tracks import read_trajectories

__all__ = ["Dataset", "load_dataset", "make_cbf", "read_series", "read_signal", "read_trajectories"]
