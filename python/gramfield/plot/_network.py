"""Figures of a fitted tiled network."""

from typing import Any

import numpy as np
from matplotlib.ticker import MaxNLocator
from sklearn.utils.validation import check_is_fitted

from .._base import checks
from .._base.types import Array
from .._paper.classifier import TiledCNNClassifier
from .._paper.network import TiledCNN
from .._paper.pipeline import LIFTS, WEIGHTS
from ._axes import STYLES, colour_bar, grid, show


def _network(model: Any) -> TiledCNN:
    if not isinstance(model, TiledCNN | TiledCNNClassifier):
        raise TypeError(
            f"this figure needs a TiledCNN or a TiledCNNClassifier, got {type(model).__name__}"
        )
    check_is_fitted(model)
    return model if isinstance(model, TiledCNN) else model.network_


def feature_maps(model: TiledCNN | TiledCNNClassifier, x: Any, *, axes: Any = None) -> Array:
    """Draw an image beside its last feature maps, above the series that their diagonals give.

    This is the paper's Fig. 6. ``x`` is one series for a classifier, or one image ``(C, S, S)``
    for a network, whose first channel is then taken to be a GASF. ``axes`` has two rows and
    ``1 + n_maps`` columns. The diagonal of a Gramian field goes through Eq. 10, which recovers
    magnitudes but not signs; each map is first brought to the field's range.
    """
    network = _network(model)
    if isinstance(model, TiledCNN):
        image, name = np.asarray(x), "gasf"
    else:
        image, name = model.images([x])[0], checks.one_or_more("fields", model.fields)[0]
    maps = network.feature_maps(image[None])[0]
    image = image if model is network else image / WEIGHTS.get(name, 1) - LIFTS.get(name, 0)

    def rebuilt(diagonal: Array) -> Array:
        return np.sqrt((np.clip(diagonal, -1, 1) + 1) / 2) if name == "gasf" else diagonal

    axes, side = grid(axes, 2, 1 + len(maps), (2.4, 2.4)), image.shape[-1]
    colour_bar(show(axes[0, 0], image[0], name, side), axes[0, 0], STYLES[name][1])
    axes[0, 0].set(xlabel="pixel j", ylabel="pixel i")
    axes[1, 0].plot(rebuilt(image[0].diagonal()), color="0.2", linewidth=1)
    axes[1, 0].set(
        xlabel="pixel", ylabel="|value|, from the diagonal" if name == "gasf" else "diagonal"
    )
    margin = (side - maps.shape[-1]) / 2
    for number, (values, above, below) in enumerate(
        zip(maps, axes[0, 1:], axes[1, 1:], strict=True)
    ):
        edges = (margin - 0.5, side - margin - 0.5)
        picture = above.imshow(
            values, "magma", vmin=0, vmax=maps.max(), extent=(*edges, *edges[::-1])
        )
        above.set(title=f"Map {number}", xlabel="pixel j")
        level = (values.diagonal() - values.min()) / (np.ptp(values) or 1)
        below.plot(
            margin + np.arange(len(level)),
            rebuilt(2 * level - 1) if name == "gasf" else level,
            linewidth=1,
        )
        below.set(xlabel="pixel", xlim=axes[1, 0].get_xlim(), ylim=(-0.05, 1.05))
    colour_bar(picture, list(axes[0, 1:]), "pooled response")
    return axes


def filters(model: TiledCNN | TiledCNNClassifier, layer: int = 0, *, axes: Any = None) -> Array:
    """Draw a layer's filters, and their products WWᵀ (the paper's Fig. 7), on two axes.

    Filters at the same place in the tile are orthonormal, which shows as blocks of the identity.
    """
    layers = _network(model).weights_
    weights = layers[checks.count("layer", layer, least=-len(layers), most=len(layers) - 1)]
    maps, tile, _, channels, side, _ = weights.shape
    by_place = weights.transpose(1, 2, 0, 3, 4, 5).reshape(tile * tile, maps, channels, side, side)
    # A border of NaN separates the filters.
    framed = np.pad(by_place, [(0, 0)] * 3 + [(0, 1)] * 2, constant_values=np.nan)
    mosaic = framed.transpose(1, 3, 0, 2, 4).reshape(maps * (side + 1), -1)[:-1, :-1]
    left, right = axes = grid(axes, 1, 2, (5.2, 4))[0]
    limit, colours = np.abs(weights).max(), STYLES["gasf"][2]
    colour_bar(left.imshow(mosaic, colours, vmin=-limit, vmax=limit), left, "weight")
    left.set(
        title=f"Filters of layer {layer % len(layers)}",
        xlabel=f"place in the tile ({channels} channels each)",
        ylabel="map",
    )
    left.set_facecolor("0.3")
    left.set_xticks((np.arange(tile * tile) + 0.5) * channels * (side + 1) - 1, range(tile * tile))
    left.set_yticks((np.arange(maps) + 0.5) * (side + 1) - 1, range(maps))
    rows = by_place.reshape(tile * tile * maps, -1)
    colour_bar(right.imshow(rows @ rows.T, colours, vmin=-1, vmax=1), right, "inner product")
    right.set(title="WWᵀ", xlabel="filter, by place and then map", ylabel="filter")
    return axes


def convergence(model: TiledCNN | TiledCNNClassifier, *, ax: Any = None) -> Any:
    """Draw each layer's TICA objective against the step.

    Examples
    --------
    >>> images = encode(datasets.make_cbf(9, random_state=0)[0], image_size=16)
    >>> len(convergence(TiledCNN(random_state=0).fit(images)).lines)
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
