"""The feature bank against its reference, and FieldFeatures' interface."""

import copy
import dataclasses
import pickle
import sys
from pathlib import Path

import dask.array as da
import gramfield as gf
import numpy as np
import pandas as pd
import pytest
from gramfield import _core
from gramfield._base.batch import Batch
from gramfield._models.bands import deal, fold
from gramfield._models.bank import FeatureBank
from gramfield._models.views import raw_features
from models import bank_reference as reference
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

X, Y = gf.datasets.make_cbf(30, random_state=0)
SAVED = Path(__file__).parents[1] / "saved" / "v1" / "varied"


def bank_of(series, n_bands=8, **options):
    return gf.FieldFeatures(n_bands, random_state=0, **options).fit(series)._views.banks[0]


def pooled(bank, series):
    return raw_features(bank, Batch([series], single_points=True), True, None)[0]


def assert_pooled_as_defined(bank, series):
    differences = np.abs(pooled(bank, series) - reference.features(bank, series))
    # A response within rounding of its bias may fall on either side.
    assert np.mean(differences > 1e-3) < 2e-3


@pytest.mark.parametrize("channels", [1, 2])
@pytest.mark.parametrize("length", [3, 9, 61, 256, 700])
def test_features_equal_the_reference(rng, channels, length):
    series = rng.normal(size=(20, channels, length)).cumsum(axis=2)
    bank = bank_of(series[1:])
    assert (bank.bands.stride.max() > 1) == (length >= 256)
    assert_pooled_as_defined(bank, series[0])


@pytest.mark.parametrize("length", [1, 2, 50, 130, 333, 7000])
def test_series_of_other_lengths_than_the_trainings(rng, length):
    bank = bank_of(rng.normal(size=(10, 1, 1000)))
    assert_pooled_as_defined(bank, rng.normal(size=(1, length)).astype(np.float32))


@pytest.mark.parametrize("length", [9, 100, 1500])
def test_the_spectrums_features_equal_the_reference(rng, length):
    bank = bank_of(rng.normal(size=(10, 2, 1500)), views="spectrum")
    assert_pooled_as_defined(bank, rng.normal(size=(2, length)).cumsum(axis=1))


def test_levels_can_be_measured_from_the_last_sample(rng):
    bank = bank_of(rng.normal(size=(10, 1, 60)))
    sources = dataclasses.replace(bank.sources, from_last=np.array([True]))
    bank = FeatureBank(sources, bank.bands, bank.limits, bank.biases)
    assert_pooled_as_defined(bank, rng.normal(size=(1, 60)) + 500)


@pytest.mark.parametrize("length", [5, 30, 700])
def test_the_linear_view_equals_its_definition(rng, length):
    views = gf.FieldFeatures(views="linear").fit(rng.normal(1e9, 3, (10, 3, 30)))._views
    latest, moments = views.readers
    series = rng.normal(1e9, 3, (3, length))
    x = (series - latest.centres[:, None]) / latest.units[:, None]
    earlier = x.take(length - 1 - np.arange(1, 30), axis=1, mode="clip")
    assert_allclose(pooled(latest, series), np.c_[x[:, -1], earlier - x[:, -1:]].ravel(), atol=1e-5)
    deviations = x.std(axis=1) + 1e-3
    correlations = (np.cov(x, bias=True) / np.outer(deviations, deviations))[np.tril_indices(3, -1)]
    expected = np.r_[x.mean(axis=1), np.log(deviations), correlations]
    assert_allclose(pooled(moments, series), expected, atol=1e-5)


def test_strides_that_do_not_divide_their_dilations(rng):
    bank = bank_of(rng.normal(size=(10, 2, 300)))
    bands = dataclasses.replace(bank.bands, stride=np.arange(8) % 3 + 2)
    assert (bands.dilation % bands.stride).any()
    bank = FeatureBank(bank.sources, bands, bank.limits, bank.biases)
    assert_pooled_as_defined(bank, rng.normal(size=(2, 13_000)))


