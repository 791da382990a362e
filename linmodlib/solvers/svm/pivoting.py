"""Walk down the hinge's primal objective, holding a few samples on the margin.

While the same samples lie inside the margin, and the same ones are held on it, the
objective is a quadratic. A step heads for its minimum. Each sample that crosses the
margin on the way makes the descent less steep, and the one that ends it is held. At
the minimum, a held sample whose multiplier is outside [0, C] is let go; if there is
none, that is the optimum.

A step costs a product with X and a scan for each crossing, and a few steps a feature
are enough. Ties can make the walk circle, and breaking them changes the problem, so its
answer is only a guess for `active_set.settle` to confirm.
"""

import numpy as np

from linmodlib._compiled import ANY_ORDER, MATRIX_OUT, VECTOR_OUT, compiled
from linmodlib._types import Array, Indices
from linmodlib.solvers.cholesky_updates import backward, forward, join, leave
from linmodlib.solvers.svm.active_set import Answer
from linmodlib.solvers.svm.newton import by_features
from linmodlib.solvers.svm.problem import Problem
from linmodlib.solvers.vector_loops import add_multiple, inner

_MOST_ROUNDS = 20
_LEEWAY = 1e-9
_START_PENALTY, _START_GAIN = 64.0, 4.0


def rough_start(problem: Problem) -> tuple[Array, float]:
    """Return the w and b of a ridge fit that leaves many samples near the margin."""
    step = by_features(problem.X, _START_PENALTY / problem.C)
    gain = _START_GAIN if problem.edges is None else 1.0
    w, b, _ = step(np.zeros(problem.X.shape[1]), 0.0, gain * problem.targets)
    return w, b


