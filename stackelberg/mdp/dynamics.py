"""States, actions and transitions, checked and frozen."""

from __future__ import annotations

import inspect
from collections.abc import Iterable, Sequence
from functools import cached_property
from numbers import Integral
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse

from stackelberg.core import validate
from stackelberg.core.errors import InputError
from stackelberg.core.validate import Array, Indices

ROUNDING = 1e-4
"""Probabilities that sum to within this of 1 were rounded, and are rescaled."""
_EXACT = 1e-14
"""Nearer than this they are left alone, so that a model rebuilt from another is the same."""
MAX_PAIRS = 200_000_000


class Layout(NamedTuple):
    """Where the states lie on a grid, for pictures."""

    cells: ArrayLike
    """``[state, 2]``: row and column."""
    moves: ArrayLike
    """``[action, 2]``: the change of row and column that each action intends."""
    marks: Sequence[str] | None = None
    """A short text for each state, such as its letter on a map."""


class Reward(NamedTuple):
    """A user's reward."""

    table: Array
    """``[state, action]``."""
    by_next_state: sparse.csr_array | None = None
    """What that is the mean of, if it was given so, with a row for each pair."""

    @property
    def given(self) -> Any:
        """A form of it that ``reward_table`` takes, and from which nothing is lost."""
        rows, actions = self.by_next_state, self.table.shape[1]
        return self.table if rows is None else [rows[a::actions] for a in range(actions)]


