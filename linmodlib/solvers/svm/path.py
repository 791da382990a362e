"""Follow the interior-point method's path until the samples' places show."""

from collections.abc import Iterator
from itertools import islice, pairwise

import numpy as np

from linmodlib._progress import progress
from linmodlib._types import Array
from linmodlib.losses import Hinge
from linmodlib.solvers.interior_point import Point, central_path
from linmodlib.solvers.svm.active_set import Answer, settle
from linmodlib.solvers.svm.problem import Problem


def follow_path(
    problem: Problem, start: Array | None, max_iter: int
) -> Iterator[tuple[Answer, int]]:
    """Yield each exact answer found along the path, and at its end the last points."""
    path = islice(central_path(problem, start), max_iter + 1)
    n, d = problem.X.shape
    late = [((np.zeros(d), 0.0, np.zeros(n)), 0)]
    pruned: list[tuple[Answer, int]] = []  # the same, with vanishing multipliers at 0
    previous = np.zeros(n, dtype=bool)
    for step, (old, new) in enumerate(progress(pairwise(path), "linear SVM"), start=1):
        # The multipliers' sum is about the objective, so this is a relative gap.
        closeness = new.complementarity / new.a.sum()
        iterate = (new.w, new.b, new.a)
        late = [*late[-3:], (iterate, step)]
        if closeness > 1e-2:
            continue
        free, capped = _places(problem, old, new)
        steady = closeness < 1e-4 and (free == previous).all()
        # A solve costs about two steps, and fails while many places are changing.
        likely = free.sum() <= d + 1 and np.count_nonzero(free != previous) <= 2
        if likely or closeness < 1e-6 or steady:
            answer, _ = settle(problem, iterate, free, capped, rounds=3)
            if answer is not None:
                yield answer, step
        if closeness < 1e-7:
            pruned = [*pruned[-3:], ((new.w, new.b, new.a * (free | capped)), step)]
        if closeness < 1e-18:
            break
        previous = free
    yield from reversed(late + pruned)


def _places(problem: Problem, old: Point, new: Point) -> tuple[np.ndarray, np.ndarray]:
    """Guess the free and capped samples: in each product, one factor is vanishing."""
    vanishing = new.room / old.room < new.slack / old.slack
    capped = np.zeros(len(new.a), dtype=bool)
    if isinstance(problem.loss, Hinge):
        capped = vanishing[1] & (new.room[1] < new.a)
    return ~vanishing[0] & ~capped, capped
