"""Rewrite a recording from R: `python -m tests.r.record [name]`. RSCRIPT may name the program."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from . import RECORDINGS

if __name__ == "__main__":
    (name,) = sys.argv[1:] or ["recorded"]
    with tempfile.TemporaryDirectory() as folder:
        code = Path(folder) / "code.json"
        code.write_text(json.dumps(list(dict.fromkeys(case.r for case in RECORDINGS[name]))))
        rscript = os.environ.get("RSCRIPT", "Rscript")
        subprocess.run([rscript, "tests/r/record.R", code, name], check=True)
