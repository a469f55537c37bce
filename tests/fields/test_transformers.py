"""What the image transformers learn, check and return."""

import gramfield as gf
import numpy as np
import pandas as pd
import pytest
import sklearn
from numpy.testing import assert_array_equal
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import estimator_checks

X = np.random.default_rng(0).normal(size=(12, 3, 20))
TRANSFORMERS = [
    gf.GramianAngularField,
    gf.MarkovTransitionField,
    gf.RecurrencePlot,
    gf.FieldEncoder,
]


def windows_of(columns, hop=5):
    values = np.random.default_rng(0).normal(size=(3000, len(columns))).cumsum(axis=0)
    return gf.windows(pd.DataFrame(values, columns=list(columns)), 200, hop)


@pytest.mark.parametrize("learnt", ["scaling", "bin_edges"])
def test_what_was_learnt_on_one_channel_refuses_three(learnt):
    encoder = gf.FieldEncoder(image_size=4, **{learnt: "dataset"}).fit(X[:, 0])
    for given in (X, list(X)):
        with pytest.raises(ValueError, match="3 channels, but FieldEncoder was fitted on 1"):
            encoder.transform(given)
    assert_array_equal(encoder.transform(X[:, :1]), encoder.transform(X[:, 0]))


def test_a_transformer_that_learns_nothing_takes_any_channels():
    assert_array_equal(gf.GramianAngularField().fit(X[:, 0]).transform(X), gf.gasf(X))


@pytest.mark.parametrize("hop", [50, 1], ids=["held at once", "in several passes"])
def test_windows_give_the_images_and_the_limits_of_their_array(hop):
    windows = windows_of("abc", hop)
    values = np.asarray(windows)
    encoder = gf.FieldEncoder(image_size=4, scaling="dataset", bin_edges="dataset")
    images = encoder.fit_transform(windows)
    assert_array_equal(encoder.scaling_.T, [values.min(axis=(0, 2)), values.max(axis=(0, 2))])
    quantiles = np.quantile(values, np.arange(1, 8) / 8, axis=(0, 2), method="lower")
    assert_array_equal(encoder.bin_edges_, quantiles.T)
    assert_array_equal(images, encoder.transform(values))


@pytest.mark.parametrize("value", [0, -3, 1e300, np.finfo(float).max, np.finfo(float).min])
def test_a_flat_channel_gets_a_valid_scale(value):
    flat = np.full((2, 5), float(value))
    low, high = gf.GramianAngularField(scaling="dataset").fit(flat).scaling_[0]
    assert low <= value <= high
    assert low < high < np.inf


def test_names_are_kept_and_checked():
    encoder = gf.FieldEncoder(image_size=4).fit(windows_of("abc"))
    assert list(encoder.channel_names_) == ["a", "b", "c"]
    with pytest.raises(ValueError, match="channel"):
        encoder.transform(windows_of("acb"))

    frame = pd.DataFrame(X[:, 0], columns=[f"t{time}" for time in range(20)])
    encoder.fit_transform(frame)
    assert not hasattr(encoder, "channel_names_")
    with pytest.raises(ValueError, match="feature names"):
        encoder.transform(frame[sorted(frame.columns)])
    encoder.fit_transform(X[:, 0])
    assert not hasattr(encoder, "feature_names_in_")


def test_a_failed_fit_leaves_what_was_learnt():
    encoder = gf.FieldEncoder(scaling="dataset", bin_edges="dataset").fit(X)
    expected = encoder.transform(X)
    with pytest.raises(ValueError, match="NaN"):
        encoder.fit(np.where(X > 2, np.nan, 5 * X))
    assert_array_equal(encoder.transform(X), expected)


@pytest.mark.filterwarnings("ignore:X (has|does not have valid) feature names")
@pytest.mark.parametrize("kind", TRANSFORMERS)
@pytest.mark.parametrize(
    "check",
    [
        estimator_checks.check_set_output_transform,
        estimator_checks.check_set_output_transform_pandas,
        estimator_checks.check_global_output_transform_pandas,
        estimator_checks.check_transformer_get_feature_names_out,
        estimator_checks.check_transformer_get_feature_names_out_pandas,
    ],
)
def test_scikit_learns_checks_of_flat_output(kind, check):
    check(kind.__name__, kind(flatten=True))


def test_flat_pixels_are_named_by_channel_field_and_place():
    windows = windows_of("xy")
    encoder = gf.FieldEncoder(image_size=3, flatten=True)
    with pytest.raises(NotFittedError):
        encoder.get_feature_names_out()
    pipeline = make_pipeline(encoder, StandardScaler(with_mean=False, with_std=False))
    table = pipeline.set_output(transform="pandas").fit_transform(windows)
    assert_array_equal(table["y_gadf_0_2"], gf.gadf(windows, 3)[:, 1, 0, 2])

    joint = gf.JointRecurrencePlot(dimension=2, image_size=3, flatten=True).fit(X)
    assert list(joint.get_feature_names_out())[1:3] == ["recurrence_0_1", "recurrence_1_0"]
    assert gf.RecurrencePlot(flatten=True).fit(X).get_feature_names_out()[-1] == (
        "channel2_recurrence_19_19"
    )


def test_images_stay_arrays_under_a_global_setting():
    assert not hasattr(gf.FieldEncoder(), "set_output")
    with sklearn.config_context(transform_output="pandas"):
        assert gf.FieldEncoder().fit_transform(X).shape == (12, 9, 20, 20)


def test_an_unfitted_transformer_names_its_output_and_stays_unfitted():
    field = gf.GramianAngularField(2, flatten=True).set_output(transform="pandas")
    assert list(field.transform(X[:, 0]).columns[-2:]) == ["gasf_1_0", "gasf_1_1"]
    assert field.transform(X).shape == (12, 12)


@pytest.mark.parametrize("container", ["pandas", "polars"])
@pytest.mark.parametrize("is_fitted", [False, True])
def test_a_saved_transformer_keeps_its_kind_of_output(container, is_fitted):
    field = gf.GramianAngularField(2, flatten=True).set_output(transform=container)
    gf.save(field.fit(X) if is_fitted else field, "field.gramfield")
    table = gf.load("field.gramfield").transform(X)
    assert type(table).__module__.startswith(container)
    assert_array_equal(table, field.transform(X))


def test_pandas_output_has_a_row_for_each_series_of_a_long_or_a_wide_frame():
    field = gf.GramianAngularField(2, flatten=True).set_output(transform="pandas")
    expected = gf.gasf(X[:, 0], 2).reshape(12, 4)
    long = pd.DataFrame({"id": np.repeat(np.arange(12), 20), "value": X[:, 0].ravel()})
    assert_array_equal(field.fit_transform(long), expected)
    assert_array_equal(field.transform(long), expected)
    wide = pd.DataFrame(X[:, 0], index=range(100, 112))
    assert list(field.fit_transform(wide).index) == list(wide.index)
