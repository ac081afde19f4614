"""Another thread refills the inputs of searches and sampling, with NaN among the coordinates."""

import pytest

from tests.support import run_python

pytestmark = pytest.mark.cpu_only


def test_refilled_inputs_cause_no_stray_access():
    run_python(
        """
        import threading, time
        import numpy as np
        import sureops

        rng, n = np.random.default_rng(0), 9000
        x = rng.random((n, 3), "f4")
        wide = x @ rng.random((3, 18), "f4")
        batch, ptr, order = np.arange(n) // 8500, np.array([0, 8500, n]), rng.permutation(n)
        spoilt = [
            (x, np.where(rng.random(x.shape) < 0.3, np.nan, x / 9)),
            (wide, np.where(rng.random(wide.shape) < 0.1, np.inf, wide / 9)),
            (batch, rng.integers(-(2**40), 2**40, n)),
            (ptr, np.array([0, 2**40, -5])),
            (order, order * 2**20),
        ]
        calls = [
            lambda p: sureops.knn_graph(p, 9, batch),
            lambda p: sureops.knn_padded(p, p[::90], 3, cosine=True),
            lambda p: sureops.radius_graph(p, 0.05, batch, max_num_neighbors=40),
            lambda p: sureops.radius(p, p[::90], 0.3, max_num_neighbors=n),
            lambda p: sureops.ball_query(p, p, 0.01, 5, ptr, ptr),
            lambda p: sureops.random_ball_query(p, p, 0.1, 5, ptr, ptr, order=order),
            lambda p: sureops.fps(p, batch, np.array([0.1, 0.2])),
            lambda p: sureops.fps_by_count(p, 20, ptr),
        ]

        # Refusals are ignored below, so a call that is always refused would test nothing.
        for call in calls:
            for points in (x, wide):
                call(points)

        def refill(buffer, bad):
            good, bad = buffer.copy(), bad.astype(buffer.dtype)
            while not done:
                for values in (bad, good):
                    buffer[...] = values
                    time.sleep(1e-4)

        for buffer, bad in spoilt:
            done, end = False, time.monotonic() + 0.4
            thread = threading.Thread(target=refill, args=(buffer, bad), daemon=True)
            thread.start()
            while time.monotonic() < end:
                for call in calls:
                    for points in (x, wide):
                        try:
                            call(points)
                        except sureops.InputError:
                            pass
            done = True
            thread.join()
        """
    )
