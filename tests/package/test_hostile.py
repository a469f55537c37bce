"""Awkward but valid input gives a finite result, and any input gives that or a clear error."""

import collections
import functools
import inspect
import re

import gramfield as gf
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

VALUES = st.sampled_from([0.0, -0.0, 1.0, -1.0, 0.3, 7.0, 5e-324, 1e-300, 1e15, 1.7e308, -1.7e308])
SHAPES = arrays.array_shapes(min_dims=0, max_dims=4, min_side=0, max_side=5) | st.sampled_from(
    [(40,), (4, 20), (4, 2, 20), (4, 1, 12, 12)]
)
ANY_INPUT = st.one_of(
    arrays.arrays(float, SHAPES, elements=VALUES),
    arrays.arrays(st.sampled_from(["f4", "f2", "i8", "u8", "?", "c8", "U1"]), SHAPES),
    st.lists(st.lists(VALUES, max_size=6), max_size=4),
)
NONSENSE = [None, True, -1, 0, 1, 2, 3, 11, 10**20, 0.5, np.nan, np.inf, "", "x", [], [[]], {}]
RANGES = [(0, 1), (1e-320, 2e-320), (-1.7e308, 1.7e308)]
WORDS = "series dataset uniform normal interpolate hold point distance uint8 float32 balanced 2s"
OPTION_VALUES = st.sampled_from([*NONSENSE, *RANGES, *WORDS.split(), "recurrence", ("gadf", "mtf")])

#: Large values of these ask for a long run, which is not a fault.
PATIENT = ("max_iter", "n_jobs", "verbose", "out")

#: What Python and NumPy say when nobody checked.
UNCLEAR = re.compile(
    r"unsupported operand|not iterable|has no len|broadcast|reshape array|cannot be interpreted"
    r"|truth value|unhashable|argument '|unpack|zero-size array|not supported between"
    r"|need at least one array|invalid literal|not supported for the input types"
)

#: Options that keep the models small.
SMALL = {"image_sizes": 10, "n_bins": 2, "C": 1, "orders": 2, "n_bands": 4, "random_state": 0}

SIGNAL, BATCH, TRACKS, IMAGES = (2, 150), (4, 2, 20), (4, 2, 12), (4, 1, 12, 12)

#: `shape` is one that it must take, with any values that `limit` allows. `call(X, **options)`
#: returns numbers, and the options that are tried are those of `source`.
Entry = collections.namedtuple("Entry", "shape source call limit", defaults=[np.inf])


def function(name, shape, limit=np.inf, **required):
    source = getattr(gf, name)
    return Entry(shape, source, lambda X, **options: source(X, **required | options), limit)


def labels_for(X):
    return np.arange(len(X) if np.iterable(X) else 1) % 2


def build(kind, options):
    small = {
        key: value for key, value in SMALL.items() if key in inspect.signature(kind).parameters
    }
    return kind(**small | options)


def estimator(name, shape, *methods, limit=np.inf, fit="fit"):
    kind = getattr(gf, name)

    def call(X, **options):
        model = getattr(build(kind, options), fit)(X, labels_for(X))
        return [getattr(model, method)(X) for method in methods]

    return Entry(shape, kind, call, limit)


def stream_frames(X, window=8, **options):
    return gf.Stream(window, **{"n_channels": 2} | options).extend(X)


def stream_sample(X, window=1, **options):
    stream = gf.Stream(window, **{"n_channels": 2} | options)
    stream.push(X)
    return [stream.image(), stream.view()]


@functools.cache
def fitted_classifier():
    X = np.random.default_rng(0).normal(size=BATCH)
    return build(gf.FieldClassifier, {}).fit(X, labels_for(X))


def live_probabilities(X, **options):
    live = fitted_classifier().stream(**{"method": "predict_proba"} | options)
    results = live.extend(X)
    # A gap may rightly give NaN.
    return np.nan_to_num(results) if np.isnan(np.asarray(X, float)).any() else results


