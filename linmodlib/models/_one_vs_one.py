"""Many classes from a two-class solver: one fit for each pair, then a vote."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any

import numpy as np

from linmodlib._threads import in_parallel
from linmodlib._types import Array, Indices
from linmodlib.certificate import Certificate
from linmodlib.models._base import Classifier, TrainingSet


@dataclass(frozen=True)
class Pair:
    """The two-class problem of one pair of classes.

    Its first row is always labelled +1, so that renaming the classes cannot change
    what the solver computes. Multiplying the solver's answer by `orientation`
    makes it positive for the later of the two in `classes_`.
    """

    place: int  # among all the pairs
    classes: tuple[int, int]
    rows: Indices | slice  # of the training set; with two classes, all of it
    signs: Array
    orientation: float


class OneVsOneClassifier(Classifier):
    """A classifier with one score for each pair (0, 1), (0, 2), ..., (1, 2), ..."""

    def _fit_each_pair[R](
        self,
        data: TrainingSet,
        fit: Callable[[Pair], R],
        places: Sequence[int] | None = None,
        *,
        threaded: bool = False,
    ) -> list[R]:
        """Return each fit(pair), and note the order that settles exact ties."""
        every = range(len(self.classes_))
        debuts = [int((data.y == k).argmax()) for k in every]
        self._seniority = np.array(debuts).argsort().argsort()
        pairs = list(combinations(every, 2))

        def fit_pair(place: int) -> R:
            first, second = classes = pairs[place]
            rows: Indices | slice = slice(None)
            if len(pairs) > 1:
                rows = np.flatnonzero((data.y == first) | (data.y == second))
            orientation = 1.0 if debuts[second] < debuts[first] else -1.0
            signs = np.where(data.y[rows] == second, orientation, -orientation)
            return fit(Pair(place, classes, rows, signs, orientation))

        places = range(len(pairs)) if places is None else places
        return in_parallel(fit_pair, places, "pairs", threaded=threaded)

    def _pair_scores(self, X: Any) -> Array:
        """Return each pair's score for each row, with shape (n, number of pairs)."""
        raise NotImplementedError

    def decision_function(self, X: Any) -> Array:
        """Return the scores, whose largest is the prediction.

        For two classes this is f(x), of shape (n,) and positive for `classes_[1]`.
        For K classes it has shape (n, K): each class's votes, plus a fraction below
        1/4 that grows with its summed pairwise scores and so settles tied votes.
        """
        self._require_fitted()
        scores = self._pair_scores(X)
        return (
            scores[:, 0] if len(self.classes_) == 2 else vote(scores, self._seniority)
        )


def vote(pair_scores: Array, seniority: Indices) -> Array:
    """Turn pairwise scores (n, K (K - 1) / 2) into class scores (n, K).

    Tied votes go to the larger sum of scores, and ties in that too to the class
    that the training set showed first. Neither depends on the classes' names.
    """
    n_classes = len(seniority)
    first, second = np.triu_indices(n_classes, k=1)
    side = np.eye(n_classes)[second] - np.eye(n_classes)[first]
    votes = (np.sign(pair_scores) @ side + n_classes - 1) / 2
    confidence = pair_scores @ side
    # A score of exactly 0 gives each side half a vote, so stay within a quarter.
    return votes + confidence / (4.1 * (1 + np.abs(confidence))) - 1e-12 * seniority


def worst_of(certificates: list[Certificate]) -> Certificate:
    """Return the certificate of the worst pair, with the most steps that any took.

    That pair has the largest relative gap. Gaps below 1e-9 are rounding, and among
    such pairs it has the largest objective.
    """
    worst = max(
        certificates,
        key=lambda one: (
            not one.converged,
            max(one.gap / (one.objective or 1.0), 1e-9),
            one.objective,
            one.gap,
        ),
    )
    return replace(worst, n_iter=max(one.n_iter for one in certificates))
