"""A feature bank written from its equations, slowly and in double precision, on whole series."""

import itertools

import numpy as np

ROUNDING = 2e-6


def cleaned(series, sources, number):
    """Return one source of a series, which must be short enough that all its samples are polled."""
    x = np.array(series[sources.channel[number]], float)
    median = np.sort(x)[len(x) // 2]
    distances = np.abs(x - median)
    if distances.max() > sources.least_spike[number]:
        spread = np.sort(distances)[len(x) - 1 - int(np.ceil(len(x) / 10))]
        tolerance = max(sources.least_spike[number], sources.spike_ratio[number] * spread)
        (good,) = np.nonzero(distances <= tolerance)
        x = np.interp(np.arange(len(x)), good, x[good])
    if sources.standardize[number]:
        x = (x - x.mean()) / x.std()
    return x - x[-1] if sources.from_last[number] else x


def spectrogram(x, layout):
    """Return the logarithm of the relative power, as (ranges, frames)."""
    starts = range(0, max(0, len(x) - layout.frame) + 1, layout.hop)
    frames = np.array([x[start : start + layout.frame] for start in starts])
    frames = frames - frames.mean(axis=1, keepdims=True)
    tapered = frames * np.hanning(layout.frame + 2)[1 : 1 + frames.shape[1]]
    power = np.abs(np.fft.rfft(tapered, layout.frame)) ** 2
    power /= power[:, layout.edges[0] : layout.edges[-1]].mean()
    ranges = [power[:, low:high].mean(axis=1) for low, high in itertools.pairwise(layout.edges)]
    return np.log(np.array(ranges) + 1e-4)


def signal(bank, series, number):
    """Return one of the signals that the bands read."""
    if bank.spectrogram is None:
        return cleaned(series, bank.sources, number)
    source, index = divmod(number, bank.spectrogram.n_ranges)
    return spectrogram(cleaned(series, bank.sources, source), bank.spectrogram)[index]


def aspect(x, is_change, dilation):
    """Return the mean of the points around each time, or the change across them."""
    times = np.arange(len(x))[:, None] - dilation // 2 + np.arange(dilation + 1)
    around = x[times.clip(0, len(x) - 1)]
    return around[:, -1] - around[:, 0] if is_change else around[:, :-1].mean(axis=1)


def aspects(bank, band, series):
    """Return the aspects of a band's rows and of its columns, in the eighths that limits are in."""
    bands = bank.bands
    sides = [signal(bank, series, number) for number in bands.signals[band]]
    return [aspect(x, bands.is_change[band], bands.dilation[band]) / 8 for x in sides]


def visited_times(bands, band, length):
    step = max(1, min(bands.stride[band], length // bands.fewest_times))
    return np.arange((length - 1) % step // 2, length, step)


def responses(bank, band, series, times):
    """Return the filters' responses at `times`, as (fields, times, filters)."""
    dilation = bank.bands.dilation[band]
    lag = bank.bands.lag[band]
    rows, columns = (
        np.arccos(np.interp(values, limits, (-0.5, 1)))
        for values, limits in zip(aspects(bank, band, series), bank.limits[band], strict=True)
    )
    row_times = times[:, None] - (lag + 3) * dilation // 2 + dilation * np.arange(4)
    a = rows.take(row_times, mode="clip")[:, :, None]
    b = columns.take(row_times + lag * dilation, mode="clip")[:, None, :]
    patches = np.stack([np.cos(a + b), np.sin(a - b), np.abs(np.cos(a) - np.cos(b))])
    return patches.reshape(3, len(times), 16) @ bank.bands.filters[band]


def statistics(responses, bias):
    """Return each statistic, by name, of responses of shape (times, filters)."""
    n = len(responses)
    on = responses > bias
    runs = [np.diff(np.flatnonzero(np.diff(np.r_[0, column, 0])))[::2] for column in on.T]
    rivals = responses.reshape(n, 8, 4)
    quarters = [on[q * n // 4 : (q + 1) * n // 4] for q in range(4)]
    return {
        "on": on.mean(axis=0),
        **{
            f"on_quarter{q + 1}": part.sum(axis=0) / max(1, len(part))
            for q, part in enumerate(quarters)
        },
        "peak": (responses - bias).max(axis=0),
        "excess": np.sqrt(np.maximum(responses - bias, 0).mean(axis=0)),
        "longest_stretch": np.sqrt([max(lengths, default=0) / n for lengths in runs]),
        "stretches": np.sqrt([len(lengths) / n for lengths in runs]),
        "wins": (rivals >= rivals.max(axis=1, keepdims=True) - ROUNDING).mean(axis=0).ravel(),
    }


def named_features(bank, series):
    """Return the pooled features of one series, (channels, time), by band, field and statistic."""
    features = {}
    for band in range(len(bank.bands)):
        times = visited_times(bank.bands, band, len(signal(bank, series, 0)))
        by_field = responses(bank, band, series, times)
        for field, name in enumerate(["gasf", "gadf", "recurrence"]):
            for statistic, values in statistics(by_field[field], bank.biases[band, field]).items():
                features[band, name, statistic] = values
    return features


def features(bank, series):
    return np.concatenate(list(named_features(bank, series).values()))


def limits(bank, band, sample, margin):
    """Return the 0.1% and 99.9% points of a band's aspects, the lower less a margin."""
    pooled = np.sort(np.hstack([aspects(bank, band, series) for series in sample]))
    clipped = pooled.shape[1] // 1000
    least = pooled[:, clipped]
    greatest = pooled[:, -1 - clipped]
    return np.stack([least - margin * (greatest - least), greatest], axis=1)


def biases(bank, band, sample, quantiles):
    """Return quantiles of the responses at about 24 staggered times in each of twelve series."""
    few = sample[:12]
    found = []
    for index, series in enumerate(few):
        step = -(-series.shape[1] // 24)
        times = np.arange(0, series.shape[1], step) + index * step // len(few)
        found.append(responses(bank, band, series, times))
    ordered = np.sort(np.concatenate(found, axis=1), axis=1)
    ranks = (quantiles * ordered.shape[1]).astype(int)
    return np.take_along_axis(ordered, ranks[:, None], axis=1)[:, 0] + ROUNDING
