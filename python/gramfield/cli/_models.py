"""`gramfield fit` and `gramfield predict`: making a model from files, and running it on others."""

import contextlib
import warnings
from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

import gramfield as gf

from .._base.errors import InputError, option
from .._base.labels import FEW_CLASSES, hardly_repeat, is_quantity
from .._base.types import Array
from .._io.outputs import FileOutput
from .._tables.recordings import Recording
from . import _reading
from ._printing import note, plain_times, print_rows
from ._reading import LoadedExamples

#: The last argument is written to. If it has one of these endings, the model's name was forgotten.
_DATA_SUFFIXES = (
    ".arff",
    ".csv",
    ".gz",
    ".npy",
    ".parquet",
    ".ts",
    ".tsv",
    ".txt",
    ".wav",
    ".xlsx",
)

#: Many whole numbers are classes if they are numbered in turn, and each has about this many
#: series. The archive's smallest such classes have four or five.
_LEAST_PER_NUMBERED_CLASS = 4

#: What is printed for a window in which a channel had no values.
_NO_RESULT = "NA"


def fit(arguments: Namespace) -> None:
    """Fit, save, and print the saved file's name."""
    _reading.refuse_output_among(_reading.inputs_of(arguments), arguments.output)
    if Path(arguments.output).suffix.lower() in _DATA_SUFFIXES:
        raise InputError(
            f"the last argument is the model to write, but {arguments.output} is named like data; "
            "add a name such as model.gramfield"
        )
    FileOutput(arguments.output, arguments.overwrite)  # Refuse a bad path before the work.
    model = _fit_detector(arguments) if arguments.task == "detect" else _fit_predictor(arguments)
    # The number of threads belongs to this run, and not to wherever the model is used.
    gf.save(model.set_params(n_jobs=None), arguments.output)
    print(arguments.output)


def _fit_predictor(arguments: Namespace) -> Any:
    examples = _reading.read_labelled(arguments.inputs, arguments)
    task = choose_task(examples, arguments)
    model = new_model(task, examples.are_tracks, arguments)
    model.fit(examples.X, labels_for(task, examples.y), groups=examples.groups)
    summary = f"fitted {type(model).__name__} on {len(examples.X):,} {examples.noun}"
    if task == "classify":
        summary += f" of {len(model.classes_):,} classes"
    note(summary)
    return model


def _fit_detector(arguments: Namespace) -> Any:
    from ._detect import fit_detector

    refuse_options_of_predictors(arguments)
    detector = fit_detector(arguments.inputs, arguments)
    note(f"fitted FieldDetector on {detector.n_samples_seen_:,} samples")
    return detector


def refuse_options_of_predictors(arguments: Namespace) -> None:
    """Refuse the options that mean nothing to a detector."""
    reason = f"has no use with {option('task', 'detect')}"
    cutting = ["window", "hop", "rate", "horizon", "pure", "label_by"]
    _reading.refuse_given(arguments, cutting, f"{reason}, which looks at many scales by itself")
    _reading.refuse_given(arguments, ["views", "channels"], reason)
    if arguments.model == "tiled":
        raise InputError(f"{option('model', 'tiled')} only classifies; leave it out to detect")


def choose_task(examples: LoadedExamples, arguments: Namespace) -> str:
    """Return "classify" or "regress": what was asked for, or else what the labels plainly are."""
    y = np.asarray(examples.y)
    is_numeric = y.dtype.kind in "fiu"
    if arguments.task == "regress" and not is_numeric:
        raise InputError(
            f"{option('task', 'regress')} needs numbers, but the labels include "
            f"{_first_word(y)!r}; pass {option('label', 'COLUMN')} to take another column",
            option="task",
        )
    if arguments.task is not None:
        return arguments.task
    if is_quantity(y):
        return "regress"
    if is_numeric and _may_be_counts(y, examples.are_windows):
        raise InputError(
            f"the labels are {len(np.unique(y)):,} different whole numbers, from {y.min()} to "
            f"{y.max()}, for {len(y):,} {examples.noun}; pass {option('task', 'regress')} if they "
            f"are a quantity, or {option('task', 'classify')} if they are classes",
            option="task",
        )
    return "classify"


