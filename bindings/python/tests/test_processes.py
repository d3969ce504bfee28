"""Threads, signals and forks."""

import os
import textwrap
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from brownian import Detector, Engine

Python = Callable[[str], str]
posix = pytest.mark.skipif(not hasattr(os, "fork"), reason="it needs fork and signals")

IN_A_CHILD = """
def in_a_child(work):
    if os.fork() == 0:
        signal.alarm(60)
        work()
        os._exit(0)
    assert os.wait()[1] == 0
"""


def test_threads_share_a_detector(street: np.ndarray, engine: Engine) -> None:
    detector, frames = (
        Detector.people(engine=engine, threshold=-1),
        [street[shift::3, ::3] for shift in range(0, 60, 15)],
    )
    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(detector.detect, frames)) == [detector.detect(frame) for frame in frames]


@posix
@pytest.mark.parametrize(
    "work",
    [
        "brownian.distance_correlation(*np.ones((2, 300_000, 4)), engine=one)",
        "brownian.distances(brownian.describe(street, engine=one), metric='geodesic', engine=one)",
        "brownian.Detector.people(min_height=4, engine=one).detect(street)",
        "brownian.Detector.train([(street, [[100, 100, 60, 60]])] * 20, engine=one)",
    ],
)
def test_ctrl_c_stops_long_work_that_holds_no_gil(fresh_python: Python, work: str) -> None:
    # A Python thread sends the signal. Each job would take ten seconds of the processor or more.
    found = fresh_python(f"""
        import threading
        one, start = brownian.Engine("cpu", threads=1), time.process_time()
        signal.signal(signal.SIGINT, signal.default_int_handler)
        threading.Timer(0.5, os.kill, (os.getpid(), signal.SIGINT)).start()
        try:
            {work}
        except KeyboardInterrupt:
            print(time.process_time() - start < 3, len(brownian.Detector.people(engine=one).detect(street)))
    """)
    assert found.split() == ["True", "3"]


@posix
def test_a_child_works_though_the_parent_was_busy(fresh_python: Python) -> None:
    program = """
        import threading
        detector = brownian.Detector.people(engine=brownian.Engine("cpu", threads=3))
        people, grid, done = detector.detect(street), brownian.describe(street), threading.Event()
        stream = detector.stream([street] * 9)
        next(stream)

        def work():
            assert detector.detect(street) == people and list(detector.stream([street])) == [people]
            assert np.array_equal(brownian.describe(street), grid)

        def busy():
            while not done.is_set():
                work()

        def go_on():
            try:
                list(stream)
            except ValueError as error:
                print(error, flush=True)

        threading.Thread(target=busy, daemon=True).start()
        for _ in range(4):
            in_a_child(lambda: (work(), in_a_child(work)))
        in_a_child(go_on)
        done.set()
    """
    assert "does not survive a fork" in fresh_python(IN_A_CHILD + textwrap.dedent(program))


@posix
@pytest.mark.usefixtures("gpu")
def test_a_child_has_the_gpu_only_if_its_parent_never_opened_one(fresh_python: Python) -> None:
    program = """
        def attempt(make):
            try:
                print(brownian.describe(street[:32, :32], engine=make()).shape, flush=True)
            except brownian.GpuError as error:
                print("spawn" in str(error), flush=True)

        def child():
            global gpu
            attempt(lambda: gpu)
            del gpu
            attempt(lambda: brownian.Engine("gpu"))
            attempt(brownian.Engine)

        in_a_child(lambda: attempt(lambda: brownian.Engine("gpu")))
        gpu = brownian.Engine("gpu")
        attempt(lambda: gpu)
        in_a_child(child)
        attempt(lambda: gpu)
    """
    works = "(3, 3, 78)"
    assert fresh_python(IN_A_CHILD + textwrap.dedent(program)).splitlines() == [
        works,
        works,
        "True",
        "True",
        works,
        works,
    ]
