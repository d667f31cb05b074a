"""The leader's payoff against every follower that it reckons with, and the gradient of that."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from stackelberg.core.validate import Array
from stackelberg.incentive.payoff import Payoff
from stackelberg.incentive.response import Response
from stackelberg.incentive.robust import AmbiguitySet
from stackelberg.mdp.chain import TOLERANCE

_GRID_RATIO = 1.8
_REBATE = 10.0
"""How much cheaper smoothing makes paying. More finds costlier designs, and loses cheap ones."""


class Stage(NamedTuple):
    """An easier version of a game of payments. The defaults are the game itself."""

    cost_weight: float = 1.0
    softness: float = 1.0
    """Multiplies the followers' temperatures, which turns cliffs into slopes."""

    @classmethod
    def at(cls, smoothing: float, sharpness: float) -> "Stage":
        """The stage for a ``smoothing`` of the global search."""
        return cls(1 / (1 + _REBATE * smoothing), max(1.0, smoothing * sharpness))


EXACT = Stage()


class _Case(NamedTuple):
    value: float
    response: Response


class Evaluator:
    """Values and gradients of designs. Each solve starts from the last one of its case."""

    def __init__(
        self, ambiguity: AmbiguitySet, payoff: Payoff, tolerance: float = TOLERANCE
    ) -> None:
        self.ambiguity, self.payoff, self.tolerance = ambiguity, payoff, tolerance
        self._warm: dict[tuple[int, int], Response] = {}
        self._grid, self._weights = np.zeros(0), np.ones(1)
        if ambiguity.temperatures is not None:
            low, high = np.log(ambiguity.temperatures)
            count = 1 + math.ceil((high - low) / math.log(_GRID_RATIO))
            nodes = np.linspace(-1, 1, count)
            if ambiguity.criterion == "mean":
                nodes, weights = np.polynomial.legendre.leggauss(count + 2)
                self._weights = weights / 2
            self._grid = low + (high - low) * (nodes + 1) / 2
        self.cases = len(ambiguity.models) * max(1, len(self._grid))

    def value(self, x: Array) -> float:
        return self._combine(self._cases(x, EXACT), 0.0)[0]

    def value_and_cost(self, x: Array) -> tuple[float, float]:
        """The cost is that of the first case."""
        cases = self._cases(x, EXACT)
        return self._combine(cases, 0.0)[0], self.payoff.spent(cases[0].response)

    def gradient(self, x: Array, stage: Stage = EXACT, blur: float = 0.0) -> tuple[float, Array]:
        """The value and its gradient. Cases within about ``blur`` of the worst share the blame."""
        cases, payoff, total = self._cases(x, stage), self._weighted(stage), np.zeros(len(x))
        value, weights = self._combine(cases, blur)
        for weight, case in zip(weights, cases, strict=True):
            if weight > 1e-9:
                total += weight * payoff.gradient(case.response)
        return value, total

    def exposures(self) -> Array:
        """Each lever's greatest exposure, over the cases of the last design."""
        each = [one.exposures() for (_, slot), one in self._warm.items() if slot >= 0]
        most: Array = np.max(each, axis=0)
        return most

    def _weighted(self, stage: Stage) -> Payoff:
        return Payoff(self.payoff.rewards, self.payoff.cost, stage.cost_weight)

    def _combine(self, cases: list[_Case], blur: float) -> tuple[float, Sequence[float]]:
        if len(cases) == 1:
            return cases[0].value, [1.0]
        values = np.array([case.value for case in cases])
        if self.ambiguity.criterion == "mean":
            weights = np.tile(self._weights, len(self.ambiguity.models)) / len(
                self.ambiguity.models
            )
            return float(weights @ values), weights.tolist()
        worst = values.min()
        weights = np.exp((worst - values) / blur) if blur else 1.0 * (values == worst)
        return float(worst - blur * math.log(weights.sum())), (weights / weights.sum()).tolist()

    def _cases(self, x: Array, stage: Stage) -> list[_Case]:
        cases = []
        for model in range(len(self.ambiguity.models)):
            if not len(self._grid):
                cases.append(self._case(x, stage, model, 0, None))
                continue
            row = [self._case(x, stage, model, *node) for node in enumerate(self._grid)]
            if self.ambiguity.criterion == "worst" and stage == EXACT and len(row) > 1:
                row = [self._dip(x, model, row, node) for node in range(len(row))]
            cases += row
        return cases

    def _dip(self, x: Array, model: int, row: list[_Case], node: int) -> _Case:
        """The case at a node of the grid, or at the bottom of the dip that the node lies in."""
        around = slice(max(node - 1, 0), node + 2)
        found, (low, *_, high) = [row[node]], self._grid[around]
        values = [case.value for case in row[around]]
        here, depth = found[0].value, max(values) - min(values)
        # A dip goes little deeper than its sides are high, so most cannot hold the worst case.
        harmless = here - 2 * depth > min(case.value for case in row)
        if here > min(values) or harmless or depth <= self.tolerance * abs(here):
            return found[0]

        def value(place: float) -> float:
            found.append(self._case(x, EXACT, model, -1 - node, place))
            return found[-1].value

        inwards = {0: low + 1e-3 * (high - low), len(row) - 1: high - 1e-3 * (high - low)}
        if node not in inwards or value(inwards[node]) < here:
            from scipy.optimize import minimize_scalar

            accuracy = math.sqrt(self.tolerance)
            minimize_scalar(
                value, bounds=(low, high), method="bounded", options={"xatol": accuracy}
            )
        return min(found, key=lambda case: case.value)

    def _case(self, x: Array, stage: Stage, model: int, slot: int, node: float | None) -> _Case:
        """One model's response, at the temperature ``exp(node)`` if that is given."""
        followers = self.ambiguity.models[model]
        if node is None:
            followers = followers.softened(stage.softness)
        else:
            # Only the cold end of a range has cliffs. Softened too, the other would act at random.
            followers = followers.at(max(math.exp(node), stage.softness * math.exp(self._grid[0])))
        response = followers.respond(x, self._warm.get((model, slot)), self.tolerance)
        self._warm[model, slot] = response
        return _Case(self._weighted(stage).value(response), response)