class Dynamics:
    """An ``MDP`` without the constructors that read files, whose readers build on this."""

    frame: Self | None = None
    """A model whose transitions have entries in the very same places, if this is its variant."""

    def __init__(
        self,
        transitions: Any,
        initial: ArrayLike | None = None,
        discount: float = 0.95,
        terminal: Iterable[int | str] | ArrayLike = (),
        *,
        ending: ArrayLike | None = None,
        available: ArrayLike | None = None,
        state_names: Iterable[object] | None = None,
        action_names: Iterable[object] | None = None,
        layout: Layout | None = None,
    ) -> None:
        matrix = _as_rows(transitions)
        self.states: int = matrix.shape[1]
        self.actions: int = matrix.shape[0] // self.states
        self.shape = (self.states, self.actions)
        self.discount = validate.number("discount", discount, 0.0, 1.0)
        self.state_names = checked_names("state_names", state_names, self.states)
        self.action_names = checked_names("action_names", action_names, self.actions)
        self.layout = None if layout is None else self._checked_layout(layout)
        self.terminal = frozen(self.state_mask("terminal", terminal))
        self.available = frozen(self._checked_available(available))
        self.initial = frozen(self._checked_initial(initial))
        self.transitions, self.ending = self._normalised(matrix, ending)
        self._built = True

    def replace(self, **changes: Any) -> Self:
        """A copy with other arguments. Steps that ended an episode still do."""
        kept = {name: getattr(self, name) for name in inspect.signature(Dynamics).parameters}
        if unknown := changes.keys() - kept.keys():
            raise InputError(f"an MDP has no {min(unknown)}; it has {', '.join(kept)}")
        if "terminal" in changes:
            changes["terminal"] = self.terminal | self.state_mask("terminal", changes["terminal"])
        return type(self)(**kept | changes)

    def variant(
        self, transitions: sparse.csr_array, ending: Array, frame: Self | None = None
    ) -> Self:
        """A copy with other chances, quickly and unchecked. Some entries may be zero."""
        other = object.__new__(type(self))
        vars(other).update(vars(self), transitions=transitions, ending=ending, frame=frame)
        return other

    def expect(self, values: Array) -> Array:
        """The expected ``values`` of the next state, as ``[state, action]``; an end counts as 0."""
        expected: Array = (self.transitions @ values).reshape(self.shape)
        return expected

    def table(self, name: str, values: ArrayLike) -> Array:
        """A user's ``[state, action]`` table as a checked copy."""
        return np.ascontiguousarray(validate.array(name, values, self.shape))

    def reward_table(self, name: str, reward: Any) -> Array:
        """A user's reward as ``[state, action]``: given so, by state, or by next state too."""
        return self.reward(name, reward).table

    def reward(self, name: str, reward: Any) -> Reward:
        """The same, with what other transitions would need to take their own mean."""
        if is_sparse_list(reward):
            return self._by_next_state(name, _stacked(name, reward))
        given = validate.array(name, reward)
        if given.shape not in ((self.states,), (*self.shape, self.states)):
            return Reward(self.table(name, given))
        if self.states == self.actions > 1:
            raise InputError(
                f"{name} has shape {given.shape}, and with as many states as actions its axes "
                "could be either: give a [state, action] table"
            )
        if given.ndim == 1:
            return Reward(given[:, None].repeat(self.actions, axis=1))
        return self._by_next_state(name, sparse.csr_array(given.reshape(-1, self.states)))

    def _by_next_state(self, name: str, rows: sparse.csr_array) -> Reward:
        if rows.shape != self.transitions.shape:
            raise InputError(f"{name} needs {self.actions} matrices of {self.states} states each")
        validate.array(name, rows.data)
        ending = (self.ending * self.available).ravel()
        mean = self.mean_reward(name, rows, np.arange(len(ending)), self.transitions, ending)
        return Reward(mean.reshape(self.shape), rows)

    def mean_reward(
        self,
        name: str,
        by_next_state: sparse.csr_array,
        pairs: Indices,
        transitions: sparse.csr_array,
        ending: Array,
    ) -> Array:
        """The expected reward of some pairs, each with its row of chances."""
        rows = by_next_state[pairs]
        most, least = (extreme(axis=1).toarray().ravel() for extreme in (rows.max, rows.min))
        for pair in pairs[(ending > 0) & (most != least)][:1]:
            raise InputError(
                f"{name} of {self.place(pair)} depends on the next state, but that step can end "
                "the episode and then has none: give a [state, action] table"
            )
        mean: Array = transitions.multiply(rows).sum(axis=1) + ending * most
        return mean

    def state_label(self, state: int) -> str:
        return self.state_names[state] if self.state_names else str(state)

    def action_label(self, action: int) -> str:
        return self.action_names[action] if self.action_names else str(action)

    def state_index(self, state: object, name: str = "state") -> int:
        """The number of a state that is given by number or by name."""
        return _index(name, "state", state, self.states, self._state_numbers)

    def action_index(self, action: object, name: str = "action") -> int:
        """The number of an action that is given by number or by name."""
        numbers = {label: i for i, label in enumerate(self.action_names or ())}
        return _index(name, "action", action, self.actions, numbers)

    def state_mask(self, name: str, states: Any) -> NDArray[np.bool_]:
        """A mask from a list of states, or from a mask."""
        listed = [] if states is None else states
        if isinstance(listed, str) or not isinstance(listed, Iterable):
            listed = [listed]
        listed = listed if isinstance(listed, np.ndarray) else list(listed)
        if len(listed) and isinstance(listed[0], bool | np.bool_):
            return validate.array(name, listed, (self.states,)).astype(bool)
        mask = np.zeros(self.states, dtype=bool)
        mask[[self.state_index(state, f"{name}[{i}]") for i, state in enumerate(listed)]] = True
        return mask

    def place(self, pair: int) -> str:
        """The row ``state * actions + action`` in words, for messages."""
        state, action = divmod(int(pair), self.actions)
        return f"state {self.state_label(state)}, action {self.action_label(action)}"

    def __repr__(self) -> str:
        return f"MDP({self.states} states, {self.actions} actions, discount={self.discount:g})"

    def __setattr__(self, name: str, value: object) -> None:
        if "_built" in vars(self):
            raise AttributeError(f"an MDP cannot be changed; use mdp.replace({name}=...)")
        super().__setattr__(name, value)

    def __deepcopy__(self, memo: object) -> Self:
        return self

    @cached_property
    def _state_numbers(self) -> dict[str, int]:
        return {label: i for i, label in enumerate(self.state_names or ())}

    def _checked_layout(self, layout: Layout) -> Layout:
        if not isinstance(layout, Layout):
            raise InputError(f"layout must be a Layout, not {layout!r:.80}")
        cells = validate.array("layout.cells", layout.cells, (self.states, 2))
        moves = validate.array("layout.moves", layout.moves, (self.actions, 2))
        marks = ("",) * self.states if layout.marks is None else tuple(map(str, layout.marks))
        if len(marks) != self.states:
            raise InputError(f"layout.marks must have {self.states} entries, not {len(marks)}")
        return Layout(frozen(cells.astype(np.intp)), frozen(moves.astype(np.intp)), marks)

    def _checked_available(self, available: ArrayLike | None) -> NDArray[np.bool_]:
        if available is None:
            return np.ones(self.shape, dtype=bool)
        mask: NDArray[np.bool_] = self.table("available", available) != 0
        for state in np.flatnonzero(~mask.any(axis=1))[:1]:
            raise InputError(f"available leaves state {self.state_label(state)} without an action")
        return mask

    def _checked_initial(self, initial: Any) -> Array:
        if initial is None:
            return np.full(self.states, 1 / self.states)
        if isinstance(initial, str | Integral):
            return self.state_mask("initial", [self.state_index(initial, "initial")]).astype(float)
        return distribution("initial", initial, self.states)

    def _normalised(
        self, matrix: sparse.csr_array, ending: ArrayLike | None
    ) -> tuple[sparse.csr_array, Array]:
        """The transitions and the chances of ending, checked, and rescaled to sum to 1."""
        for entry in np.flatnonzero(~(np.isfinite(matrix.data) & (matrix.data >= 0)))[:1]:
            pair = int(np.searchsorted(matrix.indptr, entry, side="right")) - 1
            raise InputError(
                f"transitions must be probabilities, but {self.place(pair)} leads to state "
                f"{self.state_label(matrix.indices[entry])} with {matrix.data[entry]:g}"
            )
        ends = np.zeros(self.shape) if ending is None else self.table("ending", ending)
        for pair in np.flatnonzero(ends < 0)[:1]:
            raise InputError(f"ending is {ends.flat[pair]:g} for {self.place(pair)}")
        sums = matrix.sum(axis=1).reshape(self.shape) + ends
        unused = self.terminal[:, None] | ~self.available
        for pair in np.flatnonzero((np.abs(sums - 1) > ROUNDING) & ~(unused & (sums == 0)))[:1]:
            raise InputError(f"transitions of {self.place(pair)} sum to {sums.flat[pair]:g}, not 1")
        sums[np.abs(sums - 1) < _EXACT] = 1.0
        factor = np.divide(1.0, sums, out=np.zeros(self.shape), where=~unused)
        matrix.data *= np.repeat(factor.ravel(), np.diff(matrix.indptr))
        matrix.eliminate_zeros()
        matrix.indices = frozen(matrix.indices.astype(np.int32))
        matrix.indptr = frozen(matrix.indptr.astype(np.int32))
        matrix.data = frozen(matrix.data.copy())
        return matrix, frozen(np.where(unused, 1.0, ends * factor))


