"""What the benchmarks share: timing, peak memory, and tables with a verdict."""

import resource
import time


def best_time(work, repeats=3, clock=time.perf_counter):
    """The shortest time of ``work()`` in seconds, and its last answer."""
    times = []
    for _ in range(repeats):
        start = clock()
        answer = work()
        times.append(clock() - start)
    return min(times), answer


def peak_megabytes():
    """The most memory that this process has held (Linux counts it in kilobytes)."""
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def verdict(met):
    return "met" if met else "**missed**"


def table(title, header, rows):
    """Print a Markdown table, a row at a time as ``rows`` yields them."""
    print(f"\n### {title}\n")
    print("| " + " | ".join(header) + " |")
    print("|" + "---|" * len(header))
    for row in rows:
        cells = (f"{cell:.4g}" if isinstance(cell, float) else str(cell) for cell in row)
        print("| " + " | ".join(cells) + " |", flush=True)
