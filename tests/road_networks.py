"""Generated road networks, as TNTP files."""

import numpy as np


def write_city(folder, rows, columns, zones, seed=0):
    """A grid of two-way streets with uneven times. Zones are nodes that traffic may pass."""
    rng = np.random.default_rng(seed)
    number = rng.permutation(rows * columns).reshape(rows, columns) + 1
    across = zip(number[:, :-1].flat, number[:, 1:].flat, strict=True)
    down = zip(number[:-1].flat, number[1:].flat, strict=True)
    streets = [(a, b, rng.integers(2, 9)) for a, b in [*across, *down]]
    links = sorted(streets + [(b, a, time) for a, b, time in streets])
    network, trips = folder / "city_net.tntp", folder / "city_trips.tntp"
    network.write_text(
        f"<NUMBER OF ZONES> {zones}\n<FIRST THRU NODE> 1\n<NUMBER OF LINKS> {len(links)}\n"
        "<END OF METADATA>\n"
        + "".join(f"\t{a}\t{b}\t1000\t1\t{time}\t0.15\t4\t0\t0\t1\t;\n" for a, b, time in links)
    )
    flows = 10 * rng.integers(0, 20, (zones, zones))
    trips.write_text(
        f"<TOTAL OD FLOW> {flows.sum()}\n<END OF METADATA>\n"
        + "".join(
            f"Origin {i + 1}\n" + "".join(f"{j + 1} : {n}; " for j, n in enumerate(row)) + "\n"
            for i, row in enumerate(flows)
        )
    )
    return network, trips
