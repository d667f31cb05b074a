"""Run Python in this checkout's own environment, which is set up first if it is missing.

python dev.py run.py scenarios/hic_quadratic.py
python dev.py -m pytest -n 2
"""

import os
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
HOME = ROOT / ".venv"
SCRIPTS = Path(sysconfig.get_path("scripts", "venv", vars={"base": str(HOME)}))
PYTHON = str(SCRIPTS / "python")


def main() -> int:
    if not any(SCRIPTS.glob("uv*")):
        print(f"Setting up {HOME}; this happens once.", file=sys.stderr)
        venv.create(HOME, with_pip=True, symlinks=os.name != "nt")
        subprocess.run([PYTHON, "-m", "pip", "install", "--quiet", "uv"], check=True)
    install = [PYTHON, "-m", "uv", "pip", "install", "--quiet", "--python", PYTHON]
    subprocess.run(
        [*install, "-c", "constraints.txt", "-e", ".[test,lint,docs]"], cwd=ROOT, check=True
    )
    if os.name == "nt":
        return subprocess.call([PYTHON, *sys.argv[1:]])
    # Becoming the command leaves Ctrl-C and the exit status to it.
    os.execv(PYTHON, [PYTHON, *sys.argv[1:]])


if __name__ == "__main__":
    sys.exit(main())