def test_a_migrated_bank_pools_as_defined(rng):
    features = gf.load(SAVED / "features-long.gramfield")
    assert_pooled_as_defined(features._views.banks[0], rng.normal(size=(features.n_channels_, 900)))


@pytest.mark.parametrize("standardize", [False, True])
def test_cleaning_equals_the_reference(rng, standardize):
    bank = bank_of(rng.normal(size=(20, 2, 60)), standardize=standardize)
    series = rng.normal(size=(2, 60)) + 0.5
    series[0, [0, 30, 31]] = [1e30, -4000, 5000]
    series[1, -1] = -1e300
    assert_pooled_as_defined(bank, series)


@pytest.mark.parametrize("lengths", [[40] * 5, [300] * 20, range(30, 400, 25)])
def test_limits_and_biases_equal_the_reference(rng, lengths):
    sample = [rng.normal(size=(2, length)).cumsum(axis=1) for length in lengths]
    drawn = bank_of(sample)
    margins = rng.uniform(0, 1, 8)
    quantiles = rng.uniform(0, 1, drawn.biases.shape).astype(np.float32)
    layout = (drawn.sources.for_core(), None, drawn.bands.for_core(), drawn.bands.filters)
    block = Batch(sample).block(slice(None), True)
    limits, biases = _core.FilterBank.learn(*layout, margins.tolist(), quantiles, block, None)
    bank = FeatureBank(drawn.sources, drawn.bands, np.array(limits), biases)
    for band, found in enumerate(biases.reshape(quantiles.shape)):
        assert_allclose(limits[band], reference.limits(bank, band, sample, margins[band]))
        assert_allclose(found, reference.biases(bank, band, sample, quantiles[band]), atol=1e-5)


def test_folded_filters_respond_as_the_whole_ones(rng):
    bank = bank_of(X, 2)
    assert (bank.bands.lag == 0).all()
    whole = rng.normal(size=bank.bands.filters.shape).astype(np.float32)
    found = []
    for filters in (whole, fold(whole)):
        bands = dataclasses.replace(bank.bands, filters=filters)
        changed = FeatureBank(bank.sources, bands, bank.limits, bank.biases)
        found.append(reference.responses(changed, 1, X[:1], np.arange(128)))
    assert_allclose(*found, atol=1e-5)
    assert fold(whole).any(axis=3).sum(axis=2).tolist() == [[10, 6, 6]] * 2


def test_each_name_says_what_its_feature_is(rng):
    series = rng.normal(size=(10, 2, 40))
    transformer = gf.FieldFeatures(6, random_state=0).fit(series[1:])
    names = transformer.get_feature_names_out()
    by_name = dict(zip(names, pooled(transformer._views.banks[0], series[0]), strict=True))
    expected = reference.named_features(transformer._views.banks[0], series[0])
    assert len(by_name) == 32 * len(expected)
    for (band, field, statistic), values in expected.items():
        rows, columns, is_change, dilation, lag = transformer.bands_[band]
        channels = f"ch{rows}" if rows == columns else f"ch{rows}_ch{columns}"
        view = "change" if is_change else "level"
        name = f"band{band}_{channels}_{view}_d{dilation}_lag{lag}_{field}_{statistic}_7"
        assert by_name[name] == pytest.approx(values[7], abs=1e-3)


def test_windows_lend_their_channel_names_and_labels(rng):
    frame = pd.DataFrame(rng.normal(size=(4000, 5)), columns=["hum", "a", "b", "c", "shake"])
    frame["label"] = np.arange(4000) // 250 % 2
    frame["shake"] *= 1 + 0.6 * frame["label"]
    windows = gf.windows(frame, 50)
    transformer = gf.FieldFeatures(2, views="fields", random_state=0).set_output(transform="pandas")
    features = transformer.fit_transform(windows)
    assert features.shape == (len(windows), 1920)
    assert features.columns[0] == "band0_shake_level_d1_lag0_gasf_on_0"
    assert not any("hum" in name for name in features.columns)


