"""Time one case: our fit, then each peer at its fastest comparable setting."""

import time
import warnings
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import numpy as np
from joblib.externals.loky import get_reusable_executor
from sklearn.exceptions import ConvergenceWarning

from benchmarks.cases import CASES
from benchmarks.contests import Contest, Options, Peer

COMPARABLE = 1e-6  # the relative gap that our fits certify
_NEAR = 1e-4  # a peer that stops this near still counts against us
_TIMEOUT = 150  # seconds for one peer on one case, with all its settings
_LAST_RUNG = 5.0  # after a fit this slow, no tighter tolerance is tried
_LEAST_SECONDS, _LEAST_RUNS, _ENOUGH_SECONDS = 0.2, 3, 1.0
_OUTPACED = 2.0  # times the best so far, past which a solver is not pursued
_MAIN = {"scikit-learn", "celer", "skglm"}
_WARM_UP_ROWS = 300
_THREAD_LIMITS = ("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS")


@dataclass(frozen=True)
class Run:
    """The settings of a whole run. `cpu` means CPU time, on one thread."""

    seed: int
    cpu: bool

    def clock(self) -> float:
        return time.process_time() if self.cpu else time.perf_counter()

    @property
    def environment(self) -> dict[str, str]:
        return dict.fromkeys(_THREAD_LIMITS, "1") if self.cpu else {}

    def in_worker(
        self,
        job: Callable[..., Any],
        *args: Any,
        wait: float = _TIMEOUT,
        fresh: bool = False,
    ) -> Any:
        """Call `job(self, *args)` in another process, so that a crash is survived."""
        worker = get_reusable_executor(
            1, timeout=600, env=self.environment, reuse=False if fresh else "auto"
        )
        try:
            return worker.submit(job, self, *args).result(wait)
        except TimeoutError:
            worker.shutdown(kill_workers=True)
            raise TimeoutError(f"stopped after {wait:g} s") from None


@dataclass(frozen=True)
class Result:
    """One entrant's best time. `excess` is its objective over ours, less 1."""

    library: str
    name: str
    seconds: float = np.inf
    objective: Any = np.nan
    excess: float = np.nan
    setting: str = ""
    short: bool = False  # no tolerance gave a comparable objective
    outpaced: bool = False  # far slower than another before it got there
    failure: str = ""

    @property
    def label(self) -> str:
        return f"{self.library} {self.name}".strip()

    @property
    def counts(self) -> bool:
        """Whether this is a time to beat."""
        near = not self.short or abs(self.excess) <= _NEAR
        return near and not (self.failure or self.outpaced)


@dataclass(frozen=True)
class Race:
    """The results of one case."""

    case: str
    shape: tuple[int, int]
    ours: Result
    peers: list[Result]

    def rival(self, which: str = "fastest") -> Result | None:
        """Return the best result of a library, of a named peer, or of the main ones."""
        names = _MAIN if which == "fastest" else {which}
        found = [peer for peer in self.peers if names & {peer.library, peer.label}]
        return min(found, key=lambda r: (not r.counts, r.seconds), default=None)

    def speed_up(self, which: str = "fastest") -> float:
        """Return that rival's time over ours, or NaN if it has none."""
        rival = self.rival(which)
        if rival is None or rival.failure:
            return np.nan
        return rival.seconds / self.ours.seconds


def race(run: Run, case: str) -> Race:
    """Time a case. A peer that is missing, raises, crashes or hangs is marked."""
    shape, ours, entrants = run.in_worker(_time_ours, case)
    peers: list[Result] = []
    for index, entrant in enumerate(entrants):
        # Of the main peers only the fastest matters, unless a target names one.
        named = {entrant.library, entrant.label} & set(CASES[case].targets)
        rivals = peers if entrant.library in _MAIN and not named else []
        to_beat = _shortest(peer for peer in rivals if peer.library in _MAIN)
        try:
            peers.append(
                run.in_worker(_time_peer, case, index, ours.objective, to_beat)
            )
        except Exception as error:
            reason = str(error).strip().partition("\n")[0].partition(". ")[0][:80]
            peers.append(replace(entrant, failure=f"{type(error).__name__}: {reason}"))
    return Race(case, shape, ours, peers)


def _shortest(results: Iterable[Result]) -> float:
    return min((result.seconds for result in results if result.counts), default=np.inf)


