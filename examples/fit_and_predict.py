"""Take a multivariate set to a saved model and its predictions, by the command line alone.

Usage: python fit_and_predict.py [TRAIN.ts TEST.ts]. Without files, it generates some.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import gramfield as gf


def generate(path, seed):
    """Write series of two channels, of which the second tells the class."""
    X, y = gf.datasets.make_cbf(30, seed)
    channels = [[",".join(map(str, values)) for values in (X[0], x)] for x in X]
    rows = [":".join([*row, label]) for row, label in zip(channels, y, strict=True)]
    path.write_text("\n".join(["@classLabel true bell cylinder funnel", "@data", *rows]))
    return path


def gramfield(*arguments):
    return subprocess.check_output([sys.executable, "-m", "gramfield", *arguments], text=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        train, test = sys.argv[1:] or [generate(Path(folder, f"{k}.ts"), k) for k in (0, 1)]
        model = Path(folder, "model.gramfield")
        gramfield("fit", train, model)
        print(*gramfield("predict", model, test, "--proba").splitlines()[:4], sep="\n")
