"""Fit more Parquet than the workers can hold: `python -m benchmarks.out_of_core`.

Writes about 4.3 GB to a temporary folder, and starts two local workers capped at 1 GB each.
"""

import tempfile
import threading
import time
from contextlib import suppress
from functools import partial
from pathlib import Path

import dask.dataframe as dd
import numpy as np
import psutil
from distributed import Client, LocalCluster

from statmodels_lite import glm, lm, lmer

from .frames import simulated
from .timing import measure
from .works import plus

FILES, ROWS_A_FILE = 100, 250_000
FITS = {
    "lm": lambda data: lm(f"y ~ {plus(20)}", data),
    "logistic": lambda data: glm(f"b ~ {plus(20)}", data, "binomial"),
}
LMER = partial(lmer, f"y ~ {plus(5)} + (x1 | g)")


def write(folder):
    for number in range(FILES):
        frame = simulated(ROWS_A_FILE, 20, seed=number).drop(columns=["count", "c"])
        frame.to_parquet(folder / f"{number:03}.parquet", compression=None, use_dictionary=False)
    return sorted(folder.iterdir())


def watched(fit, files, cluster):
    """The coefficients, the seconds, and the most megabytes that any worker held."""
    workers = [psutil.Process(nanny.pid) for nanny in cluster.workers.values()]
    sizes, done = [], threading.Event()

    def watch():
        while not done.wait(0.05):
            with suppress(psutil.NoSuchProcess):
                sizes.extend(worker.memory_info().rss for worker in workers)

    threading.Thread(target=watch).start()
    start = time.perf_counter()
    try:
        return fit(dd.read_parquet(files)).coef(), time.perf_counter() - start, max(sizes) / 1e6
    finally:
        done.set()


def many_groups(folder, cluster):
    """10 million rows in 100,000 groups, each of which is spread over all the files."""
    effects = np.random.default_rng(0).normal(size=(2, 100_000))
    for number in range(40):
        frame = simulated(ROWS_A_FILE, 5, seed=number)
        frame["g"] = np.random.default_rng([1, number]).integers(100_000, size=ROWS_A_FILE)
        frame["y"] += effects[0, frame.g] + effects[1, frame.g] * frame.x1 / 2
        frame.to_parquet(folder / f"grouped{number:02}.parquet")
    files = sorted(folder.glob("grouped*"))
    (_, seconds, peak), _, own = measure(lambda: watched(LMER, files, cluster), 0)
    print(f"lmer: {seconds:.1f} s, {peak:.0f} MB in a worker, and {own:.0f} MB more in the client.")


def main():
    options = {"threads_per_worker": 1, "memory_limit": "1GB", "dashboard_address": None}
    with (
        tempfile.TemporaryDirectory() as folder,
        LocalCluster(n_workers=2, host="127.0.0.1", **options) as cluster,
        Client(cluster) as client,
    ):
        files = write(Path(folder))
        FITS["lm"](dd.read_parquet(files[:4]))  # The workers import the package.
        print(
            "| Model | Million rows | GB | Seconds | Peak MB of a worker |\n|---|--:|--:|--:|--:|"
        )
        for name, fit in FITS.items():
            for part in (files[: FILES // 4], files[: FILES // 2], files):
                coefficients, seconds, peak = watched(fit, part, cluster)
                size, rows = (
                    sum(file.stat().st_size for file in part) / 1e9,
                    len(part) * ROWS_A_FILE / 1e6,
                )
                print(
                    f"| {name} | {rows:g} | {size:.1f} | {seconds:.1f} | {peak:.0f} |", flush=True
                )
        many_groups(Path(folder), cluster)
        victim = psutil.Process(cluster.workers[0].pid)
        threading.Timer(seconds / 2, victim.kill).start()
        again, seconds, _ = watched(fit, files, cluster)
        client.wait_for_workers(2)
        assert not victim.is_running()
        change = np.abs(again / coefficients - 1).max()
        print(f"With a worker killed midway: {seconds:.1f} s. Coefficients differ by {change:g}.")


if __name__ == "__main__":
    main()
