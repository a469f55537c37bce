"""The evidence behind one prediction, drawn under its series."""

from typing import Any

import numpy as np
from matplotlib.colors import Normalize

from .._base.arrays import real_array, to_floats
from .._base.errors import InputError
from .._base.types import Array
from ._axes import colour_bar, grid, literal

#: The most channels that are drawn. They are those with the most evidence.
_MOST_CHANNELS = 6

#: The size of the figure, in inches: its width, the height of a channel, and that of its labels.
_WIDTH = 9.0
_CHANNEL_HEIGHT = 1.4
_LABELS_HEIGHT = 1.5

#: The colours stop short of the colour map's darkest, on which the series could not be seen.
_COLOUR_HEADROOM = 1.3


def explanation(model: Any, x: Any, axes: Any = None, **options: Any) -> Array:
    """Draw one series over the evidence that each of its samples gives for a model's prediction.

    Red speaks for the predicted class, or raises the predicted value, and blue does the opposite.
    All channels share one colour scale. Of more than six, those with the most evidence are drawn.

    Parameters
    ----------
    model : FieldClassifier or FieldRegressor
        A fitted model.
    x : array of shape (time,) or (channels, time)
        One series.
    axes : matplotlib axes or None
        One for each channel that is drawn. None makes a new figure.
    **options
        Passed to the model's `explain`: `label` for another class, or `target` for another target.

    Returns
    -------
    array of matplotlib axes, one for each channel drawn

    Examples
    --------
    >>> import gramfield as gf
    >>> X, y = gf.datasets.make_cbf(31, random_state=0)
    >>> model = gf.FieldClassifier(random_state=0).fit(X[:30], y[:30])
    >>> axes = gf.plot.explanation(model, X[30])
    """
    if not hasattr(model, "explain"):
        raise TypeError(
            f"explanation takes a FieldClassifier or a FieldRegressor, got {type(model).__name__}"
        )
    series = _one_series(x)
    evidence = model.explain(series[None], **options)[0]
    totals = np.abs(evidence).sum(axis=1)
    channels = np.sort(np.argsort(-totals, kind="stable")[:_MOST_CHANNELS])
    height = _CHANNEL_HEIGHT + _LABELS_HEIGHT / len(channels)
    axes = grid(axes, len(channels), 1, (_WIDTH, height))[:, 0]

    greatest = _COLOUR_HEADROOM * np.abs(evidence).max() or 1.0
    colours = Normalize(-greatest, greatest)
    for ax, channel in zip(axes, channels, strict=True):
        picture = _draw_channel(ax, series[channel], evidence[channel], colours)
        ax.set_ylabel(_channel_label(model, channel, totals))
        ax.tick_params(labelbottom=ax is axes[-1])
    axes[0].set_title(_headline(model, series, options), loc="left")
    axes[-1].set_xlabel("sample")
    colour_bar(picture, axes, "evidence of a sample")
    return axes


def _one_series(x: Any) -> Array:
    series = to_floats(real_array(x, "x"))
    if series.ndim == 3 and len(series) == 1:
        return series[0]
    if series.ndim not in (1, 2):
        raise InputError(
            f"x must be one series, (time,) or (channels, time), but has the shape {series.shape}"
        )
    return np.atleast_2d(series)


def _draw_channel(ax: Any, values: Array, evidence: Array, colours: Normalize) -> Any:
    """Draw a channel on a background of its evidence, and return that for a colour bar."""
    ax.plot(values, color="black", linewidth=1.1)
    extent = (-0.5, len(values) - 0.5, *ax.get_ylim())
    return ax.imshow(evidence[None], "RdBu_r", colours, aspect="auto", extent=extent)


def _channel_label(model: Any, channel: int, totals: Array) -> str:
    names = getattr(model, "channel_names_", None)
    if len(totals) == 1:
        return "value" if names is None else literal(names[0])
    name = f"channel {channel}" if names is None else literal(names[channel])
    return f"{name}\n{totals[channel] / (totals.sum() or 1):.0%} of evidence"


def _headline(model: Any, series: Array, options: dict[str, Any]) -> str:
    prediction = model.predict(series[None])[0]
    if not hasattr(model, "predict_proba"):
        value = np.ravel(prediction)[options.get("target", 0)]
        return f"Predicted {value:.4g}: red raises it, blue lowers it"
    probability = model.predict_proba(series[None]).max()
    predicted = f"Predicted {literal(prediction)} ({probability:.0%})"
    label = options.get("label")
    subject = "it" if label is None else literal(label)
    return f"{predicted}: red speaks for {subject}, blue against"
