"""Figures of series and their fields."""

from typing import Any

import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.ticker import MaxNLocator

from .._base import checks
from .._base.arrays import to_floats
from .._base.batch import padding
from .._base.labels import as_labels
from .._base.types import Array, Field, Fields, ImageSize, Range, Strategy
from .._fields.functions import encode, paa, transition_matrix
from .._fields.transformers import MarkovTransitionField
from .._paper.trajectories import HilbertEncoder
from .._tables.inputs import as_batch
from ._axes import STYLES, colour_bar, grid, literal, show

#: Unless asked otherwise, a longer series is reduced to this many pixels.
_MOST_PIXELS = 512
_MOST_PANELS = 200


def one_series(x: Any) -> Array:
    """Return a single series as floats, without its padding."""
    batch = as_batch(x)
    if len(batch) * batch.channels != 1:
        raise ValueError(
            f"this figure shows one series, but got the shape {(*batch.shape, batch.length)}"
        )
    series = to_floats(batch.series[0])
    return series[0, : series.shape[1] - padding(series)]


def _image(series: Array, name: Field, image_size: ImageSize, **options: Any) -> Array:
    size = min(len(series), _MOST_PIXELS) if image_size is None else image_size
    return encode(series, name, size, **{"missing": "interpolate", **options, "dtype": float})[0]


def _plot_series(ax: Any, series: Array) -> None:
    ax.plot(series, color="0.2", linewidth=1)
    ax.set(title="Series", xlabel="time", ylabel="value")


def field(
    x: Any, name: Field = "gasf", image_size: ImageSize = None, *, ax: Any = None, **options: Any
) -> Any:
    """Draw one field of one series, with the options of :func:`gramfield.encode`.

    Examples
    --------
    >>> field(np.sin(np.arange(100) / 8), "gadf").get_title()
    'GADF'
    """
    series = one_series(x)
    image = _image(series, name, image_size, **options)
    ax = grid(ax, 1, 1)[0, 0]
    is_binary = name == "recurrence" and options.get("threshold") is not None
    picture = show(ax, image, name, len(series), 1 if is_binary else None)
    colour_bar(picture, ax, "recurrent" if is_binary else STYLES[name][1])
    return ax


def gaf(
    x: Any,
    image_size: ImageSize = None,
    *,
    name: Field = "gasf",
    sample_range: Range = (-1, 1),
    axes: Any = None,
) -> Array:
    """Draw a series, its polar form and its Gramian field (the paper's Fig. 1) on three axes.

    The second of ``axes`` must be polar.
    """
    series, name = one_series(x), checks.choice("name", name, ("gasf", "gadf"))  # type: ignore[assignment]
    side = len(_image(series, name, image_size, sample_range=sample_range))
    reduced, (low, high) = paa(series, side, missing="interpolate"), sample_range
    cosines = low + (high - low) * (reduced - reduced.min()) / (np.ptp(reduced) or 1)
    line, polar, picture = axes = grid(axes, 1, 3, polar=1)[0]
    if polar.name != "polar":
        raise ValueError("the second of the axes must have projection='polar'")
    _plot_series(line, series)
    polar.plot(np.arccos(np.clip(cosines, -1, 1)), np.arange(1, side + 1) / side, linewidth=1)
    polar.set(
        title="Polar form",
        thetalim=(0, np.pi),
        rticks=[0.5, 1],
        xlabel="radius: time; angle φ: arccos of the value",
    )
    field(series, name, side, ax=picture, sample_range=sample_range)
    return axes


def mtf(
    x: Any,
    image_size: ImageSize = None,
    *,
    n_bins: int = 8,
    strategy: Strategy = "quantile",
    axes: Any = None,
) -> Array:
    """Draw a series' bins, its transition matrix and its MTF (the paper's Fig. 3) on three axes."""
    series = one_series(x)
    options: dict[str, Any] = {"n_bins": n_bins, "strategy": strategy, "missing": "interpolate"}
    edges = MarkovTransitionField(1, bin_edges="dataset", **options).fit(series[None]).bin_edges_[0]
    line, matrix, picture = axes = grid(axes, 1, 3)[0]
    _plot_series(line, series)
    line.hlines(edges, 0, len(series) - 1, "C0", linewidth=0.7, linestyles="dashed")
    line.set_title(f"Series and its {n_bins} bins")
    chances = matrix.imshow(transition_matrix(series, **options), STYLES["mtf"][2], vmin=0, vmax=1)
    matrix.set(title="Transition matrix", xlabel="to bin", ylabel="from bin")
    for axis in (matrix.xaxis, matrix.yaxis):
        axis.set_major_locator(MaxNLocator(8, integer=True))
    colour_bar(chances, matrix, STYLES["mtf"][1])
    field(series, "mtf", image_size, ax=picture, **options)
    return axes


