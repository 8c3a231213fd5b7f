"""Rewrite recorded.json from R: `python -m tests.r.record`. RSCRIPT may name the program."""

import json
import os
import subprocess
import tempfile
from pathlib import Path

from . import CASES

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        code = Path(folder) / "code.json"
        code.write_text(json.dumps(list(dict.fromkeys(case.r for case in CASES))))
        rscript = os.environ.get("RSCRIPT", "Rscript")
        subprocess.run([rscript, "tests/r/record.R", code, "tests/r/recorded.json"], check=True)
