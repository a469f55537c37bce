import gramfield as gf
import numpy as np
import pytest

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


def test_the_three_sigma_rule_chooses(rng):
    tracks, labels = [rng.normal(k % 2, size=(2, 30)) for k in range(40)], np.arange(40) % 2
    model = gf.TrajectoryClassifier(**SMALL | {"orders": (1, 2, 3, 4)}).fit(tracks, labels)
    scores = model.cv_results_["mean_test_score"].reshape(4, 9)
    row = np.argmax(scores.mean(axis=1) - 3 * scores.std(axis=1))
    assert model.best_params_ == model.cv_results_["params"][9 * row + scores[row].argmax()]
