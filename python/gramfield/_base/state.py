"""How a class declares what it saves, so that a file can be checked before anything is built.

A class lists its entries in `_STATE`. Lengths that share a name must agree::

    class Centroids(Savable, BaseEstimator):
        _STATE = State(
            classes_=Labels("classes"),
            centres_=ArrayOf(np.float32, "classes", "features"),
            radius_=Optional(Real()),
        )

Between an object and its file stands plain data: numbers, text, arrays, containers of them, and
a `Record` for each object. `_io/migrations` works on that.
"""

import dataclasses
import math
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np

from . import registry

#: For each named dimension that a check has met so far: its length, and the entry that gave it.
Lengths = dict[str, tuple[int, str]]

#: A fixed length, the name of a dimension, or None for any length.
Dimension = int | str | None

#: The attribute in which scikit-learn keeps what `set_output` was given. It has no public reader.
_OUTPUT_SETTING = "_sklearn_output_config"


class StateError(ValueError):
    """A saved entry that is not what its class declares."""


@dataclasses.dataclass
class Record:
    """A savable object as plain data."""

    class_name: str
    #: The arguments of its constructor.
    options: dict[str, Any]
    #: The entries that its class declares.
    state: dict[str, Any]
    #: The attributes that a user gave it, such as `note_`.
    added: dict[str, Any] = dataclasses.field(default_factory=dict)
    #: What a transformer's `set_output` asked for, such as "pandas", if it was called.
    output: str | None = None


class Savable:
    """The base of what `save` takes. The defaults suit an estimator; a stream overrides them."""

    _STATE: ClassVar["State"]

    def _saved_options(self) -> dict[str, Any]:
        """Return the constructor's arguments."""
        if hasattr(self, "get_params"):
            return self.get_params(deep=False)
        return {}

    def _saved_state(self) -> dict[str, Any]:
        """Return the declared entries."""
        return {name: value for name, value in vars(self).items() if name in self._STATE.kinds}

    @classmethod
    def _from_saved(cls, options: dict[str, Any], state: dict[str, Any]) -> Self:
        """Build the object from entries that have passed their declared checks."""
        loaded = cls(**options)
        vars(loaded).update(state)
        loaded._after_load()
        return loaded

    def _needs_state(self) -> bool:
        """Return False for an estimator that has nothing to learn, and can be saved unfitted."""
        if hasattr(self, "__sklearn_tags__"):
            return self.__sklearn_tags__().requires_fit
        return True

    def _after_load(self) -> None:
        """Check what shapes cannot say, with `require`, and rebuild whatever is not saved."""


def require(condition: Any, name: str, requirement: str) -> None:
    """Refuse the entry `name` unless `condition` holds. `requirement` follows "must"."""
    if not condition:
        raise StateError(f"{name} must {requirement}")


class Kind:
    """What one entry may be."""

    def check(self, value: Any, name: str, lengths: Lengths) -> None:
        """Raise `StateError` unless the plain data `value` is of this kind."""
        raise NotImplementedError

    def to_plain(self, value: Any) -> Any:
        """Return the plain data for what an object holds."""
        return value

    def from_plain(self, value: Any) -> Any:
        """Return what an object holds, from plain data that has been checked."""
        return value


class ArrayOf(Kind):
    """An array. `dtype` is a NumPy type, or a family of them such as `np.floating`."""

    def __init__(self, dtype: type, *shape: Dimension, finite: bool = True) -> None:
        self._dtype = dtype
        self._shape = shape
        self._finite = finite

    def check(self, value: Any, name: str, lengths: Lengths) -> None:
        _require_type(value, np.ndarray, name, "an array")
        is_right_type = np.issubdtype(value.dtype, self._dtype)
        require(is_right_type, name, f"hold {self._dtype.__name__}, but holds {value.dtype}")
        _check_shape(value.shape, self._shape, name, lengths)
        if self._finite and value.dtype.kind == "f":
            require(np.isfinite(value).all(), name, "be finite")


class Labels(ArrayOf):
    """A one-dimensional array of labels or names, of any type."""

    def __init__(self, length: Dimension = None) -> None:
        super().__init__(np.generic, length)


class Integer(Kind):
    """A whole number. With `dimension`, it is also the length of that dimension."""

    def __init__(self, dimension: str | None = None, *, least: int = 0, most: int = 2**63) -> None:
        self._dimension = dimension
        self._least = least
        self._most = most

    def check(self, value: Any, name: str, lengths: Lengths) -> None:
        _require_type(value, Integral, name, "an integer")
        require(value >= self._least, name, f"be at least {self._least}, but is {value}")
        require(value <= self._most, name, f"be at most {self._most}, but is {value}")
        if self._dimension is not None:
            _check_length(int(value), self._dimension, name, lengths)


