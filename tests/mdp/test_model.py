import copy
import pickle

import numpy as np
import pytest
from mdp_instances import random_mdp
from scipy import sparse

from stackelberg import MDP, InputError

EVEN = np.full((3, 2, 3), 1 / 3)


def with_row(row):
    transitions = EVEN.copy()
    transitions[2, 1] = row
    return transitions


def test_a_row_that_does_not_sum_to_one_is_named():
    with pytest.raises(InputError, match=r"state 2, action 1 sum to 1\.8"):
        MDP(with_row((0.45, 0.9, 0.45)))
    with pytest.raises(InputError, match="state c, action go"):
        MDP(with_row(0), state_names="abc", action_names=["stay", "go"])


@pytest.mark.parametrize("rounded", [EVEN.astype(np.float32), with_row(0.333333)])
def test_rounded_rows_are_rescaled(rounded):
    np.testing.assert_allclose(MDP(rounded).transitions.sum(axis=1), 1, rtol=1e-15)


def test_sparse_and_dense_transitions_agree_and_repeats_add():
    halves = np.repeat(EVEN.ravel() / 2, 2)
    rows, columns = np.divmod(np.repeat(np.arange(18), 2), 3)
    model = MDP(sparse.coo_array((halves, (rows, columns))))
    np.testing.assert_allclose(model.transitions.toarray(), MDP(EVEN).transitions.toarray())


def test_terminal_states_unavailable_actions_and_ending_steps():
    ending, available = np.zeros((3, 2)), np.ones((3, 2), bool)
    ending[2, 1], available[1, 0] = 0.25, False
    mdp = MDP(with_row(0.25), 1, 0.9, [0], ending=ending, available=available)
    np.testing.assert_allclose(mdp.expect(np.ones(3)), [[0, 0], [0, 1], [1, 0.75]])
    np.testing.assert_array_equal(mdp.initial, [0, 1, 0])
    np.testing.assert_array_equal(mdp.replace(terminal=[2]).terminal, [True, False, True])


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"transitions": np.ones((2, 3, 3)) / 3}, r"shape \(2, 3, 3\)"),
        ({"transitions": np.eye(3)}, "shape"),
        ({"transitions": np.zeros((0, 2, 0))}, "shape"),
        ({"transitions": sparse.eye_array(4, 3)}, "shape"),
        ({"transitions": sparse.coo_array((10**9, 10**9))}, "at most"),
        ({"transitions": with_row(np.nan)}, r"nan at index \[2, 1, 0\]"),
        ({"transitions": with_row((1.5, -0.5, 0))}, "state 2, action 1 leads to state 1 with -0.5"),
        ({"initial": [0.5, 0.4, 0]}, "initial must sum to 1, not 0.9"),
        ({"initial": [1, 0]}, "initial must have shape"),
        ({"initial": 3}, "initial must be at most 2"),
        ({"discount": 1.01}, "discount must be at most 1"),
        ({"terminal": [-1]}, r"terminal\[0\]"),
        ({"terminal": ["home"]}, "no state has that name"),
        ({"available": [[1, 1], [0, 0], [1, 1]]}, "state 1 without an action"),
        ({"state_names": "aab"}, "'a' twice"),
        ({"action_names": "abc"}, "must have 2 entries"),
    ],
)
def test_bad_models_are_refused(arguments, words):
    with pytest.raises(InputError, match=words):
        MDP(**{"transitions": EVEN} | arguments)


def test_a_model_cannot_be_changed_and_leaves_its_input_alone():
    given = sparse.csr_array(EVEN.reshape(6, 3))
    mdp = MDP(given, terminal=[0])
    assert given.nnz == 18
    with pytest.raises(AttributeError, match="replace"):
        mdp.discount = 0.5
    for values in (mdp.initial, mdp.transitions.data, copy.deepcopy(mdp).ending):
        with pytest.raises(ValueError, match="read-only"):
            values[0] = 0


def test_a_model_survives_pickling():
    mdp = random_mdp(5, 0)[0]
    assert (pickle.loads(pickle.dumps(mdp)).transitions != mdp.transitions).nnz == 0
