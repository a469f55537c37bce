"""Whatever the shapes and options, a call gives a sound result or a clear error."""

import inspect
import re

import gramfield as gf
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

VALUES = st.sampled_from([0.0, -0.0, 1.0, -1.0, 0.3, 7.0, 5e-324, 1e-300, 1e15, 1.7e308, -1.7e308])
SHAPES = arrays.array_shapes(min_dims=0, max_dims=4, min_side=0, max_side=5) | st.sampled_from(
    [(40,), (4, 20), (4, 2, 20), (4, 1, 12, 12)] * 2
)
INPUTS = st.one_of(
    arrays.arrays(float, SHAPES, elements=VALUES),
    arrays.arrays(float, (4, 2, 12), elements=VALUES | st.just(np.nan)),
    arrays.arrays(st.sampled_from(["f4", "f2", "i8", "u8", "?", "c8", "U1"]), SHAPES),
    st.lists(st.lists(VALUES, max_size=6), max_size=4),
)
NONSENSE = [
    None,
    True,
    -1,
    0,
    1,
    2,
    3,
    11,
    10**20,
    0.5,
    np.nan,
    np.inf,
    "",
    "x",
    [],
    [[]],
    (0, 1),
    (1e-320, 2e-320),
    (-1.7e308, 1.7e308),
    {},
]
SENSE = [
    "series",
    "dataset",
    "uniform",
    "normal",
    "interpolate",
    "hold",
    "point",
    "distance",
    "uint8",
    "float32",
    "balanced",
    "recurrence",
    ("gadf", "mtf"),
]
#: Large values of these ask for a long run, which is not a fault.
PATIENT = ("max_iter", "n_jobs", "verbose", "out")
#: What Python and NumPy say when nobody checked.
UNCLEAR = re.compile(
    r"unsupported operand|not iterable|has no len|broadcast|reshape array|cannot be interpreted"
    r"|truth value|unhashable|argument '|unpack"
)


def options_of(function, data):
    names = [
        name
        for name, p in inspect.signature(function).parameters.items()
        if p.default is not p.empty and name not in PATIENT
    ]
    return data.draw(
        st.dictionaries(st.sampled_from(names), st.sampled_from(NONSENSE + SENSE), max_size=2)
    )


def assert_sound_or_refused(call):
    try:
        result = call()
    except (ValueError, TypeError, MemoryError) as error:
        assert len(str(error)) > 8  # noqa: PT017
        assert not UNCLEAR.search(str(error))  # noqa: PT017
    else:
        assert all(np.isfinite(part).all() for part in result)


@pytest.mark.parametrize(
    "name", ["gasf", "gadf", "mtf", "recurrence_plot", "encode", "transition_matrix", "invert_gasf"]
)
@given(X=INPUTS, data=st.data())
def test_functions(name, X, data):
    options = options_of(getattr(gf, name), data)
    assert_sound_or_refused(lambda: getattr(gf, name)(X, **options))


@given(X=INPUTS, size=st.sampled_from(NONSENSE), data=st.data())
def test_sizes_and_windows(X, size, data):
    assert_sound_or_refused(lambda: gf.paa(X, size))
    windows, stream = options_of(gf.encode_windows, data), options_of(gf.Stream, data)
    assert_sound_or_refused(lambda: gf.encode_windows(X, size, **windows))
    assert_sound_or_refused(lambda: list(gf.iter_windows(X, size, **windows)))
    assert_sound_or_refused(lambda: gf.Stream(size, **stream).extend(X))
    assert_sound_or_refused(lambda: [gf.Stream(size, **stream).push(X)])
    assert_sound_or_refused(
        lambda: np.load(gf.export(X, "a.npy", overwrite=True, window=size, **windows))
    )


SMALL = {"image_sizes": 10, "n_bins": 2, "C": 1, "orders": 2, "n_bands": 4}
ESTIMATORS = [name for name in gf.__all__ if hasattr(getattr(gf, name), "fit")]


@pytest.mark.parametrize("name", ESTIMATORS)
@given(X=INPUTS, data=st.data())
def test_estimators(name, X, data):
    kind = getattr(gf, name)
    options = {
        key: value for key, value in SMALL.items() if key in inspect.signature(kind).parameters
    } | options_of(kind, data)

    def call():
        model = kind(**options).fit(X, np.arange(len(X) if np.iterable(X) else 1) % 2)
        return model.decision_function(X) if hasattr(model, "predict") else model.transform(X)

    assert_sound_or_refused(call)
