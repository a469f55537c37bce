"""The headings that give a column a role. docs/reading.md prints these lists."""

import re
from enum import Enum, auto


class Role(Enum):
    """What a column is for."""

    TIME = auto()
    CALENDAR = auto()
    COUNTER = auto()
    ID = auto()
    LABEL = auto()
    #: The index that pandas keeps beside a frame's columns.
    INDEX = auto()
    #: The heading names a role that the values do not bear out, so they are samples after all.
    CHANNEL = auto()


def _names(*lines: str) -> list[str]:
    return " ".join(lines).split()


SECONDS_IN = {
    **dict.fromkeys(["ns", "nanoseconds"], 1e-9),
    **dict.fromkeys(["us", "μs", "micros", "microseconds"], 1e-6),
    **dict.fromkeys(["ms", "msec", "millis", "milliseconds"], 1e-3),
    **dict.fromkeys(["s", "sec", "secs", "seconds"], 1.0),
    **dict.fromkeys(["min", "minutes"], 60.0),
    **dict.fromkeys(["h", "hours"], 3600.0),
    **dict.fromkeys(["d", "days"], 86400.0),
}

#: Each may be followed by a unit, as in `time_ms`.
TIME_NAMES = _names(
    "time timestamp date datetime elapsed elapsed_time local_time sample_time unix_time ts",
    "zeit datum",
)
OTHER_TIME_NAMES = _names(
    "seconds seconds_elapsed sec secs ms millis milliseconds unix epoch_ms x_value"
)
CALENDAR_NAMES = _names("year month day hour minute second")
COUNTER_NAMES = _names(
    "index idx row sample frame tick epoch timestep frame_id sample_index sample_no sample_number"
)
#: Each may be followed by `id`, as in `subject_id`.
ID_NAMES = _names(
    "subject patient participant user run trial session recording record series case instance",
    "track trajectory",
)
OTHER_ID_NAMES = _names("id tid traj_id sample_id row_id device_id")
LABEL_NAMES = _names("label labels class class_label target category")
#: These are also the names of measurements, so they mark labels only over classes.
CLASS_NAMES = _names("activity anomaly changepoint")
#: These mark the clock only in a table that has no other. `T` is more often a temperature.
LAST_RESORT_TIME_NAMES = _names("t step")
COORDINATE_NAMES = {
    "x": _names("x lon long lng longitude easting"),
    "y": _names("y lat latitude northing"),
}

#: Numbered headings with these stems, as in `t0, t1`, are surely the samples of a series.
TIME_STEMS = {"t", "time"}
#: Numbered headings with these stems are channels, as in `ch1, ch2`, and not a series' samples.
CHANNEL_STEMS = ["ch", "chan", "channel", "sensor", "dim", "axis", "lead"]


_UNIT_OR_PUNCTUATION = re.compile(rf"\(.*\)|\[.*\]|/ ?({'|'.join(SECONDS_IN)})$|[\W_]")
#: What pandas calls an index without a name, once it has been saved and read again.
STORED_INDEX = re.compile(r"__index_level_\d+__|Unnamed: 0(\.\d+)?")


def plain(heading: str) -> str:
    """Return a heading without case, spacing, punctuation, or a unit in brackets or after `/`."""
    return _UNIT_OR_PUNCTUATION.sub("", heading[:200].casefold())


def words_of(heading: str) -> list[str]:
    """Return a heading's words in lower case. They are split as in `time_ms` and `timeMs`."""
    return [word.casefold() for word in re.findall(r"[A-Z]?[^\W\d_A-Z]+|[A-Z]+", heading[:200])]


_NAMES = {
    Role.TIME: [name + unit for name in TIME_NAMES for unit in ["", "utc", *SECONDS_IN]]
    + OTHER_TIME_NAMES,
    Role.CALENDAR: CALENDAR_NAMES,
    Role.COUNTER: COUNTER_NAMES,
    Role.ID: [name + end for name in ID_NAMES for end in ("", "id")] + OTHER_ID_NAMES,
    Role.LABEL: LABEL_NAMES,
}
_ROLES = {name.replace("_", ""): role for role, names in _NAMES.items() for name in names}
# With the unit `s`, `time` would also give `times`, which is as likely to be a count.
del _ROLES["times"]


def role_of(heading: str) -> Role | None:
    """Return the role that a whole heading names."""
    return _ROLES.get(plain(heading))


def is_last_resort_time(heading: str) -> bool:
    """Return whether a heading marks the clock of a table that has no other."""
    is_suspect = heading.startswith(("t", "s", "S")) and not heading[-1].isdigit()
    return is_suspect and plain(heading) in LAST_RESORT_TIME_NAMES


def is_counter(heading: str) -> bool:
    """Return whether a clock with this heading counts something other than seconds."""
    return role_of(heading) in (Role.COUNTER, Role.CALENDAR) or plain(heading) == "step"


def unit_of(heading: str) -> float | None:
    """Return the seconds in the unit that a clock's heading names, as in `Time (ms)`."""
    units = [word for word in words_of(heading) if word in SECONDS_IN]
    return SECONDS_IN[units[-1]] if units else None


def stem_of(heading: str) -> str:
    """Return a heading without the number at its end: `t` for `t12`, and nothing for `0.5`."""
    return heading.rstrip("0123456789.,_-:/ ")
