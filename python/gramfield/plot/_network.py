"""Figures of a fitted tiled network."""

from typing import Any

import numpy as np
from matplotlib.ticker import MaxNLocator
from sklearn.utils.validation import check_is_fitted

from .._base import checks
from .._base.errors import InputError
from .._base.types import Array
from .._paper.classifier import TiledCNNClassifier
from .._paper.extractor import FIELD_OFFSETS, FIELD_WEIGHTS
from .._paper.network import TiledCNN
from ._axes import STYLES, colour_bar, grid, show

_SIGNED_COLOURS = "RdBu_r"


def _network(model: Any) -> TiledCNN:
    if not isinstance(model, TiledCNN | TiledCNNClassifier):
        raise TypeError(
            f"this figure needs a TiledCNN or a TiledCNNClassifier, got {type(model).__name__}"
        )
    check_is_fitted(model)
    return model if isinstance(model, TiledCNN) else model.network_


def feature_maps(model: TiledCNN | TiledCNNClassifier, x: Any, *, axes: Any = None) -> Array:
    """Draw an image beside its last feature maps, above the series that their diagonals give.

    This is the paper's Fig. 6. The diagonal of a Gramian field goes through Eq. 10, which recovers
    magnitudes but not signs. Each map is first brought to the field's range.

    Parameters
    ----------
    model : TiledCNN or TiledCNNClassifier
        A fitted model.
    x : array
        One series for a classifier. For a network it is one image `(C, S, S)`, whose first channel
        is taken to be a GASF.
    axes : array of Axes, or None
        Two rows and `1 + n_maps` columns to draw on. None makes a new figure.

    Returns
    -------
    ndarray of Axes

    Examples
    --------
    >>> import gramfield as gf
    >>> images = gf.encode(gf.datasets.make_cbf(9, random_state=0)[0], "gasf", image_size=16)
    >>> gf.plot.feature_maps(gf.TiledCNN(random_state=0).fit(images), images[0]).shape
    (2, 7)
    """
    network = _network(model)
    if isinstance(model, TiledCNN):
        image = np.asarray(x)
        if image.ndim != 3:
            raise InputError(f"x must be one image (channels, S, S), got the shape {image.shape}")
        field = "gasf"
        plane = image[0]
    else:
        image = model.images([x])[0]
        field = checks.one_or_more("fields", model.fields)[0]
        plane = image[0] / FIELD_WEIGHTS.get(field, 1) - FIELD_OFFSETS.get(field, 0)
    maps = network.feature_maps(image[None])[0]

    axes = grid(axes, 2, 1 + len(maps), (2.4, 2.4))
    _draw_plane(plane, field, above=axes[0, 0], below=axes[1, 0])
    # The maps are smaller than the image, so they are drawn over its middle.
    margin = (len(plane) - maps.shape[-1]) / 2
    start = margin - 0.5
    end = len(plane) - margin - 0.5
    for number, values in enumerate(maps):
        above, below = axes[:, 1 + number]
        picture = above.imshow(
            values, "magma", vmin=0, vmax=maps.max(), extent=(start, end, end, start)
        )
        above.set(title=f"Map {number}", xlabel="pixel j")
        curve = (values.diagonal() - values.min()) / (np.ptp(values) or 1)
        if field == "gasf":
            curve = _magnitudes(2 * curve - 1)
        below.plot(margin + np.arange(len(curve)), curve, linewidth=1)
        below.set(xlabel="pixel", xlim=axes[1, 0].get_xlim(), ylim=(-0.05, 1.05))
    colour_bar(picture, list(axes[0, 1:]), "pooled response")
    return axes


def _draw_plane(plane: Array, field: str, above: Any, below: Any) -> None:
    """Draw a field above its diagonal."""
    colour_bar(show(above, plane, field, len(plane)), above, STYLES[field].meaning)
    above.set(xlabel="pixel j", ylabel="pixel i")
    if field == "gasf":
        below.plot(_magnitudes(plane.diagonal()), color="0.2", linewidth=1)
        below.set(xlabel="pixel", ylabel="|value|, from the diagonal")
    else:
        below.plot(plane.diagonal(), color="0.2", linewidth=1)
        below.set(xlabel="pixel", ylabel="diagonal")


