"""Dask arrays and joblib's Dask backend."""

import dask
import dask.array as da
import gramfield as gf
import joblib
import numpy as np
import pytest
from distributed import Client, LocalCluster
from numpy.testing import assert_allclose, assert_array_equal

X, Y = gf.datasets.make_cbf(60, 0)


@pytest.fixture(scope="module")
def client():
    cluster = LocalCluster(
        n_workers=2, threads_per_worker=1, processes=True, host="127.0.0.1", dashboard_address=None
    )
    with cluster, Client(cluster, set_as_default=False) as client:
        yield client


@pytest.mark.parametrize(
    "call",
    [
        gf.gasf,
        gf.mtf,
        gf.transition_matrix,
        lambda x: gf.paa(x, 9),
        lambda x: gf.encode(x, image_size=9, dtype="uint8"),
        lambda x: gf.recurrence_plot(x, 0.1, dimension=2),
    ],
)
@pytest.mark.parametrize(
    "values", [X[0], X, X.reshape(20, 3, -1)], ids=["one", "batch", "channels"]
)
def test_functions_are_lazy_and_right(call, values):
    lazy, eager = call(da.from_array(values, chunks=(7, 2, 50)[-values.ndim :])), call(values)
    assert (type(lazy), lazy.shape, lazy.dtype) == (da.Array, eager.shape, eager.dtype)
    assert_array_equal(lazy.compute(), eager)


@pytest.mark.parametrize(
    "call",
    [
        lambda x: gf.encode(x, image_size=5),
        lambda x: gf.paa(x, 0.1),
        gf.transition_matrix,
        gf.GramianAngularField(5, flatten=True).fit_transform,
        gf.FieldEncoder(image_size=5, scaling="dataset", bin_edges="dataset").fit_transform,
    ],
)
def test_chunks_may_be_empty_or_of_unknown_size(call):
    with_empty = da.from_array(X, chunks=((0, 25, 0, 35, 0), (100, 0, 28)))
    assert_array_equal(call(with_empty).compute(), call(X))
    is_kept = np.arange(60) % 40 < 15
    filtered = da.from_array(X, chunks=(20, -1))[da.from_array(is_kept, chunks=20)]
    assert_array_equal(call(filtered).compute(), call(X[is_kept]))
    assert np.isnan(filtered.shape[0])


def test_an_array_with_no_series_is_refused():
    lazy = da.from_array(X)
    with pytest.raises(ValueError, match="empty"):
        gf.gasf(lazy[lazy[:, 0] > 99])


@pytest.mark.parametrize("images", [gf.gasf(X[0], 6), gf.gasf(X, 6, dtype="uint8")])
def test_the_inverse_is_lazy(images):
    lazy = gf.invert_gasf(da.from_array(images, chunks=4))
    assert_array_equal(lazy.compute(), gf.invert_gasf(images))


def test_chunks_are_sized_for_the_output():
    with dask.config.set({"array.chunk-size": "1MiB"}):
        lazy = gf.GramianAngularField().fit_transform(da.from_array(X))
    assert lazy.chunksize == (8, 128, 128)


@pytest.mark.parametrize(("window", "hop"), [(10, 1), (130, 7), (5, 120)])
def test_windows_cross_chunk_borders(window, hop):
    signal = X[:14].reshape(2, -1).copy()
    signal[0, 40:160] = np.nan
    options = {"image_size": 5, "missing": "hold"}
    lazy = gf.encode_windows(da.from_array(signal, chunks=(1, 50)), window, hop, **options)
    assert lazy.numblocks[0] > 1
    assert_allclose(lazy.compute(), gf.encode_windows(signal, window, hop, **options), atol=1e-6)


def test_every_kind_of_task_reaches_a_worker_process(client):
    def results(series):
        return [
            gf.encode(series, image_size=5),
            gf.paa(series, 9),
            gf.transition_matrix(series),
            gf.invert_gasf(gf.gasf(series, 6)),
            gf.encode_windows(series[0], 30, 7, image_size=5, missing="hold"),
            gf.GramianAngularField(5, flatten=True).fit_transform(series),
        ]

    computed = dask.compute(*results(da.from_array(X, chunks=(30, 64))), scheduler=client)
    for lazy, eager in zip(computed, results(X), strict=True):
        assert_allclose(lazy, eager, atol=1e-6)


def test_an_error_counts_from_the_start_of_the_whole_array(client):
    bad = X.copy()
    bad[44, 2] = np.nan
    lazy = gf.gasf(da.from_array(bad, chunks=10))
    with pytest.raises(ValueError, match="series 44") as caught:
        lazy.compute(scheduler=client)
    assert (caught.value.series, caught.value.position) == (44, 2)
    with pytest.raises(ValueError, match="series 44"):
        gf.GramianAngularField(scaling="dataset").fit(da.from_array(bad, chunks=10))


def test_the_search_runs_on_the_cluster(client):
    model = gf.TiledCNNClassifier(image_sizes=(12, 16), n_bins=(4, 8), random_state=0)
    local = model.fit(X, Y).decision_function(X)

    def executed():
        return sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values())

    before = executed()
    with client.as_current(), joblib.parallel_config("dask", client=client):
        model.fit(X, Y)
    assert executed() > before
    assert_array_equal(model.decision_function(X), local)
