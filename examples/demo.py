"""gramfield's four jobs on a generated pump: images, a validated model, live results, an alarm."""

import gramfield as gf
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from sklearn.model_selection import cross_val_score

HERTZ = 50
FIGURE = "gramfield-demo.png"
rng = np.random.default_rng(0)


def pump_run(run, states):
    """Return a table with 20 s of each state. A worn pump rattles at four times its speed."""
    label = np.repeat(states, 20 * HERTZ)
    seconds = np.arange(len(label)) / HERTZ
    angle = 2 * np.pi * rng.uniform(1.1, 1.3) * seconds
    rattle = 0.3 * np.sin(4 * angle) * (label == "worn")
    vibration = np.sin(angle) + rattle + rng.normal(0, 0.08, len(label))
    return pd.DataFrame({"run": run, "seconds": seconds, "vibration": vibration, "label": label})


runs = pd.concat([pump_run(run, ["healthy", "worn"]) for run in range(6)], ignore_index=True)
windows = gf.windows(runs, "2s")
print(f"Cut {len(runs):,} rows into {len(windows)} windows ({windows.roles}).")

images = gf.encode(windows, image_size=64, dtype="uint8")
print(f"1. Images for a network: {images.shape}, {images.dtype}.")

model = gf.FieldClassifier(random_state=0)
scores = cross_val_score(model, windows, windows.y, cv=windows.folds(3))
print(f"2. Accuracy on runs that the model has not seen: {scores.mean():.3f}.")

today = pump_run(6, ["healthy", "worn"])
live = model.fit(windows).stream(hop=5, method="predict_proba")
results = [(time, live.push(value)) for time, value in today[["seconds", "vibration"]].to_numpy()]
times, worn = np.array([(time, result[1]) for time, result in results if result is not None]).T
print(f"3. Live: wear begins at 20 s, and is predicted from {times[np.argmax(worn > 0.5)]:.1f} s.")

normal = pump_run(7, ["healthy"] * 5)
tonight = normal[3500:].copy()
tonight.loc[4250:4290, "vibration"] = tonight.loc[4250, "vibration"]
detector = gf.FieldDetector(random_state=0).fit(normal[:3500])
event = detector.find(tonight)[0]
print(f"4. Alarm: the sensor sticks at 85 s, and the score peaks at {event.peak_time:.1f} s.")

figure = plt.figure(figsize=(13, 8.5), layout="constrained")
left, right = figure.subfigures(1, 2, width_ratios=[2, 3])
left.suptitle("A window of each class, and its fields")
gf.plot.gallery(windows, windows.y, axes=left.subplots(4, 2))
live_axes, *anomaly_axes = right.subplots(4, 1, height_ratios=[2, 2, 1, 2])
live_axes.plot(times, worn)
live_axes.axvline(20, color="0.3", linestyle="--", label="wear begins")
live_axes.set_title("Live prediction on a new run", loc="left")
live_axes.set(xlabel="seconds", ylabel="probability of wear")
live_axes.legend()
gf.plot.anomalies(detector, tonight, axes=anomaly_axes)
figure.savefig(FIGURE, dpi=100)
print(f"The picture is in {FIGURE}.")
