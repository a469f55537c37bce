"""FieldDataset, as a DataLoader uses it."""

import multiprocessing
import pickle
import sys
import textwrap
import types
from pathlib import Path

import gramfield as gf
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

X, Y = gf.datasets.make_cbf(12, 0, length=40)
THREE = ("gasf", "gadf", "mtf")


def small(X=X, y=Y, **options):
    return gf.FieldDataset(X, y, **{"image_size": 8} | options)


def encoded(X, **options):
    return gf.encode(X, **{"fields": THREE, "image_size": 8, "dtype": "float32"} | options)


def add_noise(series, rng):
    return series + rng.normal(size=series.shape)


def test_the_default_is_three_float32_planes_of_side_224_and_a_class_index():
    dataset = gf.FieldDataset(X, Y)
    image, index = dataset[4]
    assert_array_equal(image, encoded(X, image_size=224)[4], strict=True)
    assert (len(dataset), dataset.image_shape) == (12, (3, 224, 224))
    assert index.dtype == np.int64
    assert dataset.classes.tolist() == ["bell", "cylinder", "funnel"]
    assert_array_equal(dataset.classes[dataset.targets], Y)


@pytest.mark.parametrize(
    "series", [X, X.reshape(12, 2, 20), [x[: 20 + k] for k, x in enumerate(X)], X.astype(int)]
)
@pytest.mark.parametrize("transform", [None, np.positive])
def test_every_way_of_indexing_gives_the_images_of_encode(series, transform):
    options = {"fields": ("mtf", "recurrence"), "n_bins": 3, "scaling": (-3, 9), "dtype": "uint8"}
    dataset = small(series, np.arange(12), transform=transform, **options)
    expected = encoded(series, **options)
    rows = [11, 0, -3, 0]
    images, targets = zip(*dataset.__getitems__(rows), strict=True)
    assert_array_equal(images, expected[rows])
    assert targets == (11, 0, 9, 0)
    assert_array_equal(dataset[rows][0], expected[rows])
    assert_array_equal(dataset[9:2:-2][0], expected[9:2:-2])
    assert_array_equal([image for image, _ in dataset], expected)
    assert dataset[[]][0].shape == (0, *expected.shape[1:])


def test_without_labels_the_image_comes_alone():
    dataset = small(y=None)
    assert_array_equal(dataset[np.int32(2)], encoded(X)[2])
    assert (dataset.classes, dataset.targets) == (None, None)


def test_a_loaders_batch_is_drawn_into_one_array():
    first, second = small(y=None, transform=add_noise).__getitems__([5, 1])
    assert second.ctypes.data == first.ctypes.data + first.nbytes


@pytest.mark.skipif(sys.platform != "linux", reason="uses fork and /proc")
def test_a_worker_starts_no_threads(python):
    code = """
        import os
        dataset = gf.FieldDataset(np.random.default_rng(0).normal(size=(64, 300)))
        if os.fork() == 0:
            dataset[:]
            print(len(os.listdir("/proc/self/task")), flush=True)
            os._exit(0)
        os.wait()
    """
    assert python(code) == "1"


def test_a_loader_gets_what_a_subclass_serves():
    class Numbered(gf.FieldDataset):
        def __getitem__(self, index):
            image, _ = super().__getitem__(index)
            return -image, index

    images, numbers = zip(*Numbered(X, Y, image_size=8).__getitems__([7, 2]), strict=True)
    assert numbers == (7, 2)
    assert_array_equal(images, -encoded(X)[[7, 2]])


