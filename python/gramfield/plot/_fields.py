"""Figures of series and their fields."""

from typing import Any

import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.ticker import MaxNLocator

from .._base import checks
from .._base.arrays import to_floats
from .._base.batch import Batch, padding
from .._base.errors import InputError, option
from .._base.labels import as_labels
from .._base.types import Array, Field, Fields, ImageSize, Range, Strategy
from .._fields.functions import encode
from .._fields.options import DEFAULT, FIELDS, ImageOptions
from .._fields.pooled import learn_edges
from .._fields.summaries import paa, transition_matrix
from .._paper.trajectories import HilbertEncoder
from .._tables.inputs import as_batch
from ._axes import STYLES, colour_bar, grid, literal, show

#: Unless asked otherwise, a longer series is reduced to this many pixels, more than a panel shows.
_MOST_PIXELS = 512

#: More panels than this take minutes to lay out, and cannot be read.
_MOST_PANELS = 200

#: The characters of a label that fit above a panel of the gallery.
_LONGEST_TITLE = 30

#: A Hilbert curve of a higher order is a solid grey square on the page.
_HIGHEST_ORDER = 8

_SERIES_COLOUR = "0.2"


def one_series(x: Any) -> Array:
    """Return a single series as floats, without its padding."""
    batch = as_batch(x)
    if len(batch) * batch.channels != 1:
        raise InputError(
            f"this figure shows one series, but got the shape {(*batch.shape, batch.length)}"
        )
    series = to_floats(batch.series[0])
    return series[0, : series.shape[1] - padding(series)]


def _image(series: Array, name: str, image_size: ImageSize, **options: Any) -> Array:
    if image_size is None:
        image_size = min(len(series), _MOST_PIXELS)
    options = {"missing": "interpolate", **options, "dtype": float}
    field_name: Any = checks.choice("name", name, FIELDS)
    return encode(series, field_name, image_size, **options)[0]


def _plot_series(ax: Any, series: Array) -> None:
    ax.plot(series, color=_SERIES_COLOUR, linewidth=1)
    ax.set(title="Series", xlabel="time", ylabel="value")


def _meaning(name: str, options: dict[str, Any]) -> str:
    if name == "recurrence" and options.get("threshold") is not None:
        return "recurrent"
    return STYLES[name].meaning


def _show_with_bar(ax: Any, image: Array, name: str, length: int, meaning: str) -> None:
    colour_bar(show(ax, image, name, length, image.max() or 1), ax, meaning)


def field(
    x: Any, name: Field = "gasf", image_size: ImageSize = None, *, ax: Any = None, **options: Any
) -> Any:
    """Draw one field of one series.

    Parameters
    ----------
    x : array-like
        One series. Its gaps are filled.
    name : {"gasf", "gadf", "mtf", "recurrence"}
        The field.
    image_size : int, float or None
        As in `gramfield.encode`, except that None gives at most 512 pixels.
    ax : matplotlib Axes or None
        Where to draw. None makes a new figure.
    **options
        The other options of `gramfield.encode`.

    Returns
    -------
    matplotlib Axes

    Examples
    --------
    >>> import gramfield as gf
    >>> import numpy as np
    >>> gf.plot.field(np.sin(np.arange(100) / 8), "gadf").get_title()
    'GADF'
    """
    series = one_series(x)
    image = _image(series, name, image_size, **options)
    ax = grid(ax, 1, 1)[0, 0]
    _show_with_bar(ax, image, name, len(series), _meaning(name, options))
    return ax


def gaf(
    x: Any,
    image_size: ImageSize = None,
    *,
    name: Field = "gasf",
    sample_range: Range = DEFAULT.sample_range,
    axes: Any = None,
) -> Array:
    """Draw a series, its polar form and its Gramian field, as in the paper's Fig. 1.

    Parameters
    ----------
    x, image_size
        As in `field`.
    name : {"gasf", "gadf"}
        The field.
    sample_range : (float, float)
        As in `gramfield.encode`.
    axes : three matplotlib Axes, or None
        Where to draw; the second must be polar. None makes a new figure.

    Returns
    -------
    ndarray of three matplotlib Axes
    """
    series = one_series(x)
    checks.choice("name", name, ("gasf", "gadf"))
    image = _image(series, name, image_size, sample_range=sample_range)
    axes = grid(axes, 1, 3, polar=1)[0]
    line, polar, picture = axes
    if polar.name != "polar":
        raise InputError("the second of the axes must have projection='polar'")
    _plot_series(line, series)
    _plot_polar(polar, paa(series, len(image), missing="interpolate"), sample_range)
    _show_with_bar(picture, image, name, len(series), STYLES[name].meaning)
    return axes


