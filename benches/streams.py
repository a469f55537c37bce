"""Streams beside per-window NumPy and pyts. An argument may name a signal file, such as an ECG."""

import sys
import time

import gramfield as gf
import numpy as np
import peers
from numpy.lib.stride_tricks import sliding_window_view
from pyts import image
from timing import best_times, duration, fill, header, ratio, row

FRAMES = 20_000


def frame_times(signal, window, field):
    """Return the seconds of each push and image, from the quietest of three runs."""
    runs, clock = [], time.perf_counter
    for _ in range(3):
        stream = gf.Stream(window, field, 64)
        stream.extend(signal[:window])
        out, stamps = stream.image(), [clock()]
        for value in signal[window : window + FRAMES].tolist():
            stream.push(value)
            stream.image(out)
            stamps.append(clock())
        runs.append(np.diff(stamps))
    return min(runs, key=lambda times: np.quantile(times, 0.999))


def against_peers(name, signal, field, window):
    X, times = signal[None, :window], frame_times(signal, window, field)
    function, kind = (
        (peers.gaf, image.GramianAngularField)
        if field == "gasf"
        else (peers.mtf, image.MarkovTransitionField)
    )
    median, (numpy_time, pyts_time) = (
        np.median(times),
        best_times(lambda: function(X, 64), lambda: kind(64).transform(X)),
    )
    row(
        name,
        field.upper(),
        f"{window:,}",
        duration(median),
        duration(np.quantile(times, 0.999)),
        ratio(numpy_time / median),
        ratio(pyts_time / median),
    )


def against_batch(signal, fields, window, hop):
    signal = signal[: window + 3000 * hop]
    windows = sliding_window_view(signal, window)[::hop]
    sliding, batch, limit = best_times(
        lambda: gf.encode_windows(signal, window, hop, fields, 64),
        lambda: gf.encode(windows, fields, 64),
        lambda: fill((len(windows), 64, 64), float),
    )
    row(fields.upper(), f"{window:,}", hop, ratio(batch / sliding), ratio(sliding / limit))


def main():
    rng = np.random.default_rng(0)
    walk = rng.normal(size=4_000_000).cumsum()
    signals = {"Walk": walk} | (
        {"File": gf.datasets.read_signal(sys.argv[1])} if sys.argv[1:] else {}
    )
    header(
        "push and image(out=...) at side 64",
        "Signal",
        "Field",
        "Window",
        "Median",
        "99.9%",
        "× NumPy",
        "× pyts",
    )
    for name, signal in signals.items():
        for field in ("gasf", "mtf"):
            for window in (64, 256, 1024, 16_384):
                against_peers(name, signal, field, window)

    header("A frame at window 65,536", "Signal", "Field", "Mean", "÷ mean at 1,024", "99.9% ÷ mean")
    # In the last, a window holds one more 0 than 1 or the reverse, by turns.
    flipping = np.arange(10**5) % 2 * 1.0
    signals |= {"0/1": 1.0 * (rng.random(10**5) < 0.5), "Flipping median": flipping}
    for name, signal in signals.items():
        for field in ("gasf", "mtf"):
            short, long = (
                frame_times(signal, window - (signal is flipping), field)
                for window in (1024, 65_536)
            )
            row(
                name,
                field.upper(),
                duration(long.mean()),
                ratio(long.mean() / short.mean()),
                ratio(np.quantile(long, 0.999) / long.mean()),
            )

    stream, values = gf.Stream(1024, "gasf", scaling=(walk.min(), walk.max())), walk[:4096].tolist()
    stream.extend(walk[:1024])
    viewing, batch = best_times(
        lambda: [(stream.push(value), stream.view()) for value in values],
        lambda: gf.gasf(walk[:1024]),
    )
    viewing /= len(values)
    print(
        f"\npush and view at window 1,024 with a fixed scale: {duration(viewing)}, "
        f"{batch / viewing:.0f} times batch gasf."
    )

    header("encode_windows at side 64", "Field", "Window", "Hop", "× encode", "÷ fill")
    for field in ("gasf", "mtf"):
        for window in (256, 4096):
            for hop in (1, 4, 16, 64, 256):
                against_batch(walk, field, window, hop)


if __name__ == "__main__":
    main()
