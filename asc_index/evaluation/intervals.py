"""Means with confidence intervals."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

RESAMPLES = 2000


class Estimate(NamedTuple):
    """A figure and its 95% confidence interval, which needs two people or more."""

    value: float
    low: float | None
    high: float | None

    def percent(self) -> str:
        """As in "59.1 (54.0 to 63.8)"."""
        if self.low is None or self.high is None:
            return f"{100 * self.value:.1f}"
        return f"{100 * self.value:.1f} ({100 * self.low:.1f} to {100 * self.high:.1f})"


def mean_estimate(
    values: ArrayLike, people: ArrayLike, seed: int = 0, by_person: bool = False
) -> Estimate:
    """The mean of one value a query, with a percentile bootstrap interval.

    One person's queries succeed or fail together, so whole people are resampled. `by_person`
    averages within each person first. For a difference between two methods, pass the difference
    of their values: the interval is then a paired one.
    """
    values = np.asarray(values, float)
    _, groups = np.unique(people, return_inverse=True)
    weights = 1 / np.bincount(groups)[groups] if by_person else np.ones(len(values))
    return Ratio(values * weights, weights, np.asarray(people)).estimate(seed)


class Ratio(NamedTuple):
    """A figure that is one sum divided by another, such as a precision over all queries."""

    numerators: np.ndarray
    denominators: np.ndarray
    people: np.ndarray  # whose each term is

    @classmethod
    def joined(cls, parts: "Iterable[Ratio]") -> "Ratio":
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def estimate(self, seed: int = 0, less: "Ratio | None" = None) -> Estimate:
        """With `less`, the paired difference from another method's figure for the same people."""
        everyone = np.unique(self.people if less is None else np.r_[self.people, less.people])
        ours, theirs = self._sums(everyone), less and less._sums(everyone)

        def value(drawn: np.ndarray) -> np.ndarray:
            return _share(ours, drawn) - (0 if theirs is None else _share(theirs, drawn))

        whole = float(value(np.arange(len(everyone))))
        if len(everyone) < 2:
            return Estimate(whole, None, None)
        random, shape = np.random.default_rng(seed), (100, len(everyone))
        samples = [
            value(random.integers(len(everyone), size=shape)) for _ in range(RESAMPLES // 100)
        ]
        low, high = np.quantile(samples, [0.025, 0.975])
        return Estimate(whole, float(low), float(high))

    def _sums(self, everyone: np.ndarray) -> np.ndarray:
        groups = np.searchsorted(everyone, self.people)
        return np.array([np.bincount(groups, terms, len(everyone)) for terms in self[:2]], float)


def _share(sums: np.ndarray, drawn: np.ndarray) -> np.ndarray:
    """0 where there is nothing to divide by, as for the precision of a method with no match."""
    above, below = sums[:, drawn].sum(axis=-1)
    return np.asarray(above / np.where(below > 0, below, 1))
