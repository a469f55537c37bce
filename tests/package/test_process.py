"""Being a good guest in a process: forks, threads, signals and leaks."""

import contextlib
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import gramfield as gf
import pytest
from numpy.testing import assert_allclose, assert_array_equal

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="uses /proc, fork or resource limits")

RESIDENT = """
        def status(key):
            lines = open("/proc/self/status")
            return next(int(line.split()[1]) for line in lines if line.startswith(key))
"""


@on_linux
def test_forked_workers_after_the_parent_has_used_threads(python):
    assert (
        python("""
        import multiprocessing
        X = np.random.default_rng(0).normal(size=(400, 200))
        def total(_):
            return gf.encode(X).sum()
        expected = total(0)
        with multiprocessing.get_context("fork").Pool(2) as pool:
            print(pool.map(total, range(4)) == [expected] * 4)
    """)
        == "True"
    )


def test_many_threads(rng):
    X = rng.normal(size=(100, 90))
    with ThreadPoolExecutor(8) as pool:
        for images in pool.map(lambda _: gf.encode(X), range(32)):
            assert_array_equal(images, gf.encode(X, n_jobs=1))


@on_linux
def test_joblibs_limit_on_threads_is_kept(python):
    code = """
        import time
        X = np.random.default_rng(0).normal(size=(3000, 2000))
        def others():
            return time.process_time() - time.thread_time()
        before, start = others(), time.thread_time()
        gf.mtf(X, 8)
        print((others() - before) / (time.thread_time() - start) < 0.1)
    """
    assert python(code, OMP_NUM_THREADS="1") == "True"


@on_linux
@pytest.mark.parametrize(
    "call",
    [
        "gf.mtf(np.broadcast_to(x, (10**6, len(x))), 2)",
        "gf.recurrence_plot(x[:40_000], dimension=20_000, dtype='uint8')",
        "gf.encode_windows(np.broadcast_to(x[:1], 2**31 - 1), 2**20, 2**14, image_size=1)",
        "gf.TiledCNN(32, 4, (16, 8), 10**9, 0).fit(x[:640_000].reshape(-1, 1, 80, 80))",
        "features.transform(np.broadcast_to(x, (2000, len(x))))",
    ],
)
def test_ctrl_c_stops_a_call_that_would_run_for_minutes(python, call):
    assert (
        python(f"""
        import os, signal, threading
        x = np.random.default_rng(0).normal(size=10**6)
        if {"features" in call}:
            features = gf.FieldFeatures().fit(x[:100].reshape(2, -1))
        if {"TiledCNN" in call}:
            gf.TiledCNN  # The import must not take the signal.
        signal.signal(signal.SIGINT, signal.default_int_handler)
        signal.alarm(30)
        threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT)).start()
        try:
            {call}
        except KeyboardInterrupt:
            print("stopped")
    """)
        == "stopped"
    )


@on_linux
@pytest.mark.parametrize(
    ("given", "call", "spare"),
    [
        ("random((3000, 2, 500)).astype('f4')", "gf.encode(X, ('gasf', 'gadf', 'mtf'), 48)", 8e6),
        ("(random((3000, 4000)) * 99).astype('i2')", "gf.encode(X, image_size=32)", 8e6),
        ("random(10**7)", "gf.encode(X, image_size=224)", 4e7),
        ("random(10**7, 'f4')", "gf.encode(X, image_size=224)", 1e7),
        ("random(10**7, 'f4')", "gf.encode_windows(X, 30_000, 100, 'gasf', 2)", 1e7),
    ],
)
def test_peak_memory_is_the_output_and_little_more(python, given, call, spare):
    assert (
        float(
            python(
                RESIDENT
                + f"""
        random = np.random.default_rng(0).random
        X = {given}
        open("/proc/self/clear_refs", "w").write("5")
        before = status("VmRSS")
        images = {call}
        print(1024 * (status("VmHWM") - before) - 1.02 * images.nbytes)
    """
            )
        )
        < spare
    )


@on_linux
def test_long_streams_and_repeated_fits_leak_nothing(python):
    assert (
        int(
            python(
                RESIDENT
                + """
        X, y = gf.datasets.make_cbf(30, 0)
        stream, rng = gf.Stream(4000, image_size=8), np.random.default_rng(0)
        def work():
            for value in rng.normal(size=40_000).round(2).tolist():
                stream.push(value)
            stream.view(), stream.extend(X[0])
            gf.FieldClassifier().fit(X, y).predict(X)
            gf.TiledCNNClassifier(image_sizes=24, n_bins=8, fine_tune=True).fit(X, y).predict(X)
            return status("VmRSS")
        sizes = [work() for _ in range(30)]
        print(min(sizes[-5:]) - max(sizes[:10]))
    """
            )
        )
        < 2000
    )


@on_linux
def test_a_child_forked_while_other_threads_work_does_not_hang(python):
    code = """
        import os, signal, threading
        X, y = gf.datasets.make_cbf(300, random_state=0)
        def work(count):
            gf.encode(X[:count], image_size=32)
            return gf.FieldClassifier(2, random_state=0).fit(X[:count], y[:count]).predict(X[:9])
        expected = work(30).tolist()
        done = threading.Event()
        def keep_working():
            while not done.is_set():
                work(300)
        busy = threading.Thread(target=keep_working)
        busy.start()
        statuses = []
        for _ in range(8):
            done.wait(0.01)
            child = os.fork()
            if child == 0:
                signal.alarm(30)
                os._exit(work(30).tolist() != expected)
            statuses.append(os.waitpid(child, 0)[1])
        done.set()
        print(statuses)
    """
    assert python(code) == str([0] * 8)


@on_linux
def test_ctrl_c_just_before_the_first_array_reaches_the_core_is_no_panic(python):
    # `map` calls both without returning to the interpreter, so the signal is still pending.
    code = """
        import _thread, functools, operator, signal
        signal.signal(signal.SIGINT, signal.default_int_handler)
        from gramfield import _core
        block = (np.zeros((1, 1, 2)), None, 0, False)
        first_use = functools.partial(_core.channel_extents, block, 1)
        try:
            list(map(operator.call, [_thread.interrupt_main, first_use]))
        except KeyboardInterrupt:
            print("interrupted")
    """
    assert python(code) == "interrupted"


def test_input_that_another_thread_rewrites_gives_only_ordinary_exceptions(rng):
    X = rng.normal(size=(40, 5000))
    done = threading.Event()

    def rewrite():
        while not done.wait(1e-4):
            X[rng.integers(len(X)), ::7] = rng.choice([1e9, 0, -1e300])

    stream = gf.Stream(3000, image_size=8, hop=500)
    calls = [
        lambda: gf.mtf(X, 16),
        lambda: gf.encode_windows(X[:4], 4000, 2, image_size=8),
        lambda: stream.extend(X.ravel()[:20_000]),
    ]
    finished = 0
    with ThreadPoolExecutor(1) as pool:
        pool.submit(rewrite)
        try:
            for call in calls * 30:
                with contextlib.suppress(RuntimeError):
                    call()
                    finished += 1
        finally:
            done.set()
    assert finished >= 30
    assert_allclose(stream.image(), gf.encode(stream.series()[0], image_size=8), atol=1e-6)
