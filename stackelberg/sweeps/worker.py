"""What a Ray actor does."""

import os
import platform

import cloudpickle
from threadpoolctl import threadpool_limits

from stackelberg.core.software import Software, installed
from stackelberg.core.version import VERSION
from stackelberg.sweeps.batch import Batch, Task
from stackelberg.sweeps.shipping import Parcel

_THREADS = ("OMP", "OPENBLAS", "MKL", "NUMBA")


class Worker:
    """Plays tasks on one core. It saves nothing: the driver does."""

    def prepare(self, parcel: Parcel, release: str) -> tuple[str, Software]:
        """Load the scenario. Returns the name of this node and what it runs."""
        if release != VERSION:
            raise RuntimeError(f"this node has stackelberg {VERSION}, and the driver has {release}")
        # The variables reach the libraries that load later, and the call those already loaded.
        os.environ.update({f"{library}_NUM_THREADS": "1" for library in _THREADS})
        threadpool_limits(1)
        self.parcel, self.player = parcel, parcel.open()
        return platform.node(), installed(parcel.libraries)

    def play(self, sent: bytes) -> Batch | None:
        """Tasks come as bytes, because their classes can be imported only after ``prepare``."""
        task: Task = cloudpickle.loads(sent)
        values = {name: self.parcel.relocated(value) for name, value in task.values.items()}
        batch = self.player.play(task._replace(values=values))
        return None if batch is None else batch._replace(usage=self.parcel.original(batch.usage))

    def close(self) -> None:
        self.parcel.close()