def exported(X, **options):
    return np.load(gf.export(X, "a.npy", overwrite=True, **options))


def anomaly_scores(X, **options):
    detector = build(gf.FieldDetector, options).fit(X)
    events = [event.score for event in detector.find(X, k=1)]
    return [detector.anomaly_scores(X), detector.stream().extend(X), events]


def imputed(X, **options):
    filled = gf.impute(X, **options)
    # A gap of over `max_gap`, or one outside `columns`, rightly stays empty.
    is_partial = any(options.get(name) is not None for name in ("max_gap", "columns"))
    return filled[~np.isnan(filled)] if is_partial else filled


def window_values(X, window=8, **options):
    values = np.asarray(gf.windows(X, window, **options))
    # Windows hold their samples as they are, gaps included.
    return values[np.isfinite(values)]


MODEL_METHODS = ("novelty", "explain")

#: Distances overflow above this, and are rightly refused.
DISTANCES = 1e300

ENTRIES = {
    "gasf": lambda: function("gasf", BATCH),
    "gadf": lambda: function("gadf", BATCH),
    "mtf": lambda: function("mtf", BATCH),
    "encode": lambda: function("encode", BATCH),
    "recurrence_plot": lambda: function("recurrence_plot", BATCH, DISTANCES),
    "transition_matrix": lambda: function("transition_matrix", BATCH),
    "invert_gasf": lambda: function("invert_gasf", IMAGES, limit=1),
    "paa": lambda: function("paa", BATCH, size=3),
    "to_time": lambda: function("to_time", IMAGES, DISTANCES, length=30),
    "impute": lambda: Entry(SIGNAL, gf.impute, imputed),
    "encode_windows": lambda: function("encode_windows", SIGNAL, window=8),
    "iter_windows": lambda: function("iter_windows", SIGNAL, window=8),
    "windows": lambda: Entry(SIGNAL, gf.windows, window_values),
    "Stream extend": lambda: Entry(SIGNAL, gf.Stream, stream_frames),
    "Stream push": lambda: Entry((2,), gf.Stream, stream_sample),
    "export": lambda: Entry(BATCH, gf.encode, exported),
    "export of windows": lambda: Entry(
        SIGNAL, gf.encode_windows, functools.partial(exported, window=8)
    ),
    "FieldDataset": lambda: Entry(
        BATCH, gf.FieldDataset, lambda X, **options: gf.FieldDataset(X, **options)[0]
    ),
    "FieldEncoder": lambda: estimator("FieldEncoder", BATCH, "transform"),
    "GramianAngularField": lambda: estimator("GramianAngularField", BATCH, "transform"),
    "MarkovTransitionField": lambda: estimator("MarkovTransitionField", BATCH, "transform"),
    "RecurrencePlot": lambda: estimator("RecurrencePlot", BATCH, "transform", limit=DISTANCES),
    "JointRecurrencePlot": lambda: estimator("JointRecurrencePlot", BATCH, "transform", limit=1e15),
    "FieldFeatures": lambda: estimator("FieldFeatures", BATCH, "transform"),
    "FieldClassifier": lambda: estimator("FieldClassifier", BATCH, "predict_proba", *MODEL_METHODS),
    "FieldClassifier stream": lambda: Entry(SIGNAL, fitted_classifier().stream, live_probabilities),
    "FieldRegressor": lambda: estimator("FieldRegressor", BATCH, "predict", *MODEL_METHODS),
    "FieldRegressor partial_fit": lambda: estimator(
        "FieldRegressor", BATCH, "predict", fit="partial_fit"
    ),
    "FieldDetector": lambda: Entry(SIGNAL, gf.FieldDetector, anomaly_scores),
    "TiledCNN": lambda: estimator("TiledCNN", IMAGES, "transform", limit=7),
    "TiledCNNClassifier": lambda: estimator("TiledCNNClassifier", BATCH, "decision_function"),
    "HilbertEncoder": lambda: estimator("HilbertEncoder", TRACKS, "transform", limit=DISTANCES),
    "TrajectoryClassifier": lambda: estimator(
        "TrajectoryClassifier", TRACKS, "decision_function", limit=DISTANCES
    ),
}

