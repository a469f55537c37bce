"""A model's results as the cells of a CSV table."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from .._base.types import Array
from .._io.spreadsheet import spreadsheet_text

#: What is printed for a window in which a channel had no values.
_NO_RESULT = "NA"


class ResultColumns:
    """The prediction and, if they are wanted, each class's probability."""

    def __init__(self, model: Any, with_probabilities: bool) -> None:
        self.method = "predict_proba" if with_probabilities else "predict"
        self._with_probabilities = with_probabilities
        self._classes = getattr(model, "classes_", np.empty(0))

    def headings(self) -> list[str]:
        """Return the header of a table of probabilities."""
        return ["label", *map(spreadsheet_text, self._classes)]

    def predictions(self, results: Array) -> Array:
        """Return the label or the target that each result stands for."""
        if self._with_probabilities:
            return self._classes[results.argmax(axis=1)]
        return results

    def rows(self, results: Array) -> Iterator[list[str]]:
        """Yield the cells for each result of the model's `method`."""
        for result, prediction in zip(results, self.predictions(results), strict=True):
            cells = [spreadsheet_text(value) for value in np.ravel(prediction)]
            if self._with_probabilities:
                cells += [f"{probability:.4f}" for probability in result]
            is_missing = np.any(result != result)  # Only NaN differs from itself.
            yield [_NO_RESULT] * len(cells) if is_missing else cells
