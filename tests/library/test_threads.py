"""Threads keep to the user's limit and change no result, and ours is always lifted."""

import os
import subprocess
import sys
from threading import Barrier, get_ident
from time import sleep

import numpy as np
import pytest
import scipy.linalg  # noqa: F401  (loads both BLAS libraries)
from threadpoolctl import threadpool_info, threadpool_limits

from linmodlib import KernelSVR
from linmodlib._threads import in_parallel, threads_for
from linmodlib.kernels import RBF


def counts():
    pools = threadpool_info()
    return {pool["num_threads"] for pool in pools if "openblas" in pool["internal_api"]}


@pytest.fixture(autouse=True)
def two_threads():
    with threadpool_limits(2, user_api="blas"):
        if 2 not in counts():
            pytest.skip("this BLAS has no threads to limit")
        yield


def test_large_work_keeps_its_threads():
    with threads_for(10**7):
        assert 2 in counts()


def test_overlapping_fits_restore_the_threads_in_any_order():
    before, first, second = counts(), threads_for(10**5), threads_for(10**5)
    first.__enter__()
    second.__enter__()
    first.__exit__(None, None, None)
    during = counts()
    second.__exit__(None, None, None)
    assert during != before and counts() == before


def test_an_interrupted_fit_restores_the_threads():
    before = counts()
    with pytest.raises(KeyboardInterrupt), threads_for(10**5):
        raise KeyboardInterrupt
    assert counts() == before


def test_tasks_run_side_by_side_with_one_blas_thread_each():
    before, both, seen = counts(), Barrier(2, timeout=30), []

    def work(task):
        both.wait()
        seen.append((counts(), np.geterr()["over"]))

    with np.errstate(over="raise"):
        in_parallel(work, range(2), "tasks", threaded=True)
    assert seen == [({1}, "raise")] * 2 and counts() == before


def test_a_limit_of_one_thread_starts_no_other():
    used = set()
    with threadpool_limits(1, user_api="blas"):
        in_parallel(lambda _: used.add(get_ident()), range(9), "tasks", threaded=True)
    assert used == {get_ident()}


def test_an_interrupt_drops_the_waiting_tasks():
    before, done = counts(), []

    def work(task):
        if task == 0:
            raise KeyboardInterrupt
        sleep(0.01)
        done.append(task)

    with pytest.raises(KeyboardInterrupt):
        in_parallel(work, range(1000), "tasks", threaded=True)
    assert len(done) < 999 and counts() == before


def test_threads_do_not_change_a_kernel_fit():
    X = np.random.default_rng(0).normal(size=(2000, 20))
    y = np.sin(X[:, 0])
    shared = KernelSVR().fit(X, y).predict(X)
    with threadpool_limits(1, user_api="blas"):
        alone = KernelSVR().fit(X, y).predict(X)
    np.testing.assert_allclose(shared, alone, rtol=0, atol=1e-12)


def test_a_users_kernel_function_stays_on_the_calling_thread():
    X, used = np.random.default_rng(0).normal(size=(800, 5)), set()

    def function(A, B):
        used.add(get_ident())
        return RBF(0.2)(A, B)

    KernelSVR(kernel=function, epsilon=0).fit(X, X[:, 0]).predict(X)
    assert used == {get_ident()}


def test_tasks_can_share_out_work_of_their_own():
    def outer(k):
        return sum(in_parallel(lambda j: j * k, range(10), "inner"))

    assert in_parallel(outer, range(6), "outer") == [45 * k for k in range(6)]


@pytest.mark.skipif(not hasattr(os, "fork"), reason="this platform cannot fork")
def test_a_forked_process_starts_threads_of_its_own():
    program = """
import os, threading, numpy, threadpoolctl
from linmodlib._threads import in_parallel
threadpoolctl.threadpool_limits(2)
both = threading.Barrier(2, timeout=20)
in_parallel(lambda _: both.wait(), range(2), "")
if os.fork():
    raise SystemExit(os.waitstatus_to_exitcode(os.wait()[1]))
in_parallel(lambda _: both.wait(), range(2), "")
"""
    assert subprocess.run([sys.executable, "-c", program], timeout=60).returncode == 0


def test_the_limit_is_lifted_even_if_its_exit_is_never_reached():
    before, context = counts(), threads_for(10**5)
    context.__enter__()
    during = counts()
    del context
    assert during != before and counts() == before


def test_a_thread_that_outlives_the_script_can_share_out_work():
    program = """
import threading, numpy, threadpoolctl
from linmodlib._threads import in_parallel
threadpoolctl.threadpool_limits(2)
in_parallel(abs, range(2), "")
def late():
    threading.main_thread().join()
    print(in_parallel(abs, [-1, -2], ""))
threading.Thread(target=late).start()
"""
    done = subprocess.run(
        [sys.executable, "-c", program], capture_output=True, timeout=60
    )
    assert done.stdout.strip() == b"[1, 2]"
