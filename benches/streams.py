"""Streams beside per-window NumPy and pyts. An argument may name a signal file, such as an ECG."""

import itertools
import sys
import time

import gramfield as gf
import numpy as np
import peers
from numpy.lib.stride_tricks import sliding_window_view
from pyts import image
from timing import best_times, duration, fill, header, ratio, row

FRAMES = 20_000
SIDE = 64

#: For each field, the NumPy function and the pyts transformer that draw it.
PEERS = {
    "gasf": (peers.gaf, image.GramianAngularField),
    "mtf": (peers.mtf, image.MarkovTransitionField),
}


def frame_times(signal, window, field):
    """Return the seconds of each push and image, from the quietest of three runs."""
    clock = time.perf_counter
    runs = []
    for _ in range(3):
        stream = gf.Stream(window, field, SIDE)
        stream.extend(signal[:window])
        out = stream.image()
        samples = signal[window : window + FRAMES].tolist()
        stamps = [clock()]
        for sample in samples:
            stream.push(sample)
            stream.image(out)
            stamps.append(clock())
        runs.append(np.diff(stamps))
    return min(runs, key=slowest)


def slowest(times):
    return np.quantile(times, 0.999)


def peer_times(X, field):
    function, transformer = PEERS[field]
    return best_times(lambda: function(X, SIDE), lambda: transformer(SIDE).transform(X))


def against_peers(signals):
    columns = ("Signal", "Field", "Window", "Median", "99.9%", "× NumPy", "× pyts")
    header(f"push and image(out=...) at side {SIDE}", *columns)
    for name, field, window in itertools.product(signals, PEERS, (64, 256, 1024, 16_384)):
        times = frame_times(signals[name], window, field)
        median = np.median(times)
        ratios = [ratio(peer / median) for peer in peer_times(signals[name][None, :window], field)]
        row(name, field.upper(), f"{window:,}", duration(median), duration(slowest(times)), *ratios)


def long_windows(signals, rng):
    header("A frame at window 65,536", "Signal", "Field", "Mean", "÷ mean at 1,024", "99.9% ÷ mean")
    cases = [(name, signal, 1024, 65_536) for name, signal in signals.items()]
    cases.append(("0/1", rng.integers(2, size=10**5).astype(float), 1024, 65_536))
    # A window of odd length holds one more 0 than 1, and then the reverse, by turns.
    cases.append(("Flipping median", np.arange(10.0**5) % 2, 1023, 65_535))
    for (name, signal, short_window, long_window), field in itertools.product(cases, PEERS):
        short = frame_times(signal, short_window, field)
        long = frame_times(signal, long_window, field)
        growth = ratio(long.mean() / short.mean())
        row(name, field.upper(), duration(long.mean()), growth, ratio(slowest(long) / long.mean()))


def view_against_batch(signal):
    stream = gf.Stream(1024, "gasf", scaling=(signal.min(), signal.max()))
    stream.extend(signal[:1024])
    samples = signal[:4096].tolist()

    def push_and_view():
        for sample in samples:
            stream.push(sample)
            stream.view()

    all_views, batch = best_times(push_and_view, lambda: gf.gasf(signal[:1024]))
    one_view = all_views / len(samples)
    print(
        f"\npush and view at window 1,024 with a fixed scale: {duration(one_view)}, "
        f"{batch / one_view:.0f} times batch gasf."
    )


def windows_against_batch(signal, field, window, hop):
    signal = signal[: window + 3000 * hop]
    windows = sliding_window_view(signal, window)[::hop]
    sliding, batch, limit = best_times(
        lambda: gf.encode_windows(signal, window, hop, field, SIDE),
        lambda: gf.encode(windows, field, SIDE),
        lambda: fill((len(windows), SIDE, SIDE), float),
    )
    row(field.upper(), f"{window:,}", hop, ratio(batch / sliding), ratio(sliding / limit))


def main():
    rng = np.random.default_rng(0)
    walk = rng.normal(size=1_000_000).cumsum()
    signals = {"Walk": walk}
    if len(sys.argv) > 1:
        signals["File"] = gf.datasets.read_signal(sys.argv[1])

    against_peers(signals)
    long_windows(signals, rng)
    view_against_batch(walk)
    header(f"encode_windows at side {SIDE}", "Field", "Window", "Hop", "× encode", "÷ fill")
    for field, window, hop in itertools.product(PEERS, (256, 4096), (1, 4, 16, 64, 256)):
        windows_against_batch(walk, field, window, hop)


if __name__ == "__main__":
    main()