def _plot_polar(ax: Any, means: Array, sample_range: Range | None) -> None:
    cosines = means
    if sample_range is not None:
        low, high = sample_range
        cosines = low + (high - low) * (means - means.min()) / (np.ptp(means) or 1)
    radii = np.arange(1, len(means) + 1) / len(means)
    ax.plot(np.arccos(np.clip(cosines, -1, 1)), radii, linewidth=1)
    ax.set(
        title="Polar form",
        thetalim=(0, np.pi),
        rticks=[0.5, 1],
        xlabel="radius: time; angle φ: arccos of the value",
    )


def mtf(
    x: Any,
    image_size: ImageSize = None,
    *,
    n_bins: int = DEFAULT.n_bins,
    strategy: Strategy = DEFAULT.strategy,
    axes: Any = None,
) -> Array:
    """Draw a series with its bins, its transition matrix and its MTF, as in the paper's Fig. 3.

    Parameters
    ----------
    x, image_size
        As in `field`.
    n_bins, strategy
        As in `gramfield.encode`.
    axes : three matplotlib Axes, or None
        Where to draw. None makes a new figure.

    Returns
    -------
    ndarray of three matplotlib Axes
    """
    series = one_series(x)
    image = _image(series, "mtf", image_size, n_bins=n_bins, strategy=strategy)
    encoder = ImageOptions(image_size=1, n_bins=n_bins, strategy=strategy).encoder(None, 1)
    edges = learn_edges(as_batch(series), encoder, interpolate=True, threads=None)[0]
    chances = transition_matrix(series, n_bins=n_bins, strategy=strategy, missing="interpolate")

    axes = grid(axes, 1, 3)[0]
    line, matrix, picture = axes
    _plot_series(line, series)
    line.hlines(edges, 0, len(series) - 1, "C0", linewidth=0.7, linestyles="dashed")
    line.set_title(f"Series and its {n_bins} bins")
    _show_transitions(matrix, chances)
    _show_with_bar(picture, image, "mtf", len(series), STYLES["mtf"].meaning)
    return axes


def _show_transitions(ax: Any, chances: Array) -> None:
    style = STYLES["mtf"]
    picture = ax.imshow(chances, style.colour_map, vmin=style.low, vmax=style.high)
    ax.set(title="Transition matrix", xlabel="to bin", ylabel="from bin")
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_locator(MaxNLocator(8, integer=True))
    colour_bar(picture, ax, style.meaning)


def gallery(
    X: Any,
    y: Any = None,
    fields: Fields = DEFAULT.fields,
    image_size: ImageSize = None,
    *,
    per_class: int = 1,
    max_classes: int = 6,
    channel: int = 0,
    axes: Any = None,
    **options: Any,
) -> Array:
    """Draw the first series of each class above their fields, as in the paper's Fig. 2 and 4.

    Parameters
    ----------
    X : array-like
        A batch, in any form that `gramfield.encode` takes.
    y : array-like or None
        The labels, or a regression's targets. Windows bring their own. With fractional targets or
        none, the first `max_classes` series are drawn.
    fields : sequence of {"gasf", "gadf", "mtf", "recurrence"}
        The fields, one a row.
    image_size : int, float or None
        As in `field`.
    per_class, max_classes : int
        The most series of one class, and the most classes.
    channel : int
        The channel that is drawn.
    axes : array of matplotlib Axes, or None
        Where to draw: one column for each series, and one row for it and for each field. None
        makes a new figure.
    **options
        The other options of `gramfield.encode`.

    Returns
    -------
    ndarray of matplotlib Axes

    Examples
    --------
    >>> import gramfield as gf
    >>> X, y = gf.datasets.make_cbf(9, random_state=0)
    >>> gf.plot.gallery(X, y, per_class=2).shape
    (4, 6)
    """
    batch = as_batch(X)
    names = checks.one_or_more("fields", fields)
    channel = checks.count("channel", channel, least=0, most=batch.channels - 1)
    per_class = checks.count("per_class", per_class)
    max_classes = checks.count("max_classes", max_classes)
    titles = _choose_series(batch, batch.y if y is None else y, per_class, max_classes)
    if len(titles) * (1 + len(names)) > _MOST_PANELS:
        raise InputError(
            f"the gallery would have over {_MOST_PANELS} panels; lower {option('per_class')} or "
            f"{option('max_classes')}"
        )
    series = [one_series(batch.series[index][channel]) for index in titles]
    images = [[_image(values, name, image_size, **options) for values in series] for name in names]

    # The columns share an extra inch for the colour bars.
    axes = grid(axes, 1 + len(names), len(series), (2.5 + 1 / len(series), 2.3))
    for ax, values, title in zip(axes[0], series, titles.values(), strict=True):
        _plot_series(ax, values)
        ax.set_title(title)
    for row, name, row_images in zip(axes[1:], names, images, strict=True):
        greatest = max(image.max() for image in row_images) or 1
        for ax, image, values in zip(row, row_images, series, strict=True):
            picture = show(ax, image, name, len(values), greatest)
        colour_bar(picture, list(row), _meaning(name, options))
    return axes


