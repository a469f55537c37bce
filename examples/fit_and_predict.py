"""Take a multivariate set to a saved model and its predictions, by the command line alone.

Usage: python fit_and_predict.py [TRAIN.ts TEST.ts]. Without files, it generates some.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import gramfield as gf


def generate(path, seed):
    """Write a .ts file of series with two channels, of which only the second tells the class."""
    X, y = gf.datasets.make_cbf(30, seed)
    lines = ["@classLabel true bell cylinder funnel", "@data"]
    for series, label in zip(X, y, strict=True):
        channels = [",".join(map(str, values)) for values in (X[0], series)]
        lines.append(":".join([*channels, label]))
    path.write_text("\n".join(lines))
    return path


def gramfield(*arguments):
    """Run a command, and return what it prints."""
    return subprocess.check_output([sys.executable, "-m", "gramfield", *arguments], text=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        if len(sys.argv) > 1:
            train, test = sys.argv[1:]
        else:
            train = generate(Path(folder, "train.ts"), seed=0)
            test = generate(Path(folder, "test.ts"), seed=1)
        model = Path(folder, "model.gramfield")
        gramfield("fit", train, model)
        predictions = gramfield("predict", model, test, "--proba")
        print(*predictions.splitlines()[:4], sep="\n")
