from types import SimpleNamespace

import gymnasium
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stackelberg import MDP, InputError
from stackelberg.mdp.optimal import optimal_values
from stackelberg.mdp.soft import solve_soft
from stackelberg.readers import table

CLEAN = """state,action,next_state,probability,reward
home,walk,park,0.75,1.5
home,walk,home,0.25,0
home,bus,work,1,-2.25
park,walk,work,1,1200.5
"""


def read(folder, text, **options):
    path = folder / "model.csv"
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return MDP.from_csv(path, discount=0.9, **options)


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " , "),
        CLEAN.replace(",", ";").replace(".", ","),
        "sep=;\n" + CLEAN.replace(",", ";"),
        "My model, second try\n\n" + CLEAN.replace("\n", ",\n,,,\n \n"),
        CLEAN.replace("state,action,next_state", "idstatefrom,idaction,idstateto"),
        CLEAN.replace("next_state,probability", "Next State,PROBABILITY "),
        CLEAN.replace("0.75", "75%").replace("0.25", "1/4").replace("-", "−"),
        "\n".join(",".join(["note", *line.split(",")[::-1]]) for line in CLEAN.split()),
        CLEAN.replace("park,0.75,1.5", "park,0.5,1\nhome,walk,park,0.25,2.5"),
    ],
)
def test_files_as_people_save_them_give_one_model(tmp_path, text):
    mdp, reward = read(tmp_path, text)
    assert (mdp.state_names, mdp.action_names) == (("home", "park", "work"), ("walk", "bus"))
    assert mdp.transitions.toarray()[:3].tolist() == [[0.25, 0.75, 0], [0, 0, 1], [0, 0, 1]]
    assert reward.tolist() == [[1.125, -2.25], [1200.5, 0], [0, 0]]
    assert mdp.terminal.tolist() == [False, False, True]
    assert mdp.available.tolist() == [[True, True], [True, False], [True, False]]
    np.testing.assert_allclose(mdp.initial, 1 / 3)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        (CLEAN.split()[0], "no rows"),
        (CLEAN.replace("probability", "weight"), "no column for probability"),
        (CLEAN.replace("reward", "reward,Reward"), "both mean reward"),
        (CLEAN.replace("0.75", "0.5"), "row 2: .*state home, action walk sum to 0.75"),
        (CLEAN.replace("0.75", "1.25").replace("0.25", "-0.25"), "row 2: probability 1.25"),
        (CLEAN.replace("1200.5", "NaN"), "row 5: reward 'NaN'"),
        (CLEAN.replace("1200.5", ""), "row 5: reward is empty"),
        (CLEAN.replace("1200.5", '"1,200"'), "row 5: .*ambiguous"),
        (CLEAN.replace("1200.5", "1200,5"), "row 5: 6 cells"),
        (CLEAN.replace(",", ";").replace("0.75", "0,75"), "row 3: .*one mark"),
        (CLEAN.replace("walk,park", "walk,Park"), "row 2: .*'Park' is nearly the same as 'park'"),
    ],
)
def test_a_doubtful_file_is_refused_with_its_row(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, text)


def test_missing_and_oversized_files_are_refused(tmp_path, monkeypatch):
    with pytest.raises(InputError, match="cannot read"):
        MDP.from_csv(tmp_path / "absent.csv")
    monkeypatch.setattr(table, "MAX_BYTES", 10)
    with pytest.raises(InputError, match="limit of 10 bytes"):
        read(tmp_path, CLEAN)


def test_numbers_are_ids_and_a_last_state_earns_no_entropy(tmp_path):
    text = "state,action,next_state,probability,reward\n10,1,2.0,1,3\n10,2,2,1,3\n1,1,10,1,0\n"
    mdp, reward = read(tmp_path, text, initial=1)
    assert mdp.state_names == ("1", "2", "10")
    assert solve_soft(mdp, reward, 1.0).start_value == pytest.approx(0.9 * (3 + np.log(2)))
    assert read(tmp_path, text, initial={10: 0.25, "1": 0.75})[0].initial.tolist() == [
        0.75,
        0,
        0.25,
    ]
    with pytest.raises(InputError, match="initial state 0 is not one of 1, 2, 10"):
        read(tmp_path, text, initial=0)


def test_a_transition_may_end_the_episode(tmp_path):
    text = "state,action,next_state,probability,reward,done\na,go,a,0.5,1,TRUE\na,go,a,0.5,1,0\n"
    assert optimal_values(*read(tmp_path, text))[0] == pytest.approx(1 / (1 - 0.45))


@settings(derandomize=True, deadline=None, max_examples=25)
@given(st.integers(0, 10**6), st.sampled_from(",;\t|"))
def test_a_shuffled_model_is_read_back(tmp_path_factory, seed, separator):
    rng = np.random.default_rng(seed)
    states, actions = rng.integers(1, 13), rng.integers(1, 4)
    chances = rng.dirichlet(np.ones(states), (states, actions))
    rewards = rng.normal(size=chances.shape)
    rows = [
        (s + 1, a + 1, t + 1, chances[s, a, t], rewards[s, a, t])
        for s, a, t in rng.permutation(list(np.ndindex(chances.shape)))
    ]
    lines = [separator.join(map(str, row)) for row in [CLEAN.split()[0].split(","), *rows]]
    mdp, reward = read(tmp_path_factory.mktemp("model"), "\n".join(lines))
    np.testing.assert_allclose(mdp.transitions.toarray().ravel(), chances.ravel())
    np.testing.assert_allclose(reward, (chances * rewards).sum(axis=2))


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("FrozenLake-v1", 0.542026),
        ("FrozenLake8x8-v1", 0.414640),
        ("CliffWalking-v1", -12.247898),
        ("Taxi-v4", 6.327464),
    ],
)
def test_gymnasium_start_values(name, value):
    mdp, reward = MDP.from_gymnasium(gymnasium.make(name), discount=0.99)
    assert mdp.initial @ optimal_values(mdp, reward) == pytest.approx(value, abs=1e-6)


@pytest.mark.parametrize(
    ("outcomes", "message"),
    [
        ([(1.0, 0, 0.0)], "must list"),
        ([(1.0, 3, 0.0, False)], r"env.P\[0\]\[0\]"),
        ([(0.5, 0, 0.0, False)], "sum to 0.5"),
        ([(1.0, 0, np.nan, False)], "finite"),
    ],
)
def test_a_broken_table_is_refused(outcomes, message):
    with pytest.raises(InputError, match=message):
        MDP.from_gymnasium(SimpleNamespace(P={0: {0: outcomes}}, initial_state_distrib=[1.0]))


def test_an_environment_without_a_table_is_refused():
    with pytest.raises(InputError, match="tabular"):
        MDP.from_gymnasium(gymnasium.make("CartPole-v1"))
