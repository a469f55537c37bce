"""Learn a machine's states from a recording, then follow it live, through a sensor's failure."""

import gramfield as gf
import numpy as np
import pandas as pd

WINDOW = 128
rng = np.random.default_rng(0)


def vibration(state, length):
    """Return a machine's vibration, to which a worn bearing adds a rattle."""
    time = np.arange(length)
    signal = np.sin(time / 5) + 0.2 * rng.normal(size=length)
    if state == "worn":
        signal += np.sin(2.1 * time)
    return signal


def main():
    """Fit a model on labelled windows, and print its verdict on a live signal."""
    states = ["healthy", "worn"]
    recording = np.concatenate([vibration(state, 4000) for state in states])
    windows = gf.windows(recording, WINDOW, label=np.repeat(states, 4000), pure=True)
    model = gf.FieldClassifier(random_state=0).fit(windows)

    sensor_is_unplugged = np.full(200, np.nan)
    feed = np.concatenate([vibration("healthy", 400), sensor_is_unplugged, vibration("worn", 400)])
    # The stream holds the last value at first, and that flat stretch draws a NoveltyWarning.
    live = model.stream(hop=100)
    for sample in feed:
        state = live.push(sample)
        if state is None:  # No result is due yet.
            continue
        print(live.n_seen, "the sensor is silent" if pd.isna(state) else state)


if __name__ == "__main__":
    main()
