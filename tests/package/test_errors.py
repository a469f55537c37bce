"""An error about the input carries its place, and names options as the caller types them."""

import pickle

import gramfield as gf
import numpy as np
import pytest
from gramfield.cli import main


def error_of(call):
    with pytest.raises(ValueError, match="position") as caught:
        call()
    return caught.value


def place_of(error):
    return error.series, error.channel, error.position, error.option


def with_one(value):
    X = np.zeros((3, 2, 9))
    X[2, 1, 5] = value
    return X


@pytest.mark.parametrize(
    ("value", "found", "option"),
    [(np.nan, "NaN", "missing"), (np.inf, "infinity", None), (-np.inf, "-infinity", None)],
)
def test_a_bad_sample_in_a_batch_and_in_a_signal(value, found, option):
    error = error_of(lambda: gf.encode(with_one(value)))
    assert str(error).startswith(f"{found} at series 2, channel 1, position 5: ")
    assert place_of(error) == (2, 1, 5, option)

    error = error_of(lambda: gf.encode_windows(with_one(value)[2], 4))
    assert str(error).startswith(f"{found} at channel 1, position 5: ")
    assert place_of(error) == (None, 1, 5, option)


def test_an_error_keeps_its_place_when_it_is_pickled():
    error = pickle.loads(pickle.dumps(error_of(lambda: gf.encode(with_one(np.inf)))))
    assert str(error) == "infinity at series 2, channel 1, position 5: values must be finite"
    assert place_of(error) == (2, 1, 5, None)


@pytest.mark.parametrize(
    ("value", "flags", "words"),
    [(np.nan, [], "pass --missing interpolate to"), (1, ["--n-bins", "5000"], "--n-bins must be")],
)
def test_a_command_names_its_own_flags(value, flags, words, capsys):
    np.save("series.npy", with_one(value))
    assert main(["encode", "series.npy", "images.npy", *flags]) == 1
    assert words in capsys.readouterr().err
