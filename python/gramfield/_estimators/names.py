"""Comparing the names of columns or channels with those that a model was fitted on."""

from collections.abc import Iterable

from .._base.errors import InputError

#: A message lists at most this many names of each kind.
_MOST_LISTED = 5


def require_same_names(kind: str, fitted: Iterable[str], given: Iterable[str]) -> None:
    """Refuse other names, or another order. The words are those that scikit-learn expects."""
    fitted = list(fitted)
    given = list(given)
    if given == fitted:
        return
    unseen = sorted(set(given) - set(fitted))
    absent = sorted(set(fitted) - set(given))
    subject = f"{kind.capitalize()} names"
    lines = [f"The {kind} names should match those that were passed during fit."]
    if unseen:
        lines += [f"{subject} unseen at fit time:", *_listed(unseen)]
    if absent:
        lines += [f"{subject} seen at fit time, yet now missing:", *_listed(absent)]
    if not unseen and not absent:
        lines += [f"{subject} must be in the same order as they were in fit.", *_listed(fitted)]
    raise InputError("\n".join(lines) + "\n")


def _listed(names: list[str]) -> list[str]:
    lines = [f"- {name}" for name in names[:_MOST_LISTED]]
    if len(names) > _MOST_LISTED:
        lines.append("- ...")
    return lines