def pivot(
    problem: Problem, w: Array, b: float, max_iter: int, jitter: float = 0.0
) -> tuple[Answer | None, int]:
    """Return the optimum, or None if the walk from w and b does not end, and its cost.

    The cost and `max_iter` count d + 5 steps as one, like a step of the interior point.
    Each sample's margin is moved by up to `jitter`, which breaks ties.
    """
    n, d = problem.X.shape
    # b is the weight of a constant feature, of a size like the others'.
    constant = float(np.linalg.norm(problem.X)) / (n * d) ** 0.5 or 1.0
    Z = np.empty((n, d + 1))
    np.multiply(problem.X, problem.y[:, None], out=Z[:, :d])
    Z[:, d] = constant * problem.y
    theta, a = np.append(w, b / constant), np.zeros(n)
    shortfall = problem.y * problem.targets - Z @ theta
    shortfall += jitter * np.sin(np.arange(n))
    most = min(max_iter, _MOST_ROUNDS) * (d + 5)
    place = np.where(shortfall > 0, 1.0, -1.0)
    pull = (problem.C * (place > 0)) @ Z
    held, R = np.empty(d + 2, np.intp), np.empty((d + 2, d + 2))
    steps = _walk(Z, problem.C, theta, shortfall, place, pull, held, R, a, most)
    a = np.where(place, problem.C * (place > 0), a)
    answer = theta[:d], float(theta[d] * constant), a
    return answer if steps < most else None, -(-steps // (d + 5))


def _aim(
    Z: Array, R: Array, held: Indices, descent: Array, a: Array, step: Array
) -> None:
    """Find the step to the minimum that keeps the held samples still, and their a.

    `descent` is minus the gradient without them. R factorises their rows' products.
    """
    size, last = len(held), len(step) - 1
    own, along_b = np.empty(size), np.empty(size)
    for i in range(size):
        own[i], along_b[i] = -inner(Z[held[i]], descent), Z[held[i], last]
    forward(R, own)
    forward(R, along_b)
    # b has no penalty, so its step is whatever makes the multipliers balance.
    rise = (descent[last] + inner(along_b, own)) / inner(along_b, along_b)
    add_multiple(own, -rise, along_b)
    backward(R, own)
    for j in range(len(step)):
        step[j] = descent[j]
    for i in range(size):
        a[held[i]] = own[i]
        add_multiple(step, own[i], Z[held[i]])
    step[last] = rise


def _search(
    Z: Array,
    C: Array,
    place: Array,
    shortfall: Array,
    pull: Array,
    step: Array,
    slope: float,
) -> tuple[float, int]:
    """Move to the minimum along the step. Return its length, and who stops it, or -1.

    `place` is 1 inside the margin, 0 on it and -1 beyond it, and `pull` sums C z over
    those inside. Both are kept up to date, as are the shortfalls.
    """
    n, curvature = len(Z), inner(step[:-1], step[:-1])
    rise, ahead, rows = np.empty(n), np.empty(n), np.empty(n, np.intp)
    length, count = -slope / curvature if curvature > 0 else np.inf, 0
    for i in range(n):
        rise[i] = inner(Z[i], step) * (place[i] != 0)
        ahead[count], rows[count] = max(shortfall[i] / rise[i], 0.0), i
        count += (place[i] * rise[i] > 0) & (ahead[count] < length)
    stop = -1
    while count and stop < 0:
        first = 0
        for k in range(count):
            first = k if ahead[k] < ahead[first] else first
        i, t, count = rows[first], ahead[first], count - 1
        if t >= length:
            break
        rows[first], ahead[first] = rows[count], ahead[count]
        slope += C[i] * abs(rise[i])
        if slope + t * curvature >= 0:
            length, stop = t, i
        elif curvature > 0:
            length = -slope / curvature
        if stop < 0 or place[i] > 0:
            add_multiple(pull, -place[i] * C[i], Z[i])
        place[i] = -place[i] if stop < 0 else 0.0
    add_multiple(shortfall, -length, rise)
    return length, stop


@compiled(
    *(MATRIX_OUT, *[VECTOR_OUT] * 5, "intp[::1]", MATRIX_OUT, VECTOR_OUT, "intp"),
    calls=[inner, add_multiple, _aim, _search, forward, backward, join, leave],
    fastmath=ANY_ORDER,
    error_model="numpy",
)
def _walk(
    Z: Array,
    C: Array,
    theta: Array,
    shortfall: Array,
    place: Array,
    pull: Array,
    held: Indices,
    R: Array,
    a: Array,
    most_steps: int,
) -> int:
    """Move theta to the optimum, and count the steps: all of them, if it fails.

    The rows of Z are y (x, constant). `held` and R are room for the samples on the
    margin and their factor, and `a` receives their multipliers.
    """
    (n, width), size = Z.shape, 0
    products, descent, step = np.empty(n), np.empty(width), np.empty(width)
    arrived = False
    for taken in range(most_steps):
        for j in range(width):
            descent[j] = pull[j] - theta[j] * (j < width - 1)
            # With none held, w moves first and then b.
            step[j] = descent[j] * ((j == width - 1) == arrived)
        if size:
            _aim(Z, R, held[:size], descent, a, step)
        if arrived and (size or abs(descent[-1]) <= _LEEWAY * C[0] * abs(Z[0, -1])):
            worst, excess = -1, _LEEWAY
            for k in range(size):
                share = a[held[k]] / C[held[k]]
                if max(-share, share - 1) > excess:
                    worst, excess = k, max(-share, share - 1)
            if worst < 0:
                return taken
            i = held[worst]
            place[i], shortfall[i] = 1.0 if a[i] > 0 else -1.0, 0.0
            add_multiple(pull, C[i] * (place[i] > 0), Z[i])
            leave(R, held[:size], worst)
            size, arrived = size - 1, False
            continue
        slope = -inner(step[:-1], step[:-1]) if size else -inner(step, step)
        if size == width or slope == 0:
            arrived = True
            continue
        length, stop = _search(Z, C, place, shortfall, pull, step, slope)
        add_multiple(theta, length, step)
        arrived = stop < 0 and length == 1
        if stop >= 0:
            for k in range(size):
                products[held[k]] = inner(Z[held[k]], Z[stop])
            if not join(R, held[:size], products, inner(Z[stop], Z[stop])):
                break
            held[size], size = stop, size + 1
    return most_steps