#: A third of the usual number of examples, since there are many entries.
FEWER = settings(max_examples=settings().max_examples // 3)


def is_finite(result):
    if isinstance(result, np.ndarray | float | np.generic):
        return np.isfinite(result).all()
    return all(map(is_finite, result))


def inputs_of_shape(entry, values=VALUES):
    return arrays.arrays(float, entry.shape, elements=values).map(
        lambda X: X.clip(-entry.limit, entry.limit)
    )


def options_of(entry):
    parameters = inspect.signature(entry.source).parameters.values()
    named = [each.name for each in parameters if each.kind != each.VAR_KEYWORD]
    names = [name for name in named if name not in ("X", "signal", "recording", *PATIENT)]
    names = [name for name in names if name not in ("images", "saliency")]
    if not names:
        return st.just({})
    return st.dictionaries(st.sampled_from(names), OPTION_VALUES, max_size=2)


def outcome_of(entry, X, options):
    try:
        is_sound = is_finite(entry.call(X, **options))
    except (ValueError, TypeError, MemoryError) as error:
        message = str(error)
    else:
        assert is_sound
        return "result"
    assert len(message) > 8
    assert not UNCLEAR.search(message)
    return "refusal"


def test_every_public_name_is_tried():
    tried = {name.split()[0] for name in ENTRIES}
    # These take files, and the tests of saving and of the readers give them bad ones.
    take_files = {"datasets", "plot", "load", "save"}
    assert set(gf.__all__) - tried == take_files | {"__version__", "NoveltyWarning"}


@pytest.mark.parametrize("name", ENTRIES)
def test_awkward_values_give_a_finite_result(name):
    entry = ENTRIES[name]()

    @settings(max_examples=FEWER.max_examples // 2)
    @given(X=inputs_of_shape(entry))
    def check(X):
        assert is_finite(entry.call(X))

    check()


@pytest.mark.parametrize("name", ENTRIES)
def test_anything_gives_a_finite_result_or_a_clear_error(name):
    entry = ENTRIES[name]()
    with_gaps = inputs_of_shape(entry, VALUES | st.just(np.nan))
    outcomes = set()

    @FEWER
    @given(X=inputs_of_shape(entry), other=ANY_INPUT | with_gaps, options=options_of(entry))
    def check(X, other, options):
        outcomes.add(outcome_of(entry, X, options))
        outcomes.add(outcome_of(entry, other, options))
        outcomes.add(outcome_of(entry, other, {}))

    check()
    assert outcomes == {"result", "refusal"}


@pytest.mark.parametrize("size", [2, 100_000])
def test_means_that_overflow_single_precision_are_refused(size):
    with pytest.raises(ValueError, match=r"position 2.*overflow the dtype"):
        gf.paa([0, 0, -1e300, 0], size, dtype="float32")
    assert gf.paa([1e300, -1e300], 1, dtype="float32") == 0


@pytest.mark.parametrize("normalize", [(0, 1e-320), (0, 1e-40), (1e39, 1)])
def test_a_normalisation_that_overflows_is_refused(normalize):
    with pytest.raises(ValueError, match="normalize needs finite means"):
        gf.FieldDataset(np.ones(BATCH), normalize=normalize)


@pytest.mark.parametrize("role", ["time", "id"])
def test_a_clock_or_ids_change_nothing_for_an_empty_signal(role):
    assert gf.impute([], **{role: []}).size == 0
    with pytest.raises(ValueError, match="a window needs 8 samples"):
        gf.windows([], 8, **{role: []})
    with pytest.raises(ValueError, match="samples"):
        gf.FieldDetector().fit([], **{role: []})
    with pytest.raises(ValueError, match="the signal has 0 samples"):
        gf.impute([], **{role: [1, 2]})
