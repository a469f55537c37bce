"""Follow a live signal, and classify each window from its images."""

import gramfield as gf
import numpy as np
from sklearn.linear_model import RidgeClassifier

WINDOW = 128
OPTIONS = {"fields": ("gasf", "mtf"), "image_size": 16}
rng = np.random.default_rng(0)


def machine(state, length):
    """Return a vibration, to which a worn bearing adds a rattle."""
    time = np.arange(length)
    rattle = (state == "worn") * np.sin(2.1 * time)
    return np.sin(time / 5) + rattle + 0.2 * rng.normal(size=length)


if __name__ == "__main__":
    states = ["healthy", "worn"]
    frames = [gf.encode_windows(machine(state, 4000), WINDOW, 13, **OPTIONS) for state in states]
    rows = np.concatenate(frames).reshape(2 * len(frames[0]), -1)
    model = RidgeClassifier().fit(rows, np.repeat(states, len(frames[0])))

    stream = gf.Stream(WINDOW, hop=100, missing="hold", **OPTIONS)
    for sample in np.concatenate([machine(state, 500) for state in states]):
        if stream.push(sample):
            print(stream.n_seen, *model.predict(stream.view().reshape(1, -1)))