def test_a_long_frame_gives_pandas_output_with_a_row_for_each_series(rng):
    frame = pd.DataFrame({"id": np.repeat(range(6), 20), "time": np.tile(range(20), 6)})
    frame["value"] = rng.normal(size=120)
    assert gf.FieldFeatures(1).set_output(transform="pandas").fit_transform(frame).shape == (6, 960)


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_a_fitted_transformer_can_be_copied(duplicate):
    transformer = gf.FieldFeatures(4, random_state=0).fit(X)
    assert_array_equal(duplicate(transformer).transform(X), transformer.transform(X))
    assert_array_equal(clone(transformer).fit_transform(X), transformer.transform(X))


def test_precision_and_layout_do_not_change_features():
    single = X.astype(np.float32)
    transformer = gf.FieldFeatures(4, standardize=True, random_state=0).fit(X)
    for same in (single.astype(float), np.asfortranarray(single), list(single)):
        assert_array_equal(transformer.transform(same), transformer.transform(single))


def test_a_dask_array_is_fitted_on_and_transformed_lazily():
    computed = []

    def noted(chunk):
        computed.append(len(chunk))
        return chunk

    lazy = da.from_array(X, chunks=(7, 50)).map_blocks(noted, meta=X[:0, :0])
    transformer = gf.FieldFeatures(4, random_state=0).fit(lazy)
    computed.clear()
    features = transformer.transform(lazy)
    transformer.set_params(n_bands=2).fit(X)
    assert features.shape == (30, 3840)
    assert not computed
    assert_array_equal(features.compute(), gf.FieldFeatures(4, random_state=0).fit_transform(X))
    assert isinstance(transformer.fit_transform(lazy), da.Array)


@pytest.mark.parametrize(
    "y", [Y, np.linspace(0, 1, 30), np.arange(30), np.ones((30, 2)), [np.nan, 1] * 15, [{}] * 30]
)
def test_it_takes_the_targets_of_any_last_step(rng, y):
    features = gf.FieldFeatures(2).fit_transform(rng.normal(size=(30, 2, 20)), y)
    assert features.std(axis=0).mean() > 0.3


@pytest.mark.parametrize(("sources", "count"), [(1, 5), (3, 48), (48, 48), (90, 48), (200, 48)])
def test_every_source_gets_a_band_while_there_are_enough(rng, sources, count):
    shares = rng.uniform(0.01, 1, sources)
    pairs = deal(shares, np.arange(sources), count, np.random.RandomState(0))
    assert pairs.shape == (count, 2)
    assert set(pairs.ravel()) == set(np.argsort(-shares)[: 2 * count])


def test_bad_options_are_named():
    with pytest.raises(ValueError, match="standardize must be 'auto', True or False"):
        gf.FieldFeatures(standardize="yes").fit(X)
    for views in ("fourier", (), ["fields", 3]):
        with pytest.raises(ValueError, match="views must be 'auto' or some of"):
            gf.FieldFeatures(views=views).fit(X)
    with pytest.raises(ValueError, match="channels must be"):
        gf.FieldFeatures(channels="some").fit(X)
    with pytest.raises(ValueError, match="n_bands"):
        gf.FieldFeatures(0).fit(X)


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak of memory as Linux gives it")
def test_a_long_series_needs_little_memory_beyond_itself(python):
    growth = python("""
        def peak():
            return 1024 * int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])

        series = np.random.default_rng(0).standard_normal((1, 10_000_000), np.float32)
        series[0, 5000::1000] = 1e30
        features = gf.FieldFeatures(4, standardize=True).fit(series[:, :2000].reshape(10, -1))
        before = peak()
        features.transform(series)
        gf.FieldFeatures(4).fit(series)
        print((peak() - before) / series.nbytes)
    """)
    assert float(growth) < 0.2