class Real(Kind):
    """A number."""

    def __init__(self, *, finite: bool = True) -> None:
        self._finite = finite

    def check(self, value: Any, name: str, lengths: Lengths) -> None:
        _require_type(value, float | np.floating | Integral, name, "a number")
        if self._finite:
            require(math.isfinite(value), name, "be finite")


class Flag(Kind):
    """True or False."""

    def check(self, value: Any, name: str, lengths: Lengths) -> None:
        _require_type(value, bool | np.bool_, name, "True or False")


class Text(Kind):
    """A string: one of `choices`, if any are given."""

    def __init__(self, *choices: str) -> None:
        self._choices = choices

    def check(self, value: Any, name: str, lengths: Lengths) -> None:
        _require_type(value, str, name, "text")
        if self._choices:
            require(value in self._choices, name, f"be one of {self._choices}")


class Unchecked(Kind):
    """Any plain data. It is for what has no fixed form, such as a label or a `RandomState`."""

    def check(self, value: Any, name: str, lengths: Lengths) -> None:
        pass


class Optional(Kind):
    """An entry that may also be None, or absent."""

    def __init__(self, kind: Kind) -> None:
        self._kind = kind

    def check(self, value: Any, name: str, lengths: Lengths) -> None:
        if value is not None:
            self._kind.check(value, name, lengths)

    def to_plain(self, value: Any) -> Any:
        return None if value is None else self._kind.to_plain(value)

    def from_plain(self, value: Any) -> Any:
        return None if value is None else self._kind.from_plain(value)


class ListOf(Kind):
    """A list or a tuple. A dimension that no earlier entry names may differ from item to item."""

    def __init__(self, kind: Kind, length: Dimension = None) -> None:
        self._kind = kind
        self._length = length

    def check(self, value: Any, name: str, lengths: Lengths) -> None:
        _require_type(value, list | tuple, name, "a list")
        _check_shape((len(value),), (self._length,), name, lengths)
        for index, item in enumerate(value):
            self._kind.check(item, f"{name}[{index}]", dict(lengths))

    def to_plain(self, value: Any) -> Any:
        return type(value)(map(self._kind.to_plain, value))

    def from_plain(self, value: Any) -> Any:
        return type(value)(map(self._kind.from_plain, value))


class State(Kind):
    """Named entries: those of a class, or of a dict that it holds. `a | b` joins two."""

    def __init__(self, **kinds: Kind) -> None:
        self.kinds = kinds

    def __or__(self, other: "State") -> "State":
        return State(**(self.kinds | other.kinds))

    def check(self, value: Any, name: str, lengths: Lengths) -> None:
        _require_type(value, dict, name, "a dict")
        for key, kind in self.kinds.items():
            if key in value:
                kind.check(value[key], f"{name}.{key}", lengths)
            elif not isinstance(kind, Optional):
                raise StateError(f"{name}.{key} is missing")
        for key in value:
            if key not in self.kinds:
                raise StateError(f"{name}.{key} is not an entry of {name}")

    def to_plain(self, value: Any) -> dict[str, Any]:
        # An undeclared entry is kept, so that `check` can name it.
        return {key: self.kinds.get(key, Unchecked()).to_plain(item) for key, item in value.items()}

    def from_plain(self, value: Any) -> dict[str, Any]:
        return {key: self.kinds[key].from_plain(item) for key, item in value.items()}


class Part(Kind):
    """An object of a private class that has a `_STATE`. As plain data it is a dict.

    Its entries are its attributes, and it is rebuilt as `cls(**entries)`, so its constructor is
    the place for further checks. Its dimensions are its own, but for the `shared` ones.
    """

    def __init__(self, cls: Any, *shared: str) -> None:
        self._class = cls
        self._shared = shared

    def check(self, value: Any, name: str, lengths: Lengths) -> None:
        _check_inner(self._class._STATE, value, name, lengths, self._shared)

    def to_plain(self, value: Any) -> dict[str, Any]:
        state = self._class._STATE
        return state.to_plain({key: getattr(value, key) for key in state.kinds})

    def from_plain(self, value: Any) -> Any:
        return self._class(**self._class._STATE.from_plain(value))


class Nested(Kind):
    """A fitted `Savable` of one of the named classes. As plain data it is a `Record`.

    Its dimensions are its own, but for the `shared` ones.
    """

    def __init__(self, *class_names: str, shared: tuple[str, ...] = ()) -> None:
        self._class_names = class_names
        self._shared = shared

    def check(self, value: Any, name: str, lengths: Lengths) -> None:
        is_right_class = isinstance(value, Record) and value.class_name in self._class_names
        require(is_right_class, name, f"be a {' or '.join(self._class_names)}")
        declared = _find_class(value.class_name)._STATE
        _check_inner(declared, value.state, name, lengths, self._shared)

    def to_plain(self, value: Any) -> Record:
        return to_record(value)

    def from_plain(self, value: Any) -> Any:
        return _build(value)


