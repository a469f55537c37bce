"""The declarations of saved state."""

import dataclasses

import numpy as np
import pytest
from gramfield._base.state import (
    ArrayOf,
    Flag,
    Integer,
    Labels,
    ListOf,
    Optional,
    Part,
    Real,
    State,
    StateError,
    Text,
)


@dataclasses.dataclass
class Scaler:
    means: np.ndarray
    knots: np.ndarray

    _STATE = State(means=ArrayOf(np.float32, "features"), knots=ArrayOf(np.floating, "classes"))


DECLARED = State(
    classes=Labels("classes"),
    n_features=Integer("features", least=1),
    scaler=Part(Scaler, "features"),
    coef=ArrayOf(np.float32, "classes", "features"),
) | State(
    layers=ListOf(ArrayOf(np.float64, "side", "side"), "classes"),
    choice=State(alpha=Real(), loss=Text("hinge", "squared"), is_tuned=Flag()),
    limits=Optional(ArrayOf(np.float64, None, 2, finite=False)),
)


def plain_state():
    return DECLARED.to_plain(
        {
            "classes": np.array(["a", "b"]),
            "n_features": 3,
            "scaler": Scaler(np.zeros(3, np.float32), np.zeros(7)),
            "coef": np.zeros((2, 3), np.float32),
            "layers": [np.eye(4), np.eye(5)],
            "choice": {"alpha": 0.5, "loss": "hinge", "is_tuned": True},
        }
    )


@pytest.mark.parametrize("extra", [{}, {"limits": None}, {"limits": np.array([[0, np.inf]])}])
def test_state_that_is_as_declared_is_rebuilt(extra):
    plain = plain_state() | extra
    assert isinstance(plain["scaler"], dict)
    DECLARED.check(plain, "model", {})
    rebuilt = DECLARED.from_plain(plain)
    assert isinstance(rebuilt["scaler"], Scaler)
    assert rebuilt.keys() == plain.keys()


CHOICE = {"alpha": 1, "loss": "hinge", "is_tuned": False}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"spare": 1}, r"model\.spare is not an entry"),
        ({"coef": None}, r"model\.coef must be an array"),
        ({"coef": np.zeros((2, 3))}, r"model\.coef must hold float32, but holds float64"),
        ({"coef": np.zeros(6, "f")}, r"model\.coef must have the shape \(classes, features\)"),
        ({"coef": np.zeros((3, 3), "f")}, r"model\.coef has 3 classes, but model\.classes has 2"),
        ({"coef": np.full((2, 3), np.nan, "f")}, r"model\.coef must be finite"),
        ({"n_features": 4}, r"model\.scaler\.means has 3 features, but model\.n_features has 4"),
        ({"n_features": 0}, r"model\.n_features must be at least 1"),
        ({"n_features": 3.0}, r"model\.n_features must be an integer"),
        ({"scaler": {"means": np.zeros(3, "f")}}, r"model\.scaler\.knots is missing"),
        ({"layers": [np.eye(2)]}, r"model\.layers has 1 classes"),
        ({"layers": [np.eye(2), np.eye(2, 3)]}, r"model\.layers\[1\] has 3 side"),
        ({"choice": CHOICE | {"alpha": np.inf}}, r"model\.choice\.alpha must be finite"),
        ({"choice": CHOICE | {"loss": "log"}}, r"model\.choice\.loss must be one of"),
        ({"choice": CHOICE | {"is_tuned": 1}}, r"model\.choice\.is_tuned must be True or False"),
        ({"limits": np.zeros((5, 3))}, r"model\.limits must have the shape \(any, 2\)"),
    ],
)
def test_a_wrong_entry_is_refused_by_name(change, message):
    with pytest.raises(StateError, match=message):
        DECLARED.check(plain_state() | change, "model", {})