def frozen(values: NDArray[Any]) -> NDArray[Any]:
    """The same array, made read-only so that it can be shared."""
    values.flags.writeable = False
    return values


def distribution(name: str, values: ArrayLike, size: int) -> Array:
    """Probabilities that sum to 1 up to rounding, rescaled."""
    weights = validate.array(name, values, (size,))
    if weights.min() < 0:
        raise InputError(f"{name}[{weights.argmin()}] is {weights.min():g}, not a probability")
    if abs(weights.sum() - 1) > ROUNDING:
        raise InputError(f"{name} must sum to 1, not {weights.sum():g}")
    return weights if abs(weights.sum() - 1) < _EXACT else weights / float(weights.sum())


def is_sparse_list(given: object) -> bool:
    """Whether this is a list of sparse matrices, which stands for one for each action."""
    listed = isinstance(given, list | tuple) or getattr(given, "dtype", None) == np.dtype(object)
    return listed and any(map(sparse.issparse, given))  # type: ignore[call-overload]


def _stacked(name: str, matrices: Any) -> sparse.csr_array:
    """A ``[state, next state]`` matrix for each action, as rows ``state * actions + action``."""
    shapes = list(dict.fromkeys(map(np.shape, matrices)))
    if len(shapes) > 1 or len(shapes[0]) != 2 or shapes[0][0] != shapes[0][1]:
        raise InputError(
            f"{name} must hold one [state, next state] matrix for each action, "
            f"but has shapes {', '.join(map(str, shapes[:3]))}"
        )
    by_action: Any = sparse.vstack(list(map(sparse.csr_array, matrices)), format="csr")
    order = np.arange(by_action.shape[0]).reshape(len(matrices), -1).T.ravel()
    return sparse.csr_array(by_action[order])


def _as_rows(transitions: Any) -> sparse.csr_array:
    """A float64 copy with a row for each state and action."""
    if is_sparse_list(transitions):
        transitions = _stacked("transitions", transitions)
    if not sparse.issparse(transitions):
        transitions = validate.array("transitions", transitions)
    shape = transitions.shape
    if len(shape) == 3 and shape[0] == shape[2] and 0 not in shape:
        transitions = transitions.reshape((-1, shape[2]))
    elif not sparse.issparse(transitions) or len(shape) != 2 or 0 in shape or shape[0] % shape[1]:
        raise InputError(
            "transitions must be a [state, action, next state] array, or a sparse array with row "
            f"state * actions + action and a column for each state, but has shape {shape}"
        )
    validate.whole("the number of state-action pairs", transitions.shape[0], high=MAX_PAIRS)
    if transitions.dtype.kind == "c":
        raise InputError("transitions must be real numbers, not complex ones")
    matrix = sparse.csr_array(transitions, dtype=np.float64, copy=True)
    matrix.sum_duplicates()
    return matrix


def checked_names(name: str, given: Iterable[object] | None, count: int) -> tuple[str, ...] | None:
    if given is None:
        return None
    names = tuple(map(str, given)) if isinstance(given, Iterable) else ()
    if len(names) != count:
        raise InputError(f"{name} must have {count} entries, not {len(names)}")
    if len(set(names)) != count:
        last = {label: i for i, label in enumerate(names)}
        twice = next(label for i, label in enumerate(names) if last[label] != i)
        raise InputError(f"{name} holds {twice!r} twice")
    return names


def _index(name: str, kind: str, given: object, count: int, numbers: dict[str, int]) -> int:
    if not isinstance(given, str):
        return validate.whole(name, given, low=0, high=count - 1)
    if given not in numbers:
        raise InputError(f"{name} is {given!r}, but no {kind} has that name")
    return numbers[given]
