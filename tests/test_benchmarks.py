"""The benchmark compares like with like, and reports what goes against us."""

import os
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose

from benchmarks import contests, report
from benchmarks.data import Synthetic
from benchmarks.race import Race, Result, Run, _climb


@pytest.mark.parametrize(
    ("contest", "classes", "agreement"),
    [
        (contests.least_squares, 0, 1e-9),
        (contests.ridge, 0, 1e-9),
        (contests.ridge_cv, 0, 1e-9),
        (contests.lasso, 0, 1e-6),
        (lambda X, y: contests.lasso(X, y, l1_ratio=0.5), 0, 1e-6),
        (contests.path, 0, 1e-6),
        (contests.lasso_cv, 0, 1e-6),
        (contests.logistic, 2, 1e-6),
        (contests.logistic, 3, 1e-6),
        (lambda X, y: contests.linear_svm(X, y, lam=0.01), 2, 1e-3),
        (lambda X, y: contests.linear_svm(X, y, lam=0.01), 4, 1e-3),
        (contests.kernel_svm, 2, 1e-3),
        (contests.kernel_svm, 3, 1e-3),
        (contests.kernel_svr, 0, 1e-3),
        (contests.kernel_ridge, 0, 5e-2),  # its intercept is not free
    ],
)
def test_scikit_learn_is_given_our_problem(contest, classes, agreement):
    X, y = Synthetic(120, 5, classes).load(seed=1)
    contest = contest(X, y)
    ours, peer = contest.ours(X, y), contest.peers[0]
    theirs = peer.fitter({"tol": 1e-8} if peer.ladder else {})(X, y)
    objective = contest.objective(ours, X, y)
    assert_allclose(contest.objective(theirs, X, y), objective, rtol=agreement)
    if hasattr(ours, "certificate_") and classes < 3:
        assert_allclose(objective, ours.certificate_.objective, rtol=1e-9)


@pytest.mark.parametrize(("floor", "tol"), [(0.0, "1e-07"), (0.02, "0.01")])
def test_a_peer_is_timed_at_the_loosest_tolerance_that_will_do(floor, tol):
    def fit(make, X, y, tol):
        return 1 + max(2 * tol, floor)

    track = SimpleNamespace(
        X=[],
        y=[],
        predicts=False,
        attempt=lambda fit: (fit([], []), 1.0),
        objective=lambda model: model,
        best_time=lambda fit, model, first: first,
    )
    peer = contests.Peer("numpy.sum", {}, call=fit)
    result = _climb(track, peer, {}, goal=1.0, to_beat=np.inf)
    assert (result.setting, result.short) == (f"tol={tol}", floor > 0)


def test_the_run_survives_a_crash():
    class Crash:
        def __call__(self, run):
            os._exit(1)

    run = Run(seed=0, cpu=True)
    with pytest.raises(RuntimeError, match="terminated"):
        run.in_worker(Crash())
    assert run.in_worker(repr) == repr(run)


def test_the_page_shows_losses_and_failures(tmp_path):
    peers = [
        Result("scikit-learn", "Lasso", 0.1, 2.0, 1.0, short=True),
        Result("celer", "Lasso", failure="TypeError: no"),
        Result("skglm", "Lasso", 0.5, 1.0, 0.0),
    ]
    races = [Race("lasso", (5, 3), Result("linmodlib", "", 1.0, 1.0, 0.0), peers)]
    page = tmp_path / "page.md"
    page.write_text("a\n<!-- r: start -->\nstale\n<!-- r: end -->\nb")
    report.publish("r", report.speed_table(races), page)
    report.plot(races, tmp_path / "plot.png")
    text = page.read_text(encoding="utf-8")
    for part in ("**0.50x**", "2x **missed**", "TypeError: no", "never comparable"):
        assert part in text
    assert text[0] + text[-1] == "ab" and "stale" not in text
    assert (tmp_path / "plot.png").read_bytes().startswith(b"\x89PNG")