def is_savable(value: Any) -> bool:
    """Return whether `value` is of one of gramfield's own savable classes, not of a subclass."""
    name = type(value).__name__
    return (
        isinstance(value, Savable) and name in registry.NAMES and type(value) is registry.find(name)
    )


def to_record(value: Savable) -> Record:
    """Return a savable object as plain data."""
    options = _with_records(value._saved_options())
    state = value._STATE.to_plain(value._saved_state())
    added = {name: item for name, item in vars(value).items() if _is_added(name, value)}
    output = vars(value).get(_OUTPUT_SETTING, {}).get("transform")
    return Record(type(value).__name__, options, state, _with_records(added), output)


def _is_added(name: str, owner: Savable) -> bool:
    """Return whether `name` is like that of a fitted attribute, but is not the class's own."""
    return name.endswith("_") and not name.startswith("_") and name not in owner._STATE.kinds


def _with_records(values: dict[str, Any]) -> dict[str, Any]:
    """Replace each savable object among `values` by its record."""
    return {name: to_record(item) if is_savable(item) else item for name, item in values.items()}


def check_record(record: Record) -> None:
    """Raise `StateError`, naming the entry, unless a record is as its class declares."""
    Nested(record.class_name).check(record, record.class_name, {})


def from_record(record: Record) -> Any:
    """Check a record, and build its object."""
    if not record.state and hasattr(_find_class(record.class_name), "get_params"):
        unfitted = _build_unfitted(record)
        if not unfitted._needs_state():
            return unfitted
    check_record(record)
    return _build(record)


def _build(record: Record) -> Any:
    cls = _find_class(record.class_name)
    built = cls._from_saved(_with_objects(record.options), cls._STATE.from_plain(record.state))
    _restore_added(built, record)
    return built


def _build_unfitted(record: Record) -> Savable:
    built = _find_class(record.class_name)(**_with_objects(record.options))
    _restore_added(built, record)
    return built


def _restore_added(built: Savable, record: Record) -> None:
    """Give an object what its user added: attributes, and the setting of `set_output`."""
    if record.output is not None:
        Text().check(record.output, f"{record.class_name}'s output", {})
        vars(built)[_OUTPUT_SETTING] = {"transform": record.output}
    for name in record.added:
        entry = f"{record.class_name}.{name}"
        require(_is_added(name, built), entry, "not be among the added attributes")
    vars(built).update(_with_objects(record.added))


def _with_objects(values: dict[str, Any]) -> dict[str, Any]:
    """Replace each record among `values` by its object."""
    built = dict(values)
    for name, value in values.items():
        if not isinstance(value, Record):
            continue
        if value.state:
            built[name] = from_record(value)
        else:  # An estimator that is an option need not be fitted.
            built[name] = _build_unfitted(value)
    return built


def _find_class(name: str) -> type[Savable]:
    """Return one of the only classes that a file can have built."""
    found = registry.find(name) if name in registry.NAMES else None
    if not (isinstance(found, type) and issubclass(found, Savable)):
        raise StateError(f"{name!r} is not a class that gramfield saves")
    return found


def _require_type(value: Any, wanted: Any, name: str, description: str) -> None:
    require(isinstance(value, wanted), name, f"be {description}, but is {type(value).__name__}")


def _check_inner(
    state: State, value: Any, name: str, lengths: Lengths, shared: tuple[str, ...]
) -> None:
    """Check an inner object, of whose dimensions only the `shared` are also its owner's."""
    inner = {dimension: lengths[dimension] for dimension in shared if dimension in lengths}
    state.check(value, name, inner)
    lengths.update({dimension: inner[dimension] for dimension in shared if dimension in inner})


def _check_shape(
    shape: tuple[int, ...], declared: tuple[Dimension, ...], name: str, lengths: Lengths
) -> None:
    wanted = ", ".join("any" if dimension is None else str(dimension) for dimension in declared)
    requirement = f"have the shape ({wanted}), but has {shape}"
    require(len(shape) == len(declared), name, requirement)
    for length, dimension in zip(shape, declared, strict=True):
        if isinstance(dimension, str):
            _check_length(length, dimension, name, lengths)
        elif dimension is not None:
            require(length == dimension, name, requirement)


def _check_length(length: int, dimension: str, name: str, lengths: Lengths) -> None:
    known, source = lengths.setdefault(dimension, (length, name))
    if length != known:
        raise StateError(f"{name} has {length} {dimension}, but {source} has {known}")
