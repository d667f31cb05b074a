"""A program that clears a private Ray away once its driver has gone, even after ``kill -9``.

Ray's agents outlive a driver that is killed, and so does its folder. The driver holds the other
end of this program's input, on which it lists the processes that it started.
"""

import shutil
import sys
from contextlib import suppress

import psutil


def main(folder: str) -> None:
    started = []
    for pid in sys.stdin:
        with suppress(psutil.Error):
            started.append(psutil.Process(int(pid)))
    for process in started:
        # psutil checks that the number has not passed to another process.
        with suppress(psutil.Error):
            process.kill()
    shutil.rmtree(folder, ignore_errors=True)


if __name__ == "__main__":
    main(sys.argv[1])
