"""Time this package beside its peers: `python -m benchmarks [-k text] [--alone]`.

Each entry runs in a process of its own, on the same data, and must give the same answer.
R peers run if RSCRIPT names a program, or Rscript is on the path. The peers that need an older
Python or Polars run if OLDER_PYTHON names one that has them.
"""

import argparse
import compileall
import importlib
import json
import os
import pickle
import shutil
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np

from .frames import FRAMES
from .timing import measure
from .works import WORKS, Code

RSCRIPT = os.environ.get("RSCRIPT") or shutil.which("Rscript")
OLDER_PYTHON = os.environ.get("OLDER_PYTHON")
OLDER_PEERS = ("adelie", "glum", "marginaleffects (Python)", "rustystats")
# These pin OpenBLAS to a kernel that may not be the processor's best.
ENVIRONMENT = {
    k: v for k, v in os.environ.items() if k not in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")
}
OURS, PATIENCE = "statmodels_lite", 240


def write_frame(name, folder):
    """A pickle for Python, and plain doubles for R."""
    folder.mkdir()
    frame, levels = FRAMES[name](), {}
    frame.to_pickle(folder / "frame.pickle")
    for column, values in frame.items():
        factor = None if values.dtype.kind in "if" else values.astype("category").cat
        levels[column] = [] if factor is None else list(factor.categories)
        (values if factor is None else factor.codes).to_numpy(float).tofile(folder / column)
    text = [column for column in frame if levels[column] and frame[column].dtype != "category"]
    (folder / "layout.json").write_text(
        json.dumps({"rows": len(frame), "levels": levels, "text": text})
    )


def time_here(work, peer, folder):
    warnings.simplefilter("ignore")
    d = pickle.loads((folder / "frame.pickle").read_bytes())
    entry = work.ours if peer == OURS else work.peers[peer]
    names = {"np": np, "d": d, "answer": lambda result: result}
    if isinstance(entry, Code):
        package = importlib.import_module(OURS)
        names |= {name: getattr(package, name) for name in package.__all__}
        exec(entry.setup, names)
    run = eval(f"lambda: {entry.timed}", names) if isinstance(entry, Code) else entry(d)
    result, milliseconds, peak = measure(run)
    print(json.dumps([np.asarray(names["answer"](result), float).tolist(), milliseconds, peak]))


def program_for(work, peer):
    if isinstance(work.peers.get(peer), Code):
        return RSCRIPT
    return OLDER_PYTHON if peer in OLDER_PEERS else sys.executable


def time_apart(work, peer, folder):
    entry, program = work.peers.get(peer), program_for(work, peer)
    command = [program, "-m", "benchmarks", "--here", work.name, peer, folder]
    if isinstance(entry, Code):
        script = Path(__file__).with_name("time_peer.R")
        command = [program, script, folder, entry.setup or "0", entry.timed]
    try:
        done = subprocess.run(
            command, capture_output=True, text=True, env=ENVIRONMENT, timeout=PATIENCE
        )
    except subprocess.TimeoutExpired:
        print(f"{work.name}: {peer} took over {PATIENCE} s for two runs.", file=sys.stderr)
        return None
    if done.returncode:
        print(f"{work.name}: {peer} failed: {done.stderr[-400:]}", file=sys.stderr)
        return None
    return json.loads(done.stdout.splitlines()[-1])


def figure(value):
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def report(work, folder, alone):
    """Print a row of the table, and tell whether all ran and agreed."""
    answer, ours, peak = time_apart(work, OURS, folder)
    names = [name for name in work.peers if not alone and program_for(work, name)]
    results = {name: result for name in names if (result := time_apart(work, name, folder))}
    agreed = {
        n: r
        for n, r in results.items()
        if np.allclose(r[0], answer[: len(r[0])], rtol=5e-3, atol=0)
    }
    for name in results.keys() - agreed.keys():
        print(
            f"{work.name}: {name} gives {results[name][0]}, not {answer}, in "
            f"{results[name][1]:.3g} ms",
            file=sys.stderr,
        )
    cells = [work.name, figure(ours), f"{peak:.0f}"]
    if agreed:
        (fastest, (_, theirs, their_peak)), *rest = sorted(
            agreed.items(), key=lambda pair: pair[1][1]
        )
        short = "" if theirs / ours >= work.goal else f" (short of {work.goal})"
        cells += [
            f"{fastest} {figure(theirs)}",
            f"{their_peak:.0f}",
            f"{theirs / ours:.1f}×{short}",
        ]
        cells.append(", ".join(f"{name} {figure(result[1])}" for name, result in rest))
    print("|", " | ".join(cells), "|", flush=True)
    return len(agreed) == len(names)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("-k", nargs="*", default=[""], help="only work whose name has one of these")
    parser.add_argument("--alone", action="store_true", help="leave out the peers")
    parser.add_argument("--here", nargs=3, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.here:
        name, peer, folder = options.here
        return time_here(next(work for work in WORKS if work.name == name), peer, Path(folder))
    compileall.compile_dir(Path(__file__).parents[1] / OURS, quiet=1)  # as pip does for peers
    print("| Work | ms | MB | Fastest peer, ms | Its MB | Ratio | Other peers, ms |")
    print("|---|--:|--:|---|--:|--:|---|")
    verdicts = []
    with tempfile.TemporaryDirectory() as root:
        for work in (work for work in WORKS if any(text in work.name for text in options.k)):
            if not (folder := Path(root) / work.frame).exists():
                write_frame(work.frame, folder)
            verdicts.append(report(work, folder, options.alone))
    return not all(verdicts)


if __name__ == "__main__":
    sys.exit(main())
