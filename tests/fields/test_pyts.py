"""Agreement with pyts."""

import inspect

import gramfield as gf
import pytest
from numpy.testing import assert_allclose
from pyts import image
from pyts.multivariate.image import JointRecurrencePlot

THEIRS = {
    "GramianAngularField": image.GramianAngularField,
    "MarkovTransitionField": image.MarkovTransitionField,
    "RecurrencePlot": image.RecurrencePlot,
    "JointRecurrencePlot": JointRecurrencePlot,
}


@pytest.mark.parametrize("name", THEIRS)
def test_arguments_keep_their_places_and_defaults(name):
    theirs, ours = (
        inspect.signature(kind).parameters.values() for kind in (THEIRS[name], getattr(gf, name))
    )
    assert [(p.name, p.default) for p in ours][: len(theirs)] == [
        (p.name, p.default) for p in theirs
    ]


def random_options(name, length, rng):
    def pick(*choices):
        return choices[rng.integers(len(choices))]

    if name.endswith("Plot"):
        options = {
            "dimension": pick(1, 2, 3, 0.07),
            "time_delay": pick(1, 2, 0.03),
            "percentage": pick(10, 33.3, 80),
        }
        if name == "JointRecurrencePlot":
            return options | {"threshold": pick(None, 0.7, "point", ["distance", None, 1.5])}
        return options | {
            "threshold": pick(None, 0.7, "point", "distance"),
            "flatten": pick(True, False),
        }
    options = {
        "image_size": pick(1.0, 0.377, int(rng.integers(2, length))),
        "overlapping": pick(True, False),
        "flatten": pick(True, False),
    }
    if name == "GramianAngularField":
        return options | {
            "method": pick("s", "d", "summation", "difference"),
            "sample_range": pick((-1, 1), (0, 1), (-0.5, 0.2), None),
        }
    return options | {
        "n_bins": pick(2, 4, 8, 16),
        "strategy": pick("quantile", "uniform", "normal"),
    }


@pytest.mark.parametrize("name", THEIRS)
@pytest.mark.filterwarnings("ignore:Some quantiles are equal")
def test_a_random_sweep_agrees(name, rng):
    for _ in range(150):
        length = int(rng.integers(17, 99))
        X = rng.uniform(-1, 1, (2, 3, length) if name == "JointRecurrencePlot" else (3, length))
        options = random_options(name, length, rng)
        theirs, ours = (
            kind(**options).fit_transform(X) for kind in (THEIRS[name], getattr(gf, name))
        )
        assert ours.shape == theirs.shape, options
        assert_allclose(ours, theirs, atol=1e-7, err_msg=str(options))
