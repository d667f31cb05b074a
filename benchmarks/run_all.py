"""Rerun the benchmarks, all or those named, and put their tables into docs/measurements.md."""

import os
import re
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).parent
PAGE = HERE.parent / "docs" / "measurements.md"
ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "NUMBA_NUM_THREADS"), "1")


def publish(name, tables):
    section = re.compile(rf"(<!-- {name} -->\n).*?(<!-- end -->)", re.DOTALL)
    text, found = section.subn(lambda at: f"{at[1]}\n{tables.strip()}\n\n{at[2]}", PAGE.read_text())
    if not found:
        sys.exit(f"{PAGE} has no section <!-- {name} -->")
    PAGE.write_text(text)


if __name__ == "__main__":
    scripts = sorted([*HERE.glob("speed_*.py"), *HERE.glob("quality_*.py")])
    for name in sys.argv[1:] or [script.stem for script in scripts]:
        print(f"\n## {name}", flush=True)
        command = [sys.executable, HERE / f"{name}.py"]
        tables = subprocess.check_output(command, env=os.environ | ONE_THREAD, text=True)
        print(tables, flush=True)
        publish(name, tables)
