import threading
from typing import ClassVar

import numpy as np
import pytest

from stackelberg import ContractError, Follower, Leader, agents, check_agent


class Sound(Leader):
    def begin(self, briefing, rng):
        self.space, self.rng = briefing.action_space, rng

    def act(self, observation):
        return self.rng.uniform(self.space.low, self.space.high)


class Imitator(Follower):
    def act(self, observation):
        return observation["announced"]


class Outside(Sound):
    def act(self, observation):
        return self.space.high + 1


class RecommendsOutside(Sound):
    def recommend(self):
        return self.space.low - 1


class WrongShape(Sound):
    def act(self, observation):
        return np.zeros(3)


class NotANumber(Imitator):
    def act(self, observation):
        return observation["announced"] * np.nan


class OwnDice(Sound):
    def act(self, observation):
        return np.random.uniform(self.space.low, self.space.high)  # noqa: NPY002


class UnseededSpace(Sound):
    def act(self, observation):
        return self.space.sample()


class Remembers(Sound):
    seen: ClassVar[list] = []

    def act(self, observation):
        self.seen.append(1)
        return np.full(2, np.sin(len(self.seen)))


class Locked(Sound):
    def __init__(self):
        self.lock = threading.Lock()


class Forgetful(Sound):
    level = 0.0

    def __init__(self):
        self.level = 1.0

    def __getstate__(self):
        return {}

    def __deepcopy__(self, memo):
        return self

    def act(self, observation):
        return np.full(2, self.level)


class MixesSeeds(Leader):
    batched = True

    def begin(self, briefing, rng):
        self.rng = rng

    def act(self, observation):
        draws = self.rng.random(2)
        return draws - draws.mean(axis=0)


class OneRowOnly(MixesSeeds):
    def act(self, observation):
        return np.zeros((1, 2))


class Undeclared(Sound):
    def begin(self, briefing, rng):
        self.mdp = briefing.mdp


class Nosy(Sound):
    needs = ("follower_utility",)


@pytest.mark.parametrize("name", [name for name in agents.__all__ if name[0].isupper()])
def test_every_built_in_agent_keeps_the_contract(name):
    required = {"FixedLeader": [[0.5]], "PublishedHiC": [0.001, 0.1, 2]}
    required |= dict.fromkeys(("Algorithm1", "Algorithm2", "HypergradientDescent"), (0.1,))
    assert check_agent(getattr(agents, name)(*required.get(name, ()))) is None


@pytest.mark.parametrize("agent", [Sound(), Imitator(), agents.HiC(0.01, 0.1, 2)])
def test_a_sound_agent_passes(agent):
    assert check_agent(agent) is None


@pytest.mark.parametrize(
    ("agent", "reason"),
    [
        (Outside(), r"act\(\) leaves the action space.*outside its bounds"),
        (RecommendsOutside(), r"recommend\(\) leaves the action space"),
        (WrongShape(), r"shape \(2,\), not \(3,\)"),
        (NotANumber(), "must be finite"),
        (OwnDice(), "same seed.*rng that begin"),
        (UnseededSpace(), "same seed.*sample"),
        (Remembers(), "carries state between runs in Remembers.seen"),
        (Locked(), "cannot be pickled.*worker"),
        (Forgetful(), "differently after being pickled"),
        (MixesSeeds(), "differently in a batch"),
        (OneRowOnly(), "for each seed, as it says batched"),
        (Undeclared(), "no 'mdp'.*`needs`"),
        (Nosy(), "coupled = True"),
        (Sound, "an instance"),
        (object(), "subclass"),
    ],
)
def test_a_broken_agent_is_rejected_for_its_own_reason(agent, reason):
    with pytest.raises(ContractError, match=reason):
        check_agent(agent)
