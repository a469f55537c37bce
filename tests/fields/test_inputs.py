"""Whatever people pass as input or as out."""

import contextlib
import threading
import tracemalloc

import gramfield as gf
import numpy as np
import pandas as pd
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from numpy.testing import assert_allclose, assert_array_equal

X = np.random.default_rng(0).integers(0, 100, size=(7, 24)).astype(float)


def mapped(values):
    np.save("values.npy", values)
    return np.load("values.npy", mmap_mode="r")


def misaligned(values):
    return np.frombuffer(b"\0" + values.tobytes(), values.dtype, offset=1).reshape(values.shape)


LAYOUTS = {
    "fortran": np.asfortranarray,
    "reversed": lambda values: values[::-1, ::-1].copy()[::-1, ::-1],
    "strided": lambda values: np.repeat(values, 3, axis=1)[:, ::3],
    "misaligned": misaligned,
    "mapped": mapped,
    "frame": pd.DataFrame,
    "nullable frame": lambda values: pd.DataFrame(values).astype("Int64"),
    "lists": np.ndarray.tolist,
    "list of arrays": list,
    "objects": lambda values: values.astype(object),
    "unmasked": np.ma.masked_invalid,
} | {
    code: lambda values, code=code: values.astype(code)
    for code in ("i1", "u8", ">i4", ">f8", "f2", "f4", "g")
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_gives_the_same_images(layout):
    given = LAYOUTS[layout](X)
    assert_array_equal(gf.encode(given, image_size=9, dtype=float), gf.encode(X, image_size=9))
    assert_array_equal(gf.GramianAngularField(dtype=float).fit_transform(given), gf.gasf(X))


def test_sliding_window_view():
    windows = sliding_window_view(X[0], 6)
    assert_array_equal(gf.encode(windows), gf.encode(windows.copy()))


@pytest.mark.parametrize(
    "call",
    [
        lambda x: gf.encode(x, image_size=2, dtype="uint8"),
        lambda x: gf.paa(x, 2),
        lambda x: gf.transition_matrix(x, n_bins=2),
        lambda x: gf.FieldEncoder(image_size=1, scaling="dataset").fit_transform(x),
    ],
)
def test_windows_are_not_all_copied_at_once(rng, call):
    windows = gf.windows(rng.normal(size=6000), 1000, 1)
    values = np.asarray(windows)
    expected = call(values)
    tracemalloc.start()
    found = call(windows)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert_array_equal(found, expected)
    assert peak < values.nbytes / 4


@pytest.mark.parametrize("shape", [(40, 500), (8, 5000), (1, 300_000)])
def test_another_thread_may_rewrite_the_input(rng, shape):
    """The images are then meaningless, and may be refused, but the core does not fail."""
    values = rng.normal(size=shape)
    original = values.copy()
    done = threading.Event()

    def rewrite():
        while not done.is_set():
            for junk in (1e9, -1e300, np.nan, np.inf):
                values[:, ::7] = junk
                values[:] = original

    writer = threading.Thread(target=rewrite)
    writer.start()
    try:
        for _ in range(15):
            with contextlib.suppress(ValueError):
                gf.mtf(values, 64)
            with contextlib.suppress(ValueError):
                gf.recurrence_plot(values, 64, threshold="point")
    finally:
        done.set()
        writer.join()
    assert_array_equal(gf.mtf(values, 64), gf.mtf(original, 64))


def test_float32_stays_float32():
    assert [gf.gasf(X.astype(code)).dtype.name for code in ("f4", ">f4", "f2", "i4")] == [
        "float32"
    ] * 2 + ["float64"] * 2


def test_values_at_the_ends_of_the_float_range():
    x = np.array([-1, 1, 0.5, 1, -0.25, 0])
    assert_allclose(
        gf.encode(x * np.finfo(float).max, image_size=3), gf.encode(x, image_size=3), atol=1e-7
    )
    with pytest.raises(ValueError, match="overflow"):
        gf.recurrence_plot(x * np.finfo(float).max)


def test_unequal_lengths(rng):
    series = [rng.normal(size=(2, length)) for length in (1, 5, 40, 300_000, 17)]
    images = gf.encode(series, image_size=12)
    for image, alone in zip(images[1:], series[1:], strict=True):
        assert_array_equal(image, gf.encode(alone[None], image_size=12)[0])
    with pytest.raises(ValueError, match="unequal lengths"):
        gf.encode(series)


def test_gaps_are_filled_and_padding_is_dropped():
    gappy = [[[np.nan, 1, np.nan, 5, np.nan, np.nan], [0, 1, 2, 3, 9, np.nan]]]
    filled = [[[1, 1, 3, 5, 5], [0, 1, 2, 3, 9]]]
    for given in (gappy, np.ma.masked_equal(np.nan_to_num(gappy, nan=-7), -7)):
        assert_array_equal(
            gf.encode(given, image_size=4, missing="interpolate"), gf.encode(filled, image_size=4)
        )


@pytest.mark.parametrize(("value", "word"), [(np.nan, "NaN"), (-np.inf, "-infinity")])
@pytest.mark.parametrize("convert", [np.asarray, list, lambda values: values.astype(">f4")])
def test_a_bad_value_names_its_place(value, word, convert):
    values = np.ones((3000, 2, 50))
    values[2901, 1, 7] = value
    with pytest.raises(ValueError, match=f"^{word} at series 2901, channel 1, position 7"):
        gf.encode(convert(values), image_size=4)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ([], "empty"),
        (np.empty((0, 5)), "empty"),
        ([[1, 2], []], "series 1 is empty"),
        (3.0, "scalar"),
        (None, "scalar"),
        (["1", "2"], "text"),
        (np.array([1, "2"], object), "text"),
        ([1j, 2], "Complex"),
        (np.arange(3).astype("M8[s]"), "dates"),
        (np.ma.masked_equal([1, 2, 3], 2), "position 1"),
        (pd.DataFrame(X, pd.date_range("2020", periods=7)), "df.T"),
        ([pd.DataFrame(X, pd.date_range("2020", periods=7))], "df.T for df"),
        (pd.DataFrame({"name": ["a"], "value": [1]}), "'name'"),
        ([np.ones((2, 4)), np.ones((3, 4))], "same channels"),
    ],
)
def test_bad_input(given, message):
    with pytest.raises((ValueError, TypeError), match=message):
        gf.gasf(given, 2)


