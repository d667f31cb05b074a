"""A Ray worker, which has only the package, and the snapshot that brings it the scenario."""

import os
import platform
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path
from pickle import PicklingError
from typing import Any

import cloudpickle
from threadpoolctl import threadpool_limits

from stackelberg.core.progress import bars
from stackelberg.core.software import Software, file_digest, installed
from stackelberg.core.version import VERSION
from stackelberg.sweeps.messages import RayFailure
from stackelberg.sweeps.reading.agents import NamedAgent
from stackelberg.sweeps.reading.audit import Audit
from stackelberg.sweeps.reading.plan import Plan
from stackelberg.sweeps.reading.scenario import Scenario
from stackelberg.sweeps.running.batch import Batch, Player, Task
from stackelberg.sweeps.storing.inputs import Usage

MOST_BYTES = 2**30
_THREADS = ("OMP", "OPENBLAS", "MKL", "NUMBA")


def pickled(plan: Plan, value: Any) -> bytes:
    """A pickle that carries the code of the user's own functions and classes."""
    new = plan.by_value - set(cloudpickle.list_registry_pickle_by_value())
    for name in new:
        cloudpickle.register_pickle_by_value(sys.modules[name])
    try:
        return bytes(cloudpickle.dumps(value))
    except (TypeError, PicklingError) as error:
        raise RayFailure(f"the scenario cannot be sent to a worker: {error}") from None
    finally:
        for name in new:
            cloudpickle.unregister_pickle_by_value(sys.modules[name])


class Snapshot:
    """The user's files, as they were when the sweep began, and where the driver had them."""

    def __init__(self, plan: Plan) -> None:
        for path, digest in plan.files.items():
            if path.suffix == ".py" and file_digest(path) != digest:
                raise RayFailure(f"{path} was edited while the sweep was running")
        sizes = {path: path.stat().st_size for path in plan.files if path.is_file()}
        if (size := sum(sizes.values())) > MOST_BYTES:
            raise RayFailure(
                f"the scenario's files take {size:,} bytes, and workers are sent at most "
                f"{MOST_BYTES:,}; the largest is {max(sizes, key=sizes.__getitem__)}"
            )
        self.contents = {path: path.read_bytes() for path in sizes}
        self.data = list(map(Path, plan.readers))
        self.project, self.libraries = plan.project, list(plan.inputs.software.versions)
        self.digests, self.host, self.cwd = plan.files, platform.node(), Path.cwd()
        searched = [root.parent for root in plan.roots] + [Path(one).resolve() for one in sys.path]
        self.search = list(filter(self.holds, searched))
        self.source = pickled(plan, plan.scenario.source)
        # A value that cannot travel is refused before Ray starts.
        pickled(plan, [setting.values for setting in plan.settings])

    def holds(self, place: Path) -> bool:
        """Whether a path is one of the files, or a folder above one."""
        return place.is_absolute() and any(path.is_relative_to(place) for path in self.contents)

    def is_here(self, path: Path) -> bool:
        """On the driver's machine a data file is used in place, as a run may also write to it."""
        in_place = path.suffix != ".py" and platform.node() == self.host
        return path.is_file() and (in_place or file_digest(path) == self.digests[path])


class Worker:
    """Plays tasks on one core, in a copy of the user's files if need be. It saves nothing."""

    _mirror: Path | None = None

    def prepare(self, snapshot: Snapshot, release: str) -> tuple[str, Software]:
        """Load the scenario. Returns the name of this node and what it runs."""
        if release != VERSION:
            raise RuntimeError(f"this node has stackelberg {VERSION}, and the driver has {release}")
        # The variables reach the libraries that load later, and the call those already loaded.
        os.environ.update({f"{library}_NUM_THREADS": "1" for library in _THREADS})
        threadpool_limits(1)
        self._snapshot = snapshot
        self._unpack()
        audit = Audit(self._moved(snapshot.project), map(self._moved, snapshot.data))
        with audit.listening():
            source = self._relocated(cloudpickle.loads(snapshot.source))
            if "__file__" in (names := getattr(source, "__globals__", {})):
                names["__file__"] = self._relocated(names["__file__"])
            self._player = Player(Scenario(source), audit)
        return platform.node(), installed(snapshot.libraries)

    def play(self, sent: bytes) -> Batch | None:
        """Tasks come as bytes, because their classes can be imported only after ``prepare``."""
        task: Task = cloudpickle.loads(sent)
        # The bars of several workers would write over each other, and over the driver's.
        with bars(False):
            batch = self._player.play(task._replace(values=self._relocated(task.values)))
        if batch is None or not self._mirror:
            return batch
        read, written, listed = batch.usage
        read = {self._original(path): digest for path, digest in read.items()}
        usage = Usage(read, [*map(self._original, written)], [*map(self._original, listed)])
        return batch._replace(usage=usage)

    def close(self) -> None:
        self._cleanup.close()

    def _unpack(self) -> None:
        """Make this process look like the driver's."""
        snapshot, self._cleanup = self._snapshot, ExitStack()
        if not all(map(snapshot.is_here, snapshot.contents)):
            temporary = tempfile.TemporaryDirectory(prefix="stackelberg-")
            self._mirror = Path(self._cleanup.enter_context(temporary)).resolve()
            for path, content in snapshot.contents.items():
                self._moved(path).parent.mkdir(parents=True, exist_ok=True)
                self._moved(path).write_bytes(content)
            self._moved(snapshot.cwd).mkdir(parents=True, exist_ok=True)
        snapshot.contents = dict.fromkeys(snapshot.contents, b"")
        if self._moved(snapshot.cwd).is_dir():
            os.chdir(self._moved(snapshot.cwd))
        sys.path[:0] = [str(self._moved(folder)) for folder in snapshot.search]

    def _relocated(self, value: Any) -> Any:
        """A value that points at the copies of the files that it names."""
        if not self._mirror:
            return value
        if isinstance(value, NamedAgent):
            return value._replace(file=self._relocated(value.file))
        if type(value) in (list, tuple):
            return type(value)(map(self._relocated, value))
        if type(value) is dict:
            return {key: self._relocated(one) for key, one in value.items()}
        if isinstance(value, str | Path) and self._snapshot.holds(Path(value)):
            return type(value)(self._moved(Path(value)))
        return value

    def _moved(self, path: Path) -> Path:
        return Path(self._mirror, *path.parts[1:]) if self._mirror else path

    def _original(self, path: str) -> str:
        """The path that the driver has for a copy."""
        if self._mirror not in Path(path).parents:
            return path
        return Path(self._snapshot.cwd.anchor, os.path.relpath(path, self._mirror)).as_posix()
