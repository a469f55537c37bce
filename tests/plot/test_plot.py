import gramfield as gf
import matplotlib.pyplot as plt
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

X, Y = gf.datasets.make_cbf(30, 0)


@pytest.fixture(scope="module")
def model():
    return gf.TiledCNNClassifier(image_sizes=20, n_bins=8, random_state=0).fit(X, Y)


def test_every_figure_draws_with_labelled_axes(model):
    figures = [
        gf.plot.field(X[0], "recurrence"),
        gf.plot.gaf(X[0], 40),
        gf.plot.mtf(X[0]),
        gf.plot.gallery([X[0], X[1, :70]], [r"$\broken{$", "b"]),
        gf.plot.hilbert(X[:2].cumsum(axis=1)),
        gf.plot.hilbert([[1], [2]]),
        gf.plot.feature_maps(model, X[0]),
        gf.plot.filters(model),
        gf.plot.convergence(model),
    ]
    for axes in map(np.ravel, figures):
        axes[0].figure.canvas.draw()
        assert all(ax.get_xlabel() for ax in axes)


def test_pictures_hold_the_fields_on_fixed_ranges():
    _, polar, picture = gf.plot.gaf(X[0])
    angles = polar.lines[0].get_xdata()
    assert_allclose(picture.images[0].get_array(), np.cos(angles[:, None] + angles), atol=1e-7)
    _, matrix, field = gf.plot.mtf(X[0], n_bins=4)
    assert_array_equal(matrix.images[0].get_array(), gf.transition_matrix(X[0], n_bins=4))
    assert (picture.images[0].get_clim(), field.images[0].get_clim()) == ((-1, 1), (0, 1))
    assert field.images[0].colorbar is not None


def test_the_gallery_takes_its_classes_from_windows():
    windows = gf.windows(X.ravel()[:400], 50, label=np.repeat(["rest", "walk"], 200))
    axes = gf.plot.gallery(windows, fields="recurrence", threshold=1)
    assert [ax.get_title() for ax in axes[0]] == ["rest", "walk"]
    assert axes[1, 1].images[0].colorbar.ax.get_ylabel() == "recurrent"


def test_the_gallery_titles_series_by_their_targets():
    axes = gf.plot.gallery(X, np.arange(30) / 4, "gasf", max_classes=3)
    assert [ax.get_title() for ax in axes[0]] == ["0", "0.25", "0.5"]


def test_the_products_of_filters_show_the_identity(model):
    assert_allclose(
        gf.plot.filters(model, -1)[1].images[0].get_array()[6:12, 6:12], np.eye(6), atol=1e-5
    )


def test_given_axes_are_used():
    _, axes = plt.subplots(4, 3)
    assert (gf.plot.gallery(X, Y, axes=axes) == axes).all()
    assert len(plt.get_fignums()) == 1
    with pytest.raises(ValueError, match="needs 1 × 3 axes"):
        gf.plot.mtf(X[0], axes=axes)
