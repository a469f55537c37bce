"""How the time of TiledCNNClassifier grows with ten times the series, when labels are noisy."""

import functools

import gramfield as gf
import numpy as np
from timing import best_times, duration, header, ratio, row

ONE_SMALL = {"image_sizes": 16, "n_bins": 8}
ONE_LARGE = {"image_sizes": 32, "n_bins": 16}

#: The grid's name and options, the smaller number of series, and the share of shuffled labels.
CASES = [
    ("The paper's", {}, 100, 0.2),
    ("S = 16", ONE_SMALL, 60, 0.2),
    ("S = 16", ONE_SMALL, 100, 0.2),
    ("S = 16", ONE_SMALL, 200, 0.2),
    ("S = 16", ONE_SMALL, 200, 1.0),
    ("S = 32", ONE_LARGE, 200, 0.2),
    ("S = 32", ONE_LARGE, 500, 0.2),
    ("S = 16, no fine-tuning", ONE_SMALL | {"fine_tune": False}, 200, 0.2),
    ("S = 32, no fine-tuning", ONE_LARGE | {"fine_tune": False}, 300, 0.2),
]


def fit_on(count, noise, options):
    X, y = gf.datasets.make_cbf(count, 0)
    rng = np.random.default_rng(0)
    y = np.where(rng.random(count) < noise, rng.permutation(y), y)
    model = gf.TiledCNNClassifier(random_state=0, verbose=False, **options)
    return functools.partial(model.fit, X, y)


def main():
    header(
        "Fitting on noisy labels", "Grid", "Shuffled", "Series", "Time", "At ten times the series"
    )
    for name, options, count, noise in CASES:
        few, many = best_times(
            fit_on(count, noise, options), fit_on(10 * count, noise, options), most_rounds=1
        )
        row(name, f"{noise:.0%}", count, duration(few), f"× {ratio(many / few)}")


if __name__ == "__main__":
    main()