def _first_word(labels: Array) -> str:
    """Return the first label that does not spell a number."""
    for label in map(str, labels):
        try:
            float(label)
        except ValueError:
            return label
    return str(labels[0])


def _may_be_counts(y: Array, are_windows: bool) -> bool:
    """Return whether whole numbers are too varied to be taken for classes without asking."""
    values = np.unique(y)
    if len(values) <= FEW_CLASSES:
        return hardly_repeat(y)
    # In a recording, a count or a time left also takes every value in turn, many times over.
    is_numbered = values[0] in (0, 1) and values[-1] - values[0] == len(values) - 1
    return are_windows or not is_numbered or len(y) < _LEAST_PER_NUMBERED_CLASS * len(values)


def labels_for(task: str, y: Any) -> Array:
    """Return labels as the task's model takes them. A classifier takes fractions only as text."""
    if task == "regress":
        return y.astype(np.float64)
    if y.dtype.kind != "f":
        return y
    return y.astype(str) if is_quantity(y) else y.astype(np.int64)


def new_model(task: str, are_tracks: bool, arguments: Namespace) -> Any:
    """Return an unfitted model."""
    options = {"random_state": arguments.seed, "missing": "interpolate", "n_jobs": arguments.n_jobs}
    if arguments.model == "field":
        kind = gf.FieldRegressor if task == "regress" else gf.FieldClassifier
        # The readers always put channels before time, however odd the shape may look.
        return kind(channels_first=True, **options, **_given(arguments, "views", "channels"))
    _reading.refuse_given(arguments, ["views", "channels"], f"is for {option('model', 'field')}")
    if task == "regress":
        raise InputError(
            f"{option('model', 'tiled')} only classifies; leave it out to regress", option="model"
        )
    if are_tracks:
        return gf.TrajectoryClassifier(**options)
    return gf.TiledCNNClassifier(**options)


def _given(arguments: Namespace, *names: str) -> dict[str, Any]:
    return {name: value for name, value in _reading.pick(arguments, *names).items() if value}


def error_of(truth: Array, predicted: Any, is_regression: bool) -> float:
    """Return the root mean squared error of a regression, or else the share that is wrong."""
    if is_regression:
        return float(np.sqrt(np.mean(np.square(predicted - truth))))
    return float(np.mean(predicted != truth))


def count_far(novelty: Array) -> int:
    """Return how many series are so far from the training set that their results are guesses."""
    return int((novelty > gf.NoveltyWarning.FAR).sum())


