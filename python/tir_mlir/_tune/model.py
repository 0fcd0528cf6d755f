"""Guessing the time of a schedule from those that were measured: a Gaussian process on the knobs.

It learns from a few dozen noisy trials, needs no training, and knows where it is unsure.
"""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from .spaces import Values

Array = NDArray[np.float64]

# How fast two schedules stop being alike, for each knob in which they differ.
_DECAY = 0.35
# The share of the variance that each knob explains by itself, and the share that is noise.
_ADDITIVE, _NOISE = 0.3, 0.08
_LEAST_SPREAD = 0.02


class Model:
    def __init__(self, values: Sequence[Values], scores: Sequence[float]) -> None:
        self._columns = sorted(
            {
                (name, i)
                for each in values
                for name, value in each.items()
                for i in range(len(value))
            }
        )
        self._points = self._encode(values)
        measured = np.array(scores)
        self._mean, self._spread = measured.mean(), max(float(measured.std()), _LEAST_SPREAD)
        likeness = self._compare(self._points) + _NOISE * np.eye(len(measured))
        self._inverse = np.linalg.inv(likeness)
        self._weights = self._inverse @ (measured - self._mean)

    def _encode(self, values: Sequence[Values]) -> Array:
        """A knob that a schedule lacks is far from every value."""

        def scale(value: tuple[int, ...], i: int) -> float:
            return math.copysign(math.log2(abs(value[i]) + 1), value[i]) if i < len(value) else -8

        rows = [[scale(each.get(name, ()), i) for name, i in self._columns] for each in values]
        return np.array(rows, np.float64).reshape(len(values), len(self._columns))

    def _compare(self, points: Array) -> Array:
        """How alike each of `points` is to each trial, from 0 to 1."""
        distance = np.zeros((len(points), len(self._points)))
        for ours, theirs in zip(points.T, self._points.T, strict=True):
            distance -= np.expm1(-2 * np.abs(ours[:, None] - theirs))
        additive = 1 - distance / max(len(self._columns), 1)
        return np.asarray(_ADDITIVE * additive + (1 - _ADDITIVE) * np.exp(-_DECAY * distance))

    def predict(self, values: Sequence[Values]) -> tuple[Array, Array]:
        """The expected scores, and their standard deviations."""
        likeness = self._compare(self._encode(values))
        variance = 1 - ((likeness @ self._inverse) * likeness).sum(1)
        return self._mean + likeness @ self._weights, self._spread * np.sqrt(variance.clip(0))
