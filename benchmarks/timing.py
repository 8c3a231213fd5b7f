"""Time one function, and find the most memory that it takes."""

import time
from pathlib import Path

SECONDS, MOST_RUNS = 3, 2000


def _megabytes(field):
    lines = Path("/proc/self/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(field)) / 1024


def measure(run, seconds=SECONDS, fewest_runs=2):
    """The result, the best milliseconds, and on Linux the extra megabytes of the first run."""
    has_peak = Path("/proc/self/clear_refs").exists()
    if has_peak:
        Path("/proc/self/clear_refs").write_text("5")
    before, times, peak = _megabytes("VmRSS") if has_peak else 0, [], float("nan")
    while len(times) < fewest_runs or (sum(times) < seconds and len(times) < MOST_RUNS):
        start = time.perf_counter()
        result = run()
        times.append(time.perf_counter() - start)
        if has_peak and len(times) == 1:
            peak = _megabytes("VmHWM") - before
    return result, 1000 * min(times), peak
