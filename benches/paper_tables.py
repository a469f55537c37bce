"""Reproduce Tables 2 and 3 of Wang and Oates from a folder of UCR sets, with two controls."""

import argparse
import itertools
import time
from pathlib import Path

import gramfield as gf
import numpy as np
from record import data_sets, run_all
from timing import header, row

#: The paper's errors: GAF (cross-validated, test), MTF (the same), and GAF-MTF (test).
PAPER = {
    "Adiac": (0.321, 0.284, 0.638, 0.665, 0.307),
    "Beef": (0.633, 0.4, 0.533, 0.233, 0.3),
    "Coffee": (0, 0, 0, 0, 0),
    "ECG200": (0.16, 0.11, 0.15, 0.21, 0.08),
    "FaceAll": (0.121, 0.244, 0.102, 0.259, 0.223),
    "FiftyWords": (0.338, 0.31, 0.442, 0.426, 0.284),
    "Lightning2": (0.2, 0.18, 0.167, 0.361, 0.18),
    "Lightning7": (0.329, 0.397, 0.386, 0.411, 0.397),
    "OliveOil": (0.2, 0.2, 0.033, 0.3, 0.167),
    "OSULeaf": (0.415, 0.463, 0.43, 0.483, 0.446),
    "SwedishLeaf": (0.134, 0.104, 0.206, 0.176, 0.093),
    "Yoga": (0.183, 0.177, 0.193, 0.243, 0.16),
}


class Pixels(gf.TiledCNN):
    """In the network's place, hands the SVM the images as they are."""

    def fit(self, X, y=None):
        return self

    def transform(self, X):
        return X.reshape(len(X), -1) + 1e-6  # The classifier takes roots of shares of a sum.


MODELS = {
    "GAF": {"fields": "gasf"},
    "MTF": {"fields": "mtf"},
    "GAF-MTF": {},
    "No fine-tuning": {"fine_tune": False},
    "Random filters": {"network": gf.TiledCNN(max_iter=0), "fine_tune": False},
    "Raw pixels": {"network": Pixels(), "fine_tune": False},
}


def run(folder, name, seed):
    X_train, y_train, X_test, y_test = gf.datasets.load_dataset(folder)
    start = time.perf_counter()
    model = gf.TiledCNNClassifier(random_state=seed, verbose=False, **MODELS[name]).fit(
        X_train, y_train
    )
    return 1 - model.best_score_, 1 - model.score(X_test, y_test), time.perf_counter() - start


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", help="holds one folder a data set")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument(
        "--record", default="results/paper.jsonl", help="a run resumes from this file"
    )
    arguments = parser.parse_args()
    folders = data_sets(arguments.folder)
    results = run_all(
        arguments.record, list(itertools.product(folders, MODELS, arguments.seeds)), run
    )

    def ours(name, measure):
        return np.array(
            [
                np.mean([results[f, name, seed][measure] for seed in arguments.seeds])
                for f in folders
            ]
        )

    names = [Path(folder).name for folder in folders]
    paper = np.array([PAPER.get(name, [np.nan] * 5) for name in names]).T
    table_2 = {
        f"{name} {kind}": (ours(name, measure), paper[2 * k + measure])
        for k, name in enumerate(("GAF", "MTF"))
        for measure, kind in enumerate(("CV", "test"))
    }
    table_3 = {"GAF-MTF CV": (ours("GAF-MTF", 0),), "GAF-MTF test": (ours("GAF-MTF", 1), paper[4])}
    table_3 |= {name: (ours(name, 1),) for name in list(MODELS)[3:]}
    for title, table in (("Table 2", table_2), ("Table 3", table_3)):
        header(f"{title}: errors, with the paper's in brackets", "Data set", *table)
        for name, rows in [*zip(names, range(len(names)), strict=True), ("Mean", slice(None))]:
            row(
                name,
                *(
                    f"{own[rows].mean():.3f}" + "".join(f" ({p[rows].mean():.3f})" for p in theirs)
                    for own, *theirs in table.values()
                ),
            )
    print(f"\nOne GAF-MTF search of all {len(names)} sets takes {ours('GAF-MTF', 2).sum():.0f} s.")


if __name__ == "__main__":
    main()
