"""The networks of Transportation Networks for Research, from the folder that TNTP_FOLDER names."""

import lzma
import os
import sys
import tempfile
from pathlib import Path

from stackelberg.readers.tntp import read_links, read_trips

NAMES = {"Sioux Falls": "SiouxFalls", "Anaheim": "Anaheim", "Chicago Sketch": "ChicagoSketch"}
if not (FOLDER := os.environ.get("TNTP_FOLDER")):
    print("Set TNTP_FOLDER to the folder of SiouxFalls_net.tntp and the others.", file=sys.stderr)
    sys.exit()


def network(name):
    """Links and trips. Chicago's publishers add 0.04 minutes a mile."""
    links = read_links(Path(FOLDER, f"{NAMES[name]}_net.tntp"))
    links = links._replace(distance_factor=0.04 * (name == "Chicago Sketch"))
    if (trips := Path(FOLDER, f"{NAMES[name]}_trips.tntp")).exists():
        return links, read_trips(trips)
    with tempfile.TemporaryDirectory() as folder:
        (plain := Path(folder, trips.name)).write_bytes(
            lzma.decompress(Path(f"{trips}.xz").read_bytes())
        )
        return links, read_trips(plain)
