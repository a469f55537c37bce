"""An error about the input carries its place, and names options as the caller types them."""

import contextvars
import pickle

import gramfield as gf
import numpy as np
import pytest
from gramfield._base.errors import OPTION_SPELLING, InputError


def error_of(call):
    with pytest.raises(InputError) as caught:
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


def test_an_error_survives_pickling_and_can_be_renumbered():
    error = pickle.loads(pickle.dumps(error_of(lambda: gf.encode(with_one(np.inf)))))
    shifted = error.shifted(series=100, position=10)
    assert str(shifted) == "infinity at series 102, channel 1, position 15: values must be finite"
    assert place_of(shifted) == (102, 1, 15, None)


def test_renumbering_leaves_an_error_with_no_place_as_it_is():
    shifted = InputError("series 3 is odd", option="hop").shifted(series=100)
    assert (str(shifted), *place_of(shifted)) == ("series 3 is odd", None, None, None, "hop")


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: gf.encode(with_one(np.nan)), "pass <missing interpolate> to"),
        (lambda: gf.mtf(with_one(1), n_bins=5000), "<n_bins> must be"),
    ],
)
def test_the_cores_messages_spell_options_as_the_interface_does(call, words):
    def with_brackets():
        OPTION_SPELLING.set(lambda *parts: f"<{' '.join(parts)}>")
        return error_of(call)

    assert words in str(contextvars.copy_context().run(with_brackets))
