"""Gambit's .nfg files of two players, with a list of payoffs or with outcomes."""

import math
import re
from fractions import Fraction
from typing import Any

import numpy as np

from stackelberg.core.errors import InputError
from stackelberg.readers.files import Source

_TOKEN = re.compile(r'"(?:[^"\\]|\\.)*"|[{}"]|[^\s{}",]+', re.DOTALL)


def is_nfg(source: Source) -> bool:
    """Whether a file begins as one of Gambit's does."""
    lines = () if source.is_workbook else (line for line in source.lines() if line.strip())
    return re.match(r"\s*[NE]FG\s+\d", next(iter(lines), "")) is not None


def read_nfg(source: Source) -> dict[str, Any]:
    """The arguments of a ``MatrixGame`` in which the first player leads."""
    file = _Tokens(source)
    if [file.word(), file.word()] != ["NFG", "1"] or file.word() not in ("R", "D"):
        raise file.error("it must begin NFG 1 R; export a game tree in strategic form")
    file.string()
    if len(players := file.strings()) != 2:
        raise file.error(f"the game has {len(players)} players, but needs a leader and a follower")
    file.expect("{")
    named = file.peek() == "{"
    names = [file.strings(), file.strings()] if named else [[], []]
    rows, columns = (len(one) if named else file.index(math.inf) for one in names)
    file.expect("}")
    if not rows * columns:
        raise file.error("a player has no strategy")
    if file.peek().startswith('"'):
        file.string()
    if file.peek() == "{":
        outcomes = _outcomes(file)
        payoffs = [outcomes[file.index(len(outcomes) - 1)] for _ in range(rows * columns)]
    else:
        payoffs = [(file.number(), file.number()) for _ in range(rows * columns)]
    if file.peek():
        raise file.error(f"{file.word()!r:.40} follows the payoffs of a {rows} by {columns} game")
    # The first player's strategy changes fastest.
    leader, follower = np.array(payoffs).reshape(columns, rows, 2).T
    # Gambit lets strategies have the same label, or none.
    usable = [one if all(one) and 0 < len(one) == len(set(one)) else None for one in names]
    return {
        "leader_payoff": leader,
        "follower_payoff": follower,
        "leader_actions": usable[0],
        "follower_actions": usable[1],
    }


def _outcomes(file: "_Tokens") -> list[tuple[float, float]]:
    """Outcome 0 pays nothing."""
    outcomes = [(0.0, 0.0)]
    file.expect("{")
    while file.peek() == "{":
        file.expect("{")
        file.string()
        outcomes.append((file.number(), file.number()))
        file.expect("}")
    file.expect("}")
    return outcomes


class _Tokens:
    """The words, braces and quoted strings of a file. Commas only separate them."""

    def __init__(self, source: Source) -> None:
        self.name, self.text, self.at = source.name, "".join(source.lines()), 0
        self.rest = _TOKEN.finditer(self.text)
        self.next = next(self.rest, None)

    def error(self, problem: str) -> InputError:
        line = len(self.text[: self.at + 1].splitlines())
        return InputError(f"{self.name}, line {line}: {problem}")

    def peek(self) -> str:
        return self.next[0] if self.next else ""

    def word(self) -> str:
        if (taken := self.next) is None:
            raise self.error("the file ends before all the payoffs are given")
        self.at, self.next = taken.start(), next(self.rest, None)
        return taken[0]

    def expect(self, brace: str) -> None:
        if (word := self.word()) != brace:
            raise self.error(f"expected {brace}, but found {word!r:.40}")

    def string(self) -> str:
        if len(word := self.word()) < 2 or word[0] != '"':
            raise self.error(f'expected a name between two quotes ("), but found {word!r:.40}')
        return re.sub(r'\\(["\\])', r"\1", word[1:-1])

    def strings(self) -> list[str]:
        self.expect("{")
        found = []
        while self.peek() != "}":
            found.append(self.string())
        self.expect("}")
        return found

    def index(self, most: float) -> int:
        if not re.fullmatch(r"[0-9]{1,18}", word := self.word()) or int(word) > most:
            limit = f" up to {most}, for an outcome" if most < math.inf else ""
            raise self.error(f"expected a whole number{limit}, but found {word!r:.40}")
        return int(word)

    def number(self) -> float:
        word = self.word().replace("−", "-")
        try:
            number = float(Fraction(word) if "/" in word else word)
        except (ValueError, ArithmeticError):
            number = math.nan
        if not math.isfinite(number):
            raise self.error(f"the payoff {word!r:.40} is not a number such as -2.5 or 1/3")
        return number
