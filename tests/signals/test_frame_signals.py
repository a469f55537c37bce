"""A frame is a signal with time down its rows, whose columns have roles."""

import gramfield as gf
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal

FRAME_TYPES = pytest.mark.parametrize("frame_type", [pd.DataFrame, pl.DataFrame, pa.table])


def recording(rng, seconds):
    count = len(seconds)
    return {
        "timestamp": np.datetime64("2024-01-01", "ms") + np.asarray(seconds) * 1000,
        "x": rng.normal(size=count),
        "y": rng.normal(size=count),
        "label": np.arange(count) // 10 % 2,
    }


@FRAME_TYPES
def test_only_the_sensors_are_channels(rng, frame_type):
    columns = recording(rng, range(40))
    frame = frame_type(columns)
    expected = gf.encode_windows([columns["x"], columns["y"]], 10, 3)
    assert_array_equal(gf.encode_windows(frame, 10, 3), expected)
    assert_array_equal(gf.encode_windows(frame, "10s", "3s"), expected)
    assert_array_equal(gf.Stream(10, hop=3, n_channels=2).extend(frame), expected)


@FRAME_TYPES
def test_frames_are_those_of_gf_windows_across_ids_holes_and_disorder(rng, frame_type):
    columns = recording(rng, [*range(30), *range(500, 504), *range(900, 926), *range(25)])
    columns["id"] = np.repeat([7, 8], [60, 25])
    frame = frame_type({name: column[::-1].copy() for name, column in columns.items()})
    expected = gf.encode(gf.windows(frame, 10, 4))
    assert len(expected) == 6 + 5 + 4
    assert_allclose(gf.encode_windows(frame, 10, 4), expected, atol=1e-9)
    batches = list(gf.iter_windows(frame, 10, 4, batch_size=4, missing="hold"))
    assert [len(batch) for batch in batches] == [4, 4, 4, 3]
    assert_allclose(np.concatenate(batches), expected, atol=1e-9)


def test_a_file_and_a_list_of_frames(rng):
    frame = pd.DataFrame(recording(rng, range(25)))
    frame.to_csv("run.csv", index=False)
    expected = gf.encode_windows(frame, 10, 5)
    assert_allclose(gf.encode_windows("run.csv", 10, 5), expected, atol=1e-9)
    assert_array_equal(gf.encode_windows([frame, frame], 10, 5), np.concatenate([expected] * 2))


def test_a_value_is_not_held_from_one_id_into_the_next(rng):
    frame = pd.DataFrame({"id": np.repeat([1, 2], 20), "x": rng.normal(size=40)})
    frame.loc[20, "x"] = np.nan
    with pytest.raises(ValueError, match="position 20: there is no earlier sample"):
        gf.encode_windows(frame, 10, missing="hold")


@pytest.mark.parametrize("rows", [1, 5])
def test_a_frame_shorter_than_the_window_has_no_frames(rng, rows):
    frame = pd.DataFrame({"x": rng.normal(size=rows), "y": rng.normal(size=rows)})
    assert gf.encode_windows(frame, 10, fields="gasf").shape == (0, 2, 10, 10)
    assert gf.Stream(10, "gasf", n_channels=2).extend(frame).shape == (0, 2, 10, 10)


def test_what_needs_gf_windows_is_told_so(rng):
    frame = pd.DataFrame({"x": rng.normal(size=40), "note": "fine"})
    with pytest.raises(ValueError, match=r"column 'note'.* go to gramfield\.windows"):
        gf.encode_windows(frame, 10)
    with pytest.raises(ValueError, match=r"separate recordings.*gramfield\.windows"):
        gf.encode_windows([np.zeros(30), np.zeros(40)], 10)
    with pytest.raises(ValueError, match="already cut"):
        gf.encode_windows(gf.windows(frame, 10, columns="x"), 10)
