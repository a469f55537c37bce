"""`gramfield fit`: fit a model on files, and save it."""

from argparse import Namespace
from pathlib import Path
from typing import Any

from .._base.errors import InputError, option
from .._io.atomic import FileOutput
from .._io.saving import saved_bytes
from . import _reading, _task
from ._detect import fit_detector
from ._printing import note

#: The last argument is written to. If it has one of these endings, the model's name was forgotten.
_DATA_SUFFIXES = (".arff", ".csv", ".gz", ".npy", ".parquet", ".ts", ".tsv", ".txt")


def run(arguments: Namespace) -> None:
    """Fit, save, and print the saved file's name."""
    _reading.refuse_output_among(arguments.inputs, arguments.output)
    if Path(arguments.output).suffix.lower() in _DATA_SUFFIXES:
        raise InputError(
            f"the last argument is the model to write, but {arguments.output} is named like data; "
            "add a name such as model.gramfield"
        )
    output = FileOutput(arguments.output, arguments.overwrite)
    model = _fit_detector(arguments) if arguments.task == "detect" else _fit_predictor(arguments)
    # The number of threads belongs to this run, and not to wherever the model is used.
    output.write_bytes(saved_bytes(model.set_params(n_jobs=None)))
    print(arguments.output)


def _fit_predictor(arguments: Namespace) -> Any:
    examples = _reading.read_labelled(arguments.inputs, arguments)
    task = _task.choose_task(examples, arguments)
    model = _task.new_model(task, examples.are_tracks, arguments)
    model.fit(examples.X, _task.labels_for(task, examples.y), groups=examples.groups)
    summary = f"fitted {type(model).__name__} on {len(examples.X):,} {examples.noun}"
    if task == "classify":
        summary += f" of {len(model.classes_):,} classes"
    note(summary)
    return model


def _fit_detector(arguments: Namespace) -> Any:
    reason = f"has no use with {option('task', 'detect')}, which looks at many scales by itself"
    _reading.refuse_given(arguments, ["window", "hop", "rate", "horizon", "pure"], reason)
    if arguments.model == "tiled":
        raise InputError(f"{option('model', 'tiled')} only classifies; leave it out to detect")
    detector = fit_detector(arguments.inputs, arguments)
    note(f"fitted FieldDetector on {detector.n_samples_seen_:,} samples")
    return detector