def _magnitudes(diagonal: Array) -> Array:
    """Return |x| from a GASF's diagonal, which is 2x² − 1 (Eq. 10)."""
    return np.sqrt((np.clip(diagonal, -1, 1) + 1) / 2)


def filters(model: TiledCNN | TiledCNNClassifier, layer: int = 0, *, axes: Any = None) -> Array:
    """Draw a layer's filters, and their products WWᵀ (the paper's Fig. 7).

    Filters at the same place in the tile are orthonormal, which shows as blocks of the identity.

    Parameters
    ----------
    model : TiledCNN or TiledCNNClassifier
        A fitted model.
    layer : int
        The layer's index, from 0.
    axes : pair of Axes, or None
        Where to draw. None makes a new figure.

    Returns
    -------
    ndarray of two Axes

    Examples
    --------
    >>> import gramfield as gf
    >>> images = gf.encode(gf.datasets.make_cbf(9, random_state=0)[0], image_size=16)
    >>> gf.plot.filters(gf.TiledCNN(random_state=0).fit(images))[0].get_title()
    'Filters of layer 0'
    """
    layers = _network(model).weights_
    layer = checks.count("layer", layer, least=-len(layers), most=len(layers) - 1) % len(layers)
    maps, tile, _, *patch = layers[layer].shape
    by_place = np.moveaxis(layers[layer], 0, 2).reshape(tile * tile, maps, *patch)

    left, right = grid(axes, 1, 2, (5.2, 4))[0]
    _draw_mosaic(by_place, left)
    left.set_title(f"Filters of layer {layer}")
    rows = by_place.reshape(tile * tile * maps, -1)
    products = right.imshow(rows @ rows.T, _SIGNED_COLOURS, vmin=-1, vmax=1)
    colour_bar(products, right, "inner product")
    right.set(title="WWᵀ", xlabel="filter, by place and then map", ylabel="filter")
    return np.array([left, right], object)


def _draw_mosaic(by_place: Array, ax: Any) -> None:
    """Draw filters (places, maps, channels, side, side), with one row of them for each map."""
    places, maps, channels, side, _ = by_place.shape
    # A border of NaN, through which the background shows, separates the filters.
    framed = np.pad(by_place, [(0, 0), (0, 0), (0, 0), (0, 1), (0, 1)], constant_values=np.nan)
    pitch = side + 1
    mosaic = framed.transpose(1, 3, 0, 2, 4).reshape(maps * pitch, -1)[:-1, :-1]
    limit = np.abs(by_place).max()
    colour_bar(ax.imshow(mosaic, _SIGNED_COLOURS, vmin=-limit, vmax=limit), ax, "weight")
    ax.set(xlabel=f"place in the tile ({channels} channels each)", ylabel="map", facecolor="0.3")
    ax.set_xticks((np.arange(places) + 0.5) * channels * pitch - 1, range(places))
    ax.set_yticks((np.arange(maps) + 0.5) * pitch - 1, range(maps))


def convergence(model: TiledCNN | TiledCNNClassifier, *, ax: Any = None) -> Any:
    """Draw each layer's TICA objective against the step.

    Parameters
    ----------
    model : TiledCNN or TiledCNNClassifier
        A fitted model.
    ax : Axes or None
        Where to draw. None makes a new figure.

    Returns
    -------
    Axes

    Examples
    --------
    >>> import gramfield as gf
    >>> images = gf.encode(gf.datasets.make_cbf(9, random_state=0)[0], image_size=16)
    >>> len(gf.plot.convergence(gf.TiledCNN(random_state=0).fit(images)).lines)
    2
    """
    histories = _network(model).objective_history_
    ax = grid(ax, 1, 1, (4.8, 3.4))[0, 0]
    for layer, history in enumerate(histories):
        ax.plot(history / history[0], marker="o", markersize=3, label=f"layer {layer}")
    ax.set(
        title="TICA pretraining",
        xlabel="step",
        ylabel="objective, as a share of its start",
        ylim=(0, 1.05),
    )
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.legend()
    return ax