@pytest.mark.parametrize(
    "option",
    [
        {"fields": ["gaf"]},
        {"fields": []},
        {"image_size": 0},
        {"image_size": 1.5},
        {"image_size": True},
        {"sample_range": (1, -1)},
        {"sample_range": (0, 2)},
        {"scaling": "dataset"},
        {"scaling": (1, 1)},
        {"scaling": [(0, 1), (0, 1)]},
        {"n_bins": 1},
        {"n_bins": 8.0},
        {"n_bins": 10**9},
        {"strategy": "kmeans"},
        {"bin_edges": [2, 1]},
        {"threshold": -1},
        {"missing": "hold"},
        {"dtype": "int32"},
        {"n_jobs": 0},
    ],
    ids=str,
)
def test_a_bad_option_is_named(option):
    gf.encode(X)
    with pytest.raises((ValueError, TypeError), match=next(iter(option))):
        gf.encode(X, **option)


def test_values_must_be_cosines_without_a_range():
    assert_allclose(
        gf.gasf([0.5, 0], sample_range=None), [[-0.5, -(0.75**0.5)], [-(0.75**0.5), -1]]
    )
    with pytest.raises(ValueError, match="position 1"):
        gf.gasf([0.5, 2], sample_range=None)


def test_out_of_any_layout_is_filled():
    expected = gf.gasf(X, 5)
    mapped_out = np.lib.format.open_memmap("out.npy", "w+", float, expected.shape)
    for out in (
        np.empty_like(expected),
        np.empty_like(expected, order="F"),
        np.empty((7, 5, 10))[..., ::2],
        mapped_out,
    ):
        assert gf.gasf(X, 5, out=out) is out
        assert_array_equal(out, expected)


def test_a_bad_out_is_refused():
    square, locked = np.ones((4, 4)), np.broadcast_to(0.0, (4, 4))
    cases = {
        "shape": np.empty((4, 5)),
        "float32": np.empty((4, 4), "f4"),
        "read-only": locked,
        "overlaps": square,
        "NumPy": [],
    }
    for message, out in cases.items():
        with pytest.raises((ValueError, TypeError), match=message):
            gf.gasf(square[0], out=out)


def test_an_output_that_cannot_fit_is_refused():
    with pytest.raises(MemoryError, match=r"80 TB.*image_size"):
        gf.gasf(np.zeros((1000, 100_000)))
    with pytest.raises(MemoryError, match="image_size"):
        gf.gasf(np.zeros(10**6))