def _choose_series(batch: Batch, y: Any, per_class: int, max_classes: int) -> dict[int, str]:
    """Return the numbers of the series to draw, in order, each with its title."""
    first_series = range(min(len(batch), max_classes))
    if y is None:
        return {index: f"series {index}" for index in first_series}
    if _are_targets(y):
        if len(y) != len(batch):
            raise InputError(f"there are {len(batch):,} series, but {len(y):,} targets")
        targets = np.asarray(y).reshape(len(batch), -1)
        return {index: ", ".join(f"{t:.4g}" for t in targets[index]) for index in first_series}
    members: dict[Any, list[int]] = {}
    for index, label in enumerate(as_labels(y, len(batch), "gallery")):
        members.setdefault(label, []).append(index)
    titles = {}
    for label in list(members)[:max_classes]:
        for index in members[label][:per_class]:
            titles[index] = literal(str(label)[:_LONGEST_TITLE])
    return titles


def _are_targets(y: Any) -> bool:
    try:
        values = np.asarray(y)
    except ValueError:  # Labels such as tuples of unequal lengths.
        return False
    if values.dtype.kind != "f" or values.ndim == 0:
        return False
    has_fractions = np.any(values[np.isfinite(values)] % 1)
    return bool(has_fractions) or values.size > len(values)


def hilbert(track: Any, order: int = 3, *, box: Any = None, axes: Any = None) -> Array:
    """Draw a track on its Hilbert curve, beside the series that results, as in the paper's Fig. 9.

    Parameters
    ----------
    track : array-like of shape (2, n)
        The track's x and y over time.
    order : int
        The curve has `4**order` cells. It may be up to 8.
    box : ((x_min, x_max), (y_min, y_max)) or None
        What the curve covers, such as a fitted `box_`. None is the track's own.
    axes : two matplotlib Axes, or None
        Where to draw. None makes a new figure.

    Returns
    -------
    ndarray of two matplotlib Axes
    """
    order = checks.count("order", order, most=_HIGHEST_ORDER)
    encoder = HilbertEncoder(order, missing="interpolate").fit([track if box is None else box])
    series = encoder.transform([track])[0]

    axes = grid(axes, 1, 2, (4.6, 3.8))[0]
    plane, line = axes
    _plot_curve(plane, encoder, order)
    _plot_track(plane, np.asarray(track, float).T)
    plane.set(title=f"Track and Hilbert curve of order {order}", xlabel="x", ylabel="y")
    line.step(np.arange(len(series)), series, where="mid", color=_SERIES_COLOUR, linewidth=1)
    line.set(
        title="Series", xlabel="time", ylabel="cell along the curve", ylim=(-0.5, 4**order - 0.5)
    )
    return axes


def _plot_curve(ax: Any, encoder: HilbertEncoder, order: int) -> None:
    """Join the centres of the cells, in the order that the encoder numbers them."""
    cells_a_side = 2**order
    shares = (np.arange(cells_a_side) + 0.5) / cells_a_side
    sides = [low + (high - low) * shares for low, high in encoder.box_]
    centres = np.reshape(np.meshgrid(*sides), (2, -1))
    x, y = centres[:, encoder.transform([centres])[0].argsort()]
    ax.plot(x, y, color="0.75", linewidth=min(1, 16 / cells_a_side), zorder=0)


def _plot_track(ax: Any, points: Array) -> None:
    """Draw (n, 2) points as a line coloured by time, with a dot at its start."""
    steps = LineCollection(
        list(np.stack([points[:-1], points[1:]], axis=1)),
        array=np.arange(len(points) - 1),
        cmap="plasma",
        clim=(0, len(points)),
    )
    ax.add_collection(steps)
    ax.plot(*points[0], "o", color=steps.cmap(0.0))
    colour_bar(steps, ax, "time")