def gallery(
    X: Any,
    y: Any = None,
    fields: Fields = ("gasf", "mtf"),
    image_size: ImageSize = None,
    *,
    per_class: int = 1,
    max_classes: int = 6,
    channel: int = 0,
    axes: Any = None,
    **options: Any,
) -> Array:
    """Draw the first series of each class above their fields (the paper's Fig. 2 and 4).

    There is one column of ``axes`` a series, and one row for it and for each field. Without
    ``y``, the first ``max_classes`` series are drawn. The options are those of
    :func:`gramfield.encode`.

    Examples
    --------
    >>> gallery(*datasets.make_cbf(9, random_state=0), per_class=2).shape
    (3, 6)
    """
    batch, names = as_batch(X), checks.one_or_more("fields", fields)
    channel = checks.count("channel", channel, least=0, most=batch.channels - 1)
    per_class, most = (
        checks.count("per_class", per_class),
        checks.count("max_classes", max_classes),
    )
    members: dict[Any, list[int]] = {}
    for index, label in enumerate(
        range(min(len(batch), most)) if y is None else as_labels(y, len(batch), "gallery")
    ):
        members.setdefault(label, []).append(index)
    chosen = [
        (label, index) for label in list(members)[:most] for index in members[label][:per_class]
    ]
    if len(chosen) * (1 + len(names)) > _MOST_PANELS:
        raise ValueError(
            f"the gallery would have over {_MOST_PANELS} panels; lower per_class or max_classes"
        )
    series = [one_series(batch.series[index][channel]) for _, index in chosen]
    images = [[_image(values, name, image_size, **options) for values in series] for name in names]

    axes = grid(axes, 1 + len(names), len(chosen), (2.5 + 1 / len(chosen), 2.3))
    for ax, values, (label, index) in zip(axes[0], series, chosen, strict=True):
        _plot_series(ax, values)
        ax.set_title(f"series {index}" if y is None else literal(label)[:30])
    for row, name, drawn in zip(axes[1:], names, images, strict=True):
        greatest = max(image.max() for image in drawn) or 1
        pictures = [
            show(ax, image, name, len(values), greatest)
            for ax, image, values in zip(row, drawn, series, strict=True)
        ]
        colour_bar(pictures[0], list(row), STYLES[name][1])
    return axes


def hilbert(track: Any, order: int = 3, *, box: Any = None, axes: Any = None) -> Array:
    """Draw a track ``(2, n)`` on its Hilbert curve, beside its series (the paper's Fig. 9).

    ``box`` is ``((x_min, x_max), (y_min, y_max))``, such as a fitted ``box_``; None is the track's.
    """
    order = checks.count("order", order, most=8)
    encoder = HilbertEncoder(order, missing="interpolate").fit([track if box is None else box])
    (series,), cells = encoder.transform([track]), 2**order
    centres = [low + (high - low) * (np.arange(cells) + 0.5) / cells for low, high in encoder.box_]
    points = np.reshape(np.meshgrid(*centres), (2, -1))
    plane, line = axes = grid(axes, 1, 2, (4.6, 3.8))[0]
    plane.plot(
        *points[:, encoder.transform([points])[0].argsort()],
        color="0.75",
        linewidth=min(1, 16 / cells),
        zorder=0,
    )
    path = np.transpose(np.asarray(track, float))
    steps = LineCollection(
        list(np.stack([path[:-1], path[1:]], axis=1)),
        array=np.arange(len(path) - 1),
        cmap="plasma",
        clim=(0, len(path)),
    )
    plane.add_collection(steps)
    plane.plot(*path[0], "o", color=steps.cmap(0.0))
    plane.set(title=f"Track and Hilbert curve of order {order}", xlabel="x", ylabel="y")
    colour_bar(steps, plane, "time")
    line.step(np.arange(len(series)), series, where="mid", color="0.2", linewidth=1)
    line.set(
        title="Series", xlabel="time", ylabel="cell along the curve", ylim=(-0.5, 4**order - 0.5)
    )
    return axes