def test_windows_bring_their_labels_and_stay_shared():
    signal = np.random.default_rng(0).normal(size=(2, 5000))
    windows = gf.windows(signal, 100, 1, label=np.arange(5000) // 2500 + 7)
    dataset = small(windows, None)
    assert_array_equal(dataset.classes[dataset.targets], windows.y)
    assert_array_equal(dataset[[4000, 3]][0], encoded(np.asarray(windows[[4000, 3]])))
    assert len(pickle.dumps(dataset)) < 5 * signal.nbytes


class TestTargets:
    def test_numeric_labels_keep_their_own_order(self):
        assert small(y=[10.0, 2.0, -1.0] * 4).classes.tolist() == [-1, 2, 10]

    @pytest.mark.parametrize(
        ("y", "task"),
        [
            (np.arange(12) / 4, None),
            (np.eye(12, 2), None),
            ([(0.5, 2)] * 12, None),
            (list(range(100, 112)), "regress"),
        ],
    )
    def test_numbers_to_predict_are_served_as_float32(self, y, task):
        dataset = small(y=y, task=task)
        assert_array_equal(dataset[1][1], np.float32(y[1]), strict=True)
        assert dataset.classes is None

    def test_a_test_set_that_lacks_a_class_keeps_the_training_sets_indices(self):
        train = small()
        assert small(X[2:3], Y[2:3], classes=train.classes)[0][1] == train[2][1] == 2

    @pytest.mark.parametrize(
        ("options", "message"),
        [
            ({"y": Y[:5]}, "12 series but y has 5"),
            ({"y": np.arange(5) / 2}, r"y must have the shape \(12,\)"),
            ({"y": [0.5] * 11 + [np.nan]}, "nan at position 11"),
            ({"y": [1.0] * 11 + [np.inf]}, "inf at position 11"),
            ({"y": ["a"] * 11 + [None]}, "None at position 11"),
            ({"classes": ["bell", "funnel"]}, "lacks the label 'cylinder'"),
            ({"classes": ["bell", "bell"]}, "twice"),
            ({"task": "guess"}, "task must be one of"),
        ],
    )
    def test_bad_ones_are_refused(self, options, message):
        with pytest.raises(ValueError, match=message):
            small(**options)


class TestNormalize:
    @pytest.mark.parametrize("fields", [THREE, ("recurrence", "mtf", "gadf")])
    def test_imagenet_standardises_the_picture_of_each_channel(self, fields):
        series = X.reshape(12, 2, 20)
        pictures = encoded(series, fields=fields, dtype="uint8") / 255
        means = np.tile([0.485, 0.456, 0.406], 2)[:, None, None]
        deviations = np.tile([0.229, 0.224, 0.225], 2)[:, None, None]
        images, _ = small(series, fields=fields, normalize="imagenet")[:]
        assert images.dtype == np.float32
        assert_allclose(images * deviations + means, pictures, atol=0.501 / 255)

    def test_ones_own_statistics(self):
        images, _ = small(fields="gasf", normalize=(0.5, 0.25))[:]
        assert_allclose(images, 2 * encoded(X, fields="gasf"), atol=1e-6)

    @pytest.mark.parametrize(
        ("options", "message"),
        [
            ({"normalize": "imagenet", "fields": ("gasf", "mtf")}, "3 planes, but .* have 2"),
            ({"normalize": "imagenet", "dtype": "uint8"}, "needs floats"),
            ({"normalize": "cifar"}, "must be None, 'imagenet' or a pair"),
            ({"normalize": (0.5, 0)}, "above 0"),
        ],
    )
    def test_what_cannot_work_is_refused_at_once(self, options, message):
        with pytest.raises(ValueError, match=message):
            small(**options)


class TestTransform:
    def test_it_may_work_in_place_and_change_the_length(self):
        def flip_and_crop(series):
            series *= -1
            return series[5:]

        series = X.copy()
        images, _ = small(series, image_size=0.2, transform=flip_and_crop)[:]
        assert_array_equal(images, encoded(-X[:, 5:]))
        assert_array_equal(series, X)

    def test_each_visit_differs_and_a_seed_repeats_them(self):
        first, again, other = (
            small(transform=add_noise, random_state=seed)[[0, 0]][0] for seed in (0, 0, 1)
        )
        assert_array_equal(first, again)
        assert not np.allclose(first[0], first[1])
        assert not np.allclose(first, other)

    def test_a_loaders_workers_draw_from_the_seeds_that_it_gives_them(self, monkeypatch):
        dataset = small(transform=add_noise, random_state=0)

        def in_worker(process, seed):
            loaders = types.SimpleNamespace(
                get_worker_info=lambda: types.SimpleNamespace(seed=seed)
            )
            monkeypatch.setitem(sys.modules, "torch.utils.data", loaders)
            monkeypatch.setattr("os.getpid", lambda: process)
            return dataset[0][0]

        assert_array_equal(in_worker(-1, seed=5), in_worker(-2, seed=5))
        assert not np.allclose(in_worker(-3, seed=5), in_worker(-4, seed=6))

    @pytest.mark.parametrize(
        ("transform", "error", "message"),
        [
            (lambda series: None, TypeError, "must return the series"),
            (lambda series: series[None], ValueError, r"series 3 from the shape \(40,\) into"),
            (lambda series: series * np.nan, ValueError, "NaN at series 3"),
        ],
    )
    def test_a_bad_result_is_named(self, transform, error, message):
        with pytest.raises(error, match=message):
            small(transform=transform)[3]


def test_a_bad_value_is_named_by_its_place_in_the_whole_set():
    series = X.copy()
    series[9, 5] = np.nan
    with pytest.raises(ValueError, match="NaN at series 9, channel 0, position 5"):
        small(series).__getitems__([2, 9])
    assert np.isfinite(small(series, missing="interpolate")[9][0]).all()


def test_bad_indices_and_one_long_signal_are_refused():
    with pytest.raises(IndexError, match="-13 is out of range for 12"):
        small()[-13]
    with pytest.raises(TypeError, match="indexed by integers"):
        small()[1.0]
    with pytest.raises(ValueError, match=r"gramfield\.windows"):
        small(X[0], None)


WORKERS = """
    import multiprocessing, sys
    import gramfield as gf, numpy as np

    def add_noise(series, rng):
        return series + rng.normal(size=series.shape)

    def work(plain, noisy, results):
        results.put((plain[::-1], noisy[0]))

    if __name__ == "__main__":
        X, _ = gf.datasets.make_cbf(40, 0)
        plain = gf.FieldDataset(X, image_size=64, normalize="imagenet")
        noisy = gf.FieldDataset(X, image_size=8, transform=add_noise, random_state=0)
        expected = plain[::-1]  # The parent's threads are running before it starts a worker.
        noises = [noisy[0]]
        for method in sys.argv[1:]:
            context = multiprocessing.get_context(method)
            results = context.Queue()
            worker = context.Process(target=work, args=(plain, noisy, results))
            worker.start()
            images, noise = results.get(timeout=120)
            worker.join()
            assert (images == expected).all()
            noises.append(noise)
        print(len({noise.tobytes() for noise in noises}))
"""


def test_forked_and_spawned_workers_agree_but_for_their_random_numbers(python):
    available = multiprocessing.get_all_start_methods()
    methods = [method for method in ("fork", "spawn", "fork", "spawn") if method in available]
    Path("workers.py").write_text(textwrap.dedent(WORKERS))
    command = f"""
        import subprocess, sys
        subprocess.run([sys.executable, "workers.py", *{methods}], check=True)
    """
    assert python(command) == str(1 + len(methods))
