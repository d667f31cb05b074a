"""Carrying a scenario, its modules and its data to a worker that has only the package."""

import os
import platform
import sys
import tempfile
from pathlib import Path
from pickle import PicklingError
from typing import Any

import cloudpickle

from stackelberg.core.software import file_digest
from stackelberg.sweeps.audit import Audit, Usage
from stackelberg.sweeps.batch import Player
from stackelberg.sweeps.lineup import NamedAgent
from stackelberg.sweeps.messages import RayFailure
from stackelberg.sweeps.plan import Plan
from stackelberg.sweeps.scenario import Scenario

MOST_BYTES = 2**30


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


class Parcel:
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
        self.search = list(filter(self._holds, searched))
        self.source = pickled(plan, plan.scenario.file or plan.scenario.function)
        # A value that cannot travel is refused before Ray starts.
        pickled(plan, [setting.values for setting in plan.settings])
        self._mirror: tempfile.TemporaryDirectory[str] | None = None

    def open(self) -> Player:
        """Make this process look like the driver's, and load the scenario in it."""
        if not all(map(self._is_here, self.contents)):
            self._mirror = tempfile.TemporaryDirectory(
                prefix="stackelberg-", dir=os.path.realpath(tempfile.gettempdir())
            )
            for path, content in self.contents.items():
                self._moved(path).parent.mkdir(parents=True, exist_ok=True)
                self._moved(path).write_bytes(content)
            self._moved(self.cwd).mkdir(parents=True, exist_ok=True)
        self.contents = dict.fromkeys(self.contents, b"")
        if self._moved(self.cwd).is_dir():
            os.chdir(self._moved(self.cwd))
        sys.path[:0] = [str(self._moved(folder)) for folder in self.search]
        audit = Audit(self._moved(self.project), map(self._moved, self.data))
        with audit.listening():
            source = self.relocated(cloudpickle.loads(self.source))
            if "__file__" in (names := getattr(source, "__globals__", {})):
                names["__file__"] = self.relocated(names["__file__"])
            return Player(Scenario(source), audit)

    def close(self) -> None:
        """Remove the copies of the files, if any were made."""
        if self._mirror:
            self._mirror.cleanup()

    def relocated(self, value: Any) -> Any:
        """A parameter's value, pointing at the copy of the file that it names, if it names one."""
        if isinstance(value, NamedAgent):
            return value._replace(file=self.relocated(value.file))
        if self._mirror and type(value) in (list, tuple):
            return type(value)(map(self.relocated, value))
        if self._mirror and type(value) is dict:
            return {key: self.relocated(one) for key, one in value.items()}
        if self._mirror and isinstance(value, str | Path) and self._holds(Path(value)):
            return type(value)(self._moved(Path(value)))
        return value

    def original(self, usage: Usage) -> Usage:
        """The use of files, under the paths that the driver has for them."""
        if not self._mirror:
            return usage
        mirror = Path(self._mirror.name).as_posix() + "/"

        def back(path: str) -> str:
            inside = path.removeprefix(mirror)
            return path if inside == path else Path(self.cwd.anchor, inside).as_posix()

        read = {back(path): digest for path, digest in usage.read.items()}
        return Usage(read, [*map(back, usage.written)], [*map(back, usage.listed)])

    def _holds(self, place: Path) -> bool:
        return place.is_absolute() and any(path.is_relative_to(place) for path in self.contents)

    def _is_here(self, path: Path) -> bool:
        """On the driver's machine a data file is used in place, as a run may also write to it."""
        if not path.is_file():
            return False
        return (path.suffix != ".py" and platform.node() == self.host) or (
            file_digest(path) == self.digests[path]
        )

    def _moved(self, path: Path) -> Path:
        return Path(self._mirror.name, *path.parts[1:]) if self._mirror else path