class _Track:
    """A case's data and contest, in the worker."""

    def __init__(self, run: Run, name: str) -> None:
        case = CASES[name]
        self.run, self.predicts = run, case.train_rows is not None
        self.all_X, y = case.data.load(run.seed)
        self.X, self.y = self.all_X[: case.train_rows], y[: case.train_rows]
        self.contest: Contest = case.contest(self.X, self.y)

    def attempt(self, fit: Callable[[Any, Any], Any]) -> tuple[Any, float]:
        """Fit once, and return the model and the time."""
        start = self.run.clock()
        model = fit(self.X, self.y)
        return model, self.run.clock() - start

    def objective(self, model: Any) -> Any:
        if model is None:
            return np.nan
        return self.contest.objective(model, np.asarray(self.X), np.asarray(self.y))

    def best_time(self, fit: Callable[..., Any], model: Any, first: float) -> float:
        """Repeat the work that the case times, and return the shortest time."""
        work, times = fit, [first]
        if self.predicts:
            work, times = (lambda X, y: model.predict(self.all_X)), []
        while sum(times) < _ENOUGH_SECONDS and (
            sum(times[1:]) < _LEAST_SECONDS or len(times) < _LEAST_RUNS
        ):
            times.append(self.attempt(work)[1])
        return min(times)


_track = lru_cache(maxsize=1)(_Track)


def warm_up(
    fit: Callable[[Any, Any], Any], X: Any, y: Any, rows: int = _WARM_UP_ROWS
) -> None:
    """Fit a few rows, so that imports and compiling are not measured."""
    with warnings.catch_warnings(action="ignore"):
        fit(X[:rows], y[:rows])


def _time_ours(run: Run, case: str) -> tuple[tuple[int, int], Result, list[Result]]:
    track = _track(run, case)
    fit = track.contest.ours
    warm_up(fit, track.X, track.y)
    model, first = track.attempt(fit)
    short = hasattr(model, "certificate_") and not model.certificate_.converged
    seconds = track.best_time(fit, model, first)
    ours = Result("linmodlib", "", seconds, track.objective(model), 0.0, short=short)
    entrants = [Result(peer.library, peer.name) for peer in track.contest.peers]
    return track.all_X.shape, ours, entrants


def _time_peer(run: Run, case: str, index: int, goal: Any, to_beat: float) -> Result:
    track = _track(run, case)
    peer = track.contest.peers[index]
    results: list[Result] = []
    with warnings.catch_warnings(action="ignore"):
        for solver in peer.solvers:
            to_beat = min(to_beat, _shortest(results))
            results.append(_climb(track, peer, solver, goal, to_beat))
    return min(results, key=lambda result: (not result.counts, result.seconds))


def _climb(
    track: _Track, peer: Peer, solver: Options, goal: Any, to_beat: float
) -> Result:
    """Tighten the tolerance until the objective is comparable, or it is hopeless."""
    rungs = [solver | {"tol": tol} for tol in peer.ladder] or [solver]
    warm_up(peer.fitter(rungs[0]), track.X, track.y)
    tried, objective = [], np.nan
    for options in rungs:
        with warnings.catch_warnings(record=True) as warned:
            warnings.simplefilter("always", ConvergenceWarning)
            model, seconds = track.attempt(peer.fitter(options))
        previous, objective = objective, track.objective(model)
        stuck = bool(warned) and np.array_equal(previous, objective)
        excess = max(np.ravel(objective / goal - 1), key=abs)
        setting = ", ".join(f"{key}={value}" for key, value in options.items())
        short = bool(peer.ladder) and not abs(excess) <= COMPARABLE
        result = Result(
            peer.library, peer.name, seconds, objective, excess, setting, short
        )
        tried.append((result, options, model))
        if seconds > _OUTPACED * to_beat + _LEAST_SECONDS and not track.predicts:
            return replace(result, short=False, outpaced=short)
        if not short or stuck or seconds > _LAST_RUNG:
            break
    # One that falls short is timed where it had all but stopped improving.
    enough = 2 * min(abs(r.excess) for r, _, _ in tried) if short else -1.0
    result, options, model = next(
        (one for one in tried if abs(one[0].excess) <= enough), tried[-1]
    )
    seconds = track.best_time(peer.fitter(options), model, result.seconds)
    return replace(result, seconds=seconds)
