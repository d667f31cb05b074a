"""The settings of a sweep whose record is lost, and whose batches do not carry their own.

A setting's id is a digest of its labels, so a guess at them can be verified.
"""

import csv
import json
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from itertools import chain, groupby, islice, product
from pathlib import Path
from typing import Any

from stackelberg.sweeps.storing import folder
from stackelberg.sweeps.storing.folder import Labels

_ABSENT = object()
_MOST_GUESSES = 4096
"""For one row of a table. The first is right unless text reads like a number, or is empty."""


def recover_settings(path: Path, keys: Collection[str]) -> dict[str, Labels]:
    """Those of the settings that are in what is left of the record, or in the summary."""
    found: dict[str, Labels] = {}
    for guesses in chain(_in_record(path), _in_summary(path)) if keys else ():
        for labels in guesses:
            if (key := folder.setting_id(labels)) in keys:
                found[key] = labels
                break
        if len(found) == len(keys):
            break
    return found


def _in_record(path: Path) -> Iterator[Iterator[Labels]]:
    with suppress(OSError):
        text = (path / folder.RECORD).read_text("ascii", errors="replace")
        for match in re.finditer(r'"[0-9a-f]{16}": (?=\{)', text):
            with suppress(ValueError):
                yield iter([json.JSONDecoder().raw_decode(text, match.end())[0]])


def _in_summary(path: Path) -> Iterator[Iterator[Labels]]:
    with (
        suppress(OSError, ValueError, csv.Error),
        (path / "summary.csv").open(newline="", encoding="utf-8") as file,
    ):
        rows = csv.reader(file)
        header = next(rows, [])
        names = header[: header.index("seed")]
        for cells, _ in groupby(row[: len(names)] for row in rows):
            choices = islice(product(*map(_readings, cells)), _MOST_GUESSES)
            yield (
                {k: v for k, v in zip(names, choice, strict=False) if v is not _ABSENT}
                for choice in choices
            )


def _readings(cell: str) -> list[Any]:
    """The labels that are written so."""
    if not cell:
        return [None, "", _ABSENT]
    if cell in ("True", "False"):
        return [cell == "True", cell]
    for number in (int, float):
        with suppress(ValueError):
            return [number(cell), cell]
    return [cell[1:], cell] if cell[0] == "'" else [cell]