@contextlib.contextmanager
def without_novelty_warnings() -> Iterator[None]:
    """Silence the warning of each call of a model, for a command that reports one share itself."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", gf.NoveltyWarning)
        yield


def _note_far(count: int, total: int, noun: str) -> None:
    if count:
        note(
            f"novelty: {count:,} of {total:,} {noun} ({count / total:.1%}) are far from the "
            "training set, so their results are not to be trusted"
        )


def predict(arguments: Namespace) -> None:
    """Print one result a line."""
    model = _load_model(arguments)
    with without_novelty_warnings():
        if _takes_a_recording(model, arguments):
            _predict_windows(model, arguments)
        else:
            _predict_series(model, arguments)


def _load_model(arguments: Namespace) -> Any:
    model = gf.load(arguments.saved)
    holds = f"{arguments.saved} holds a {type(model).__name__}"
    if hasattr(model, "anomaly_scores"):
        command = f"gramfield detect {arguments.input} {option('model', arguments.saved)}"
        raise InputError(f"{holds}, so run: {command}")
    if not hasattr(model, "predict"):
        raise InputError(f"{holds}, which gives no predictions")
    if arguments.proba and not hasattr(model, "predict_proba"):
        raise InputError(f"{holds}, which gives no probabilities; leave out {option('proba')}")
    return model.set_params(n_jobs=arguments.n_jobs)


def _takes_a_recording(model: Any, arguments: Namespace) -> bool:
    if arguments.window is not None or arguments.hop is not None:
        return True
    if getattr(model, "windowing_", None) is not None:
        return not arguments.input.lower().removesuffix(".gz").endswith((".ts", ".arff"))
    if arguments.input == "-":
        raise InputError(
            f"{arguments.saved} was fitted on whole series; to slide it along a live signal, pass "
            f"{option('hop', 'N')}",
            option="hop",
        )
    return False


class _ResultColumns:
    """The prediction and, if they are wanted, each class's probability."""

    def __init__(self, model: Any, with_probabilities: bool) -> None:
        self.method = "predict_proba" if with_probabilities else "predict"
        self._with_probabilities = with_probabilities
        self._classes = getattr(model, "classes_", np.empty(0))

    def headings(self) -> list[str]:
        """Return the header of a table of probabilities."""
        return ["label", *self._classes]

    def predictions(self, results: Array) -> Array:
        """Return the label or the target that each result stands for."""
        if self._with_probabilities:
            return self._classes[results.argmax(axis=1)]
        return results

    def rows(self, results: Array) -> Iterator[list[str]]:
        """Yield the cells for each result of the model's `method`."""
        for result, prediction in zip(results, self.predictions(results), strict=True):
            cells = [str(value) for value in np.ravel(prediction)]
            if self._with_probabilities:
                cells += [f"{probability:.4f}" for probability in result]
            is_missing = np.any(result != result)  # Only NaN differs from itself.
            yield [_NO_RESULT] * len(cells) if is_missing else cells


def _predict_series(model: Any, arguments: Namespace) -> None:
    _reading.refuse_given(arguments, ["columns", "channel", "max_gap"], f"needs {option('window')}")
    examples = _reading.read_series([arguments.input], arguments)
    columns = _ResultColumns(model, arguments.proba)
    results = getattr(model, columns.method)(examples.X)
    if arguments.proba:
        print_rows([columns.headings()])
    print_rows(columns.rows(results))
    if examples.y is not None:
        _note_error(model, examples.y, columns.predictions(results))
    if hasattr(model, "novelty"):
        _note_far(count_far(model.novelty(examples.X)), len(results), examples.noun)


def _note_error(model: Any, truth: Array, predicted: Array) -> None:
    if hasattr(model, "classes_"):
        if truth.dtype.kind in "fiu" and predicted.dtype.kind == "U":
            # Classes with fractions are kept as text, which may be spelt "1.0" or "0.50".
            with contextlib.suppress(ValueError):
                predicted = predicted.astype(float)
        is_numeric = truth.dtype.kind in "fiu" and predicted.dtype.kind in "fiu"
        if not is_numeric:
            truth = truth.astype(str)
            predicted = predicted.astype(str)
        note(f"error against the file's labels: {error_of(truth, predicted, False):.3f}")
    elif truth.dtype.kind in "fiu" and predicted.ndim == 1:
        note(f"RMSE against the file's targets: {error_of(truth, predicted, True):.4g}")


def _predict_windows(model: Any, arguments: Namespace) -> None:
    """Slide a model along a file or a pipe. Both take one path, so they give one result."""
    printer = _WindowPrinter(model, arguments)
    changes = _reading.unused_labels(arguments) | _reading.channels_of(model, arguments)
    try:
        if _reading.is_live(arguments.input):
            first_rows = min(printer.window, _reading.FIRST_ROWS)
            arrivals = _reading.read_pipe(arguments.input, first_rows, arguments, **changes)
            for rows, final in _reading.with_endings(arrivals):
                printer.take(rows, final)
        else:
            for rows in _reading.read_recordings([arguments.input], arguments, **changes):
                printer.take(rows, final=True)
    finally:  # A pipe usually ends with Ctrl-C.
        _note_far(printer.n_far, printer.n_windows, "windows")
    if printer.n_windows == 0:
        raise _reading.too_few_samples(printer.window)


