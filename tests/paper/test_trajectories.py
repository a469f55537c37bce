import gramfield as gf
import numpy as np
import pytest
from gramfield import _core
from gramfield._paper.traces import Traces

SMALL = {"orders": (3, 5), "image_sizes": 16, "n_bins": 8, "random_state": 0}


def cell_numbers(order):
    side = 2**order
    points = np.reshape(np.meshgrid(np.arange(side), np.arange(side)), (1, 2, -1))
    return gf.HilbertEncoder(order).fit_transform(points)[0].reshape(side, side)


def test_the_curve_runs_from_lower_left_to_lower_right():
    assert cell_numbers(2)[::-1].tolist() == [
        [5, 6, 9, 10],
        [4, 7, 8, 11],
        [3, 2, 13, 12],
        [0, 1, 14, 15],
    ]


@pytest.mark.parametrize("order", range(1, 7))
def test_the_curve_visits_every_cell_by_single_steps(order):
    numbers = cell_numbers(order)
    path = np.transpose(np.unravel_index(numbers.argsort(axis=None), numbers.shape))
    assert sorted(numbers.flat) == list(range(4**order))
    assert (np.abs(np.diff(path, axis=0)).sum(axis=1) == 1).all()
    assert path[[0, -1]].tolist() == [[0, 0], [0, 2**order - 1]]


def test_points_outside_the_box_take_the_nearest_cell():
    encoder = gf.HilbertEncoder(2).fit([[[0, 4], [0, 4]]])
    assert encoder.transform([[[-9, 1e300, 1.5], [-9, -9, 99]]])[0].tolist() == [0, 15, 6]


def test_tracks_that_never_move():
    assert [s.tolist() for s in gf.HilbertEncoder(3).fit_transform([[[2], [5]], [[2], [5]]])] == [
        [0],
        [0],
    ]


def test_a_transposed_track_is_refused():
    with pytest.raises(ValueError, match="transposing"):
        gf.HilbertEncoder().fit([np.ones((9, 2))])


def test_regions_are_learnt_from_tracks_of_any_length(rng):
    centres = np.array([[0, 0], [0, 9], [9, 4]])
    tracks = [
        centres[k % 3, :, None] + rng.normal(size=(2, [1, 2, 15, 80][k % 4])) for k in range(90)
    ]
    labels = np.arange(90) % 3
    model = gf.TrajectoryClassifier(**SMALL).fit(tracks[:60], labels[:60])
    assert model.score(tracks[60:], labels[60:]) > 0.9
    assert model.predict([np.full((2, 30), -50.0)]).tolist() == [0]


def test_a_coarsened_and_stretched_trace_equals_one_traced_afresh(rng):
    tracks = [rng.normal(size=(2, length)) for length in (1, 5, 16, 40)]
    fine = Traces.of(gf.HilbertEncoder(10).fit_transform(tracks), 10).stretched(16)
    for order in range(1, 11):
        traces = gf.HilbertEncoder(order).fit_transform(tracks)
        for ours, trace in zip(fine.coarsened(order).as_batch().series, traces, strict=True):
            length = max(len(trace), 16)
            assert ours[0].tolist() == [trace[k * len(trace) // length] for k in range(length)]


def test_region_features_are_roots_of_shares_of_time():
    traces = Traces.of([np.array([0, 3, 3, 255]), np.array([4])], order=4)
    expected = np.zeros((2, 64))
    expected[[0, 0, 1], [0, 63, 1]] = [0.75, 0.25, 1]
    np.testing.assert_allclose(traces.region_features() ** 2, expected, atol=1e-6)


def test_the_grid_does_not_trace_the_tracks_again(rng, monkeypatch):
    orders = []
    trace = _core.hilbert_indices

    def recorded(order, *arguments):
        orders.append(order)
        return trace(order, *arguments)

    monkeypatch.setattr(_core, "hilbert_indices", recorded)
    model = gf.TrajectoryClassifier(**SMALL | {"image_sizes": (10, 12), "n_bins": (4, 8)})
    model.fit(rng.normal(size=(10, 2, 20)), [0, 1] * 5)
    # Once each for pretraining, for the search and for the last fit.
    assert orders == [5, 5, model.best_params_["order"]]


def test_windows_of_a_track_bring_their_labels(rng):
    side = np.repeat([0, 1, 0, 1], 200)
    windows = gf.windows(rng.normal(size=(2, 800)) + 6 * side, 20, 5, label=side, pure=True)
    assert gf.TrajectoryClassifier(**SMALL).fit(windows).score(windows) == 1


def test_the_three_sigma_rule_chooses(rng):
    tracks, labels = [rng.normal(k % 2, size=(2, 30)) for k in range(40)], np.arange(40) % 2
    model = gf.TrajectoryClassifier(**SMALL | {"orders": (1, 2, 3, 4)}).fit(tracks, labels)
    scores = model.cv_results_["mean_test_score"].reshape(4, 9)
    row = np.argmax(scores.mean(axis=1) - 3 * scores.std(axis=1))
    assert model.best_params_ == model.cv_results_["params"][9 * row + scores[row].argmax()]
