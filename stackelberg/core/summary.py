"""The short account of one result, as text and as HTML."""

import html
import math
import textwrap
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from stackelberg.core.run import Baseline, Run, TracedRun
from stackelberg.core.text import cell, counted, is_one_followers, table

_MOST_ROWS, _MOST_FOLLOWERS, _WIDTH = 12, 6, 100
_LAST_PART, _STILL = 0.2, 1e-3
"""A strategy has settled if in this part of the rounds it moves by so small a share of its size."""
_PROVEN = 1e-6
"""A value within this share of a proven bound is the optimum."""


class Convergence(NamedTuple):
    reached: bool | None
    evidence: str


def is_proven(value: float, bound: object) -> bool:
    """Whether a value meets the upper bound in its leader's report."""
    return isinstance(bound, float) and math.isclose(value, bound, rel_tol=_PROVEN)


def convergence(run: TracedRun) -> Convergence:
    """By a proof, or else by the leader's own word, or else by how far its strategy still moves."""
    bound, said = run.report.get("bound"), run.report.get("converged")
    if is_proven(run.value, bound):
        return Convergence(True, "the value is proven to be the best")
    if isinstance(said, bool | np.bool_):
        return Convergence(bool(said), "by the leader's own test")
    rounds, path = run.trace.round, run.trace.strategy
    away = np.abs(path - path[-1]).max(axis=1)
    if not away.any():
        proof = f"no value exceeds {cell(bound)}" if isinstance(bound, float) else "gave no bound"
        return Convergence(None, f"the leader chose once, and {proof}")
    since = max(int(rounds.searchsorted((1 - _LAST_PART) * rounds[-1], "right")) - 1, 0)
    moved = float(away[since:].max())
    if moved <= _STILL * max(away.max(), np.abs(path[-1]).max()):
        return Convergence(True, f"the strategy has been still since round {rounds[since]:,}")
    return Convergence(False, f"the strategy moved by {moved:.2g} after round {rounds[since]:,}")


def facts(
    run: Run, measures: Mapping[str, Any], baseline: Baseline | None, converged: Convergence
) -> dict[str, str]:
    """The lines of a summary, by their headings."""
    rest = dict(measures)
    lines = {"value": _worth(run.value, rest.pop("value_error", 0))}
    if baseline is not None:
        lines["baseline"] = f"{_worth(baseline.value, baseline.error)}, with {baseline.name}"
    if "optimum" in rest:
        best = rest.pop("optimum")
        lines["best possible"] = f"{cell(best)}, which is {max(best - run.value, 0):.2g} more"
    answer = {True: "yes", False: "no", None: "not known"}[converged.reached]
    lines["converged"] = f"{answer}: {converged.evidence}"
    if (count := rest.pop("equilibria", 1)) > 1:
        lines["equilibria"] = f"the followers have {count} or more; value assumes the leader's best"
    if not rest.pop("settled", True):
        lines["followers"] = "still learning when the referee scored them"
    if not np.isclose(run.realised, run.value, rtol=_STILL, atol=0):
        lines["last round"] = f"{cell(run.realised)}, against the followers as they played"
    each = [rest.pop(name) for name in list(rest) if is_one_followers(name)]
    if len(each) > _MOST_FOLLOWERS:
        lines["followers earn"] = f"from {cell(min(each))} to {cell(max(each))} each"
    elif each:
        lines["followers earn"] = ", ".join(map(cell, each))
    if rest:
        lines["measures"] = ", ".join(f"{cell(name)}={cell(one)}" for name, one in rest.items())
    return lines


def _worth(value: float, error: float) -> str:
    if value == -np.inf:
        return "infeasible"
    return cell(value) + f" ± {error:.2g} (standard error)" * bool(error)


class Summary(NamedTuple):
    title: str
    facts: Mapping[str, str]
    design: Mapping[str, NDArray[Any]]

    def text(self) -> str:
        width, (shown, note) = max(map(len, self.facts)) + 2, self._rows()
        lines = [
            textwrap.fill(f"  {name:<{width}}{fact}", _WIDTH, subsequent_indent=" " * (width + 2))
            for name, fact in self.facts.items()
        ]
        design = "\n".join(filter(None, [table(shown, keys=1) if shown else "", note]))
        return "\n".join([self.title, *lines, "", textwrap.indent(design, "  ")])

    def html(self) -> str:
        def tagged(tag: str, text: str) -> str:
            # A notebook would set whatever lies between two dollar signs as mathematics.
            inert = html.escape(text).replace("$", "<span>$</span>")
            return f'<{tag} style="text-align: left">{inert}</{tag}>'

        shown, note = self._rows()
        facts = [tagged("th", name) + tagged("td", fact) for name, fact in self.facts.items()]
        design = ["".join(tagged("th", cell(name)) for name in shown)]
        for row in zip(*shown.values(), strict=True):
            design.append("".join(tagged("td", cell(entry)) for entry in row))
        tables = (f"<table><tr>{'</tr><tr>'.join(rows)}</tr></table>" for rows in (facts, design))
        body = tagged("strong", self.title) + "".join(tables) + tagged("p", note)
        return f'<div class="tex2jax_ignore mathjax_ignore">{body}</div>'

    def _rows(self) -> tuple[dict[str, list[Any]], str]:
        """The design's largest rows, in their own order, and a note on the others."""
        rows = largest(self.design, _MOST_ROWS)
        more = len(next(iter(self.design.values()))) - len(rows)
        if not len(rows):
            return {}, "The design is empty: the leader changes nothing."
        note = f"... and {counted(more, 'smaller row')} in result.design" * (more > 0)
        return {name: column[rows].tolist() for name, column in self.design.items()}, note


def largest(design: Mapping[str, NDArray[Any]], most: int) -> NDArray[np.intp]:
    """The rows of a design with the largest amounts, which are its first column of floats."""
    size = len(next(iter(design.values())))
    amounts = next((one for one in design.values() if one.dtype.kind == "f"), np.zeros(size))
    return np.sort(np.argsort(-np.abs(amounts), kind="stable")[:most])