class _WindowPrinter:
    """Prints the id, if any, the time of the last sample and the result of each window."""

    def __init__(self, model: Any, arguments: Namespace) -> None:
        self._model = model
        self._columns = _ResultColumns(model, arguments.proba)
        self._has_header = arguments.proba
        self._is_live = _reading.is_live(arguments.input)
        self.window = model.stream(window=arguments.window).window
        trained = getattr(model, "windowing_", None)
        usual_hop = max(1, self.window // 2) if trained is None else trained.hop
        hop = usual_hop if arguments.hop is None else arguments.hop
        self._options = {"window": self.window, "hop": hop, "max_gap": arguments.max_gap}
        was_resampled = trained is not None and trained.rate is not None
        self._needs_clock = was_resampled and arguments.time is not None

        self._streams: dict[tuple[Any, str], Any] = {}
        self._dead_channels: dict[Any, list[int]] = {}
        self.n_windows = 0
        self.n_far = 0

    def take(self, rows: Recording, final: bool) -> None:
        """Print the windows that end within some more rows of a recording."""
        _reading.check_channel_count(self._model, len(rows.values))
        if self._needs_clock and rows.unit is None:
            raise InputError(
                "the model was fitted on resampled windows, but the input has no clock in seconds; "
                f"pass {option('time', 'COLUMN')}, or {option('time', None)} if its rows already "
                "come at the model's rate",
                option="time",
            )
        stream = self._stream(rows.id, self._columns.method)
        results = stream.extend(rows, final=final)
        id_cells = [] if rows.id is None else [rows.id]
        if self._has_header and len(results) and self.n_windows == 0:
            print_rows([["id"] * len(id_cells) + ["time", *self._columns.headings()]])
        timed = zip(plain_times(stream.result_times), self._columns.rows(results), strict=True)
        print_rows([*id_cells, time, *cells] for time, cells in timed)
        self.n_windows += len(results)
        if len(results):
            self._note_dead_channels(rows, stream.dead_channels, results)
        if hasattr(self._model, "novelty"):
            self._count_far(rows, final)

    def _stream(self, id: Any, method: str) -> Any:
        if (id, method) not in self._streams:
            self._streams[id, method] = self._model.stream(method=method, **self._options)
        return self._streams[id, method]

    def _count_far(self, rows: Recording, final: bool) -> None:
        stream = self._stream(rows.id, "novelty")
        # The other stream has had the same to say of the clock.
        with warnings.catch_warnings(action="ignore"):
            novelty = stream.extend(rows, final=final)
        count = count_far(novelty)
        # A pipe may never end, so its first such window is reported at once.
        if self._is_live and count and self.n_far == 0:
            (time,) = plain_times(stream.result_times[novelty > gf.NoveltyWarning.FAR][:1])
            note(f"novelty: the window that ends at {time} is far from the training set")
        self.n_far += count

    def _note_dead_channels(self, rows: Recording, dead_now: list[int], results: Array) -> None:
        """Say why results are missing, once for each outage."""
        dead = dead_now
        if not dead and not self._dead_channels.get(rows.id) and (results != results).any():
            dead = np.flatnonzero(np.isnan(rows.values).any(axis=1)).tolist()
        if dead and dead != self._dead_channels.get(rows.id):
            names = getattr(self._model, "channel_names_", range(len(rows.values)))
            listed = ", ".join(str(names[channel]) for channel in dead)
            fault = f"no values in channel {listed} for too long to hold the last"
            note(f"gramfield: warning: {fault}; results are NA meanwhile")
        self._dead_channels[rows.id] = dead_now
