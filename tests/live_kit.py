"""Live sessions of every kind, and the worlds that answer them.

The sessions in ``live/format_1`` refer to this module by name, and were played against its worlds.
"""

import numpy as np
from every_game import small_game
from gymnasium.spaces import Box

from stackelberg import (
    ExpectedSpend,
    Features,
    Game,
    IncentiveGame,
    InferenceGame,
    L1Cost,
    Leader,
    LiveSession,
    Outcome,
    QuadraticGame,
    Robust,
)
from stackelberg.agents import (
    AdaptiveDesign,
    FixedLeader,
    GradientDesign,
    HiC,
    HierarchicalGradient,
    Identification,
    NaiveGradient,
    ResponseModel,
    RewardLearningDesign,
)
from stackelberg.commitments.schedules import logarithmic_commitment, power_law
from stackelberg.incentive import published
from stackelberg.mdp.sampler import sample_episodes

BOX = Box(0.0, 50.0, (1,), dtype=np.float64)


def profit(x, y):
    return x[0] * (49 - x[0] - y[0])


def fee(x):
    return 0.01 * float(x @ x)


class Climber(Leader):
    def __init__(self, shrink=0.9):
        self.shrink = shrink

    def begin(self, briefing, rng):
        self.project, self.rng, self.spread = briefing.project, rng, 10.0
        self.best = self.trial = rng.uniform(0, 50, 1)
        self.record = -np.inf

    def act(self, observation):
        return self.trial

    def observe(self, observation, reward):
        if reward > self.record:
            self.best, self.record = self.trial, reward
        self.spread *= self.shrink
        self.trial = self.project(self.rng.normal(self.best, self.spread))

    def recommend(self):
        return self.best


class Watched(HiC):
    def __init__(self, label):
        super().__init__(start=[5.0])
        self.label = label

    def report(self):
        return {"label": [self.label]}


class Duopoly(Game):
    def __init__(self):
        super().__init__(BOX, BOX)

    def leader_briefing(self, coupled):
        return {}

    def follower_briefing(self):
        return {}

    def observed(self):
        return {"response": BOX}

    def play(self, x, y, rng, hidden):
        return Outcome(self.realised(x, y), self.follower_values(x), {"response": y})

    def realised(self, x, y):
        return profit(x.T, y.T)

    def values(self, x):
        return self.realised(x, (49 - x) / 2)

    def follower_values(self, x):
        return ((49 - x[:, 0]) / 2) ** 2


def market(x, rng):
    y = np.maximum(49 - x, 0) / 2
    return profit(x, y), y


def in_market(leader, rounds=200, **options):
    options = {"response_space": BOX, "utility": profit, "seed": 3} | options
    return LiveSession(leader, BOX, rounds, **options), market


def in_mdp(leader, game, rounds):
    def world(x, rng):
        seen = sample_episodes(game.mdp, game.response(x), 30, rng)
        steps = np.split(np.column_stack([seen.states, seen.actions]), seen.offsets[1:-1])
        reached = seen.next_states[seen.offsets[1:] - 1].tolist()
        return 0.0, [one.tolist() + [s] * (s >= 0) for one, s in zip(steps, reached, strict=True)]

    return LiveSession(leader, game, rounds, seed=3), world


def quadratic():
    game = QuadraticGame.random(2, 2, seed=1)
    session = LiveSession(HierarchicalGradient(0.05), game, 200, seed=3)
    return session, lambda x, rng: (game.value(x), game.response(x))


def on_every_term():
    plain, _ = small_game("population")
    game = IncentiveGame.population(
        plain.types,
        [0.3, 0.7],
        leader_reward=plain.leader_rewards[0],
        temperature=0.2,
        payable=Features(np.eye(10)[:, :2].reshape(5, 2, 2), names=["left", "right"]),
        tollable=[2, (3, 1)],
        cost=ExpectedSpend(0.5, revenue=0.1) + fee,
        max_toll=[1, 2],
        min_payment=[0.1, 0],
        budget=2.5,
        max_sites=3,
        robust=Robust(temperatures=(0.2, 0.3)),
    )
    return in_mdp(GradientDesign(step=0.1, threshold=0), game, 8)


def identifying():
    plain, _ = small_game("inference")
    terms = {"payable": [(0, 0), (1, 1)], "cost": L1Cost(0.1), "max_states": 1}
    game = InferenceGame(plain.types, plain.emission, 3, 0.2, fixed_type=True, **terms)

    def world(x, rng):
        return 0.0, game.observer.sample([game.response(x, i) for i in (0, 1)], [0, 1], rng)

    return LiveSession(Identification(0.9, effort=0.02), game, 2000, seed=3), world


def as_published():
    size = power_law(2.0, 0.2)
    hold = logarithmic_commitment(size, contraction=0.001, diameter=50)
    return in_market(HiC(power_law(0.1, 0.3), size, hold, payoff_average=0.5, burn_in=8), 600)


def in_doubt(leader, temperatures=None, models=False):
    """Of ``robust``, the learners of release 0.1.0 took any, and read none."""
    game = published.small_game()
    robust = Robust(temperatures=temperatures, models=game.types if models else ())
    return in_mdp(leader, published.small_game(robust=robust), 16)


# Sessions that only release 0.1.0 can start.
IN_DOUBT = {
    "scanning_temperatures": lambda: in_doubt(AdaptiveDesign(), (0.01, 0.02)),
    "scanning_models": lambda: in_doubt(AdaptiveDesign(), models=True),
    "stepping_models": lambda: in_doubt(AdaptiveDesign(0.01), models=True),
    "learning_models": lambda: in_doubt(RewardLearningDesign(), models=True),
    "learning_both": lambda: in_doubt(RewardLearningDesign(), (0.01, 0.02), models=True),
}

# How each session starts, and the rounds after which it is saved.
SESSIONS = {
    "hic": (lambda: in_market(HiC(), utility=None), 12),
    "published": (as_published, 31),
    "response_model": (lambda: in_market(ResponseModel()), 17),
    "naive": (lambda: in_market(NaiveGradient(0.2)), 9),
    "fixed": (lambda: in_market(FixedLeader([24.5])), 2),
    "own_leader": (lambda: in_market(Climber(0.95)), 14),
    "extended": (lambda: in_market(Watched(7)), 5),
    "own_game": (lambda: (LiveSession(HiC(start=[5]), Duopoly(), 200), market), 15),
    "quadratic": (quadratic, 10),
    "reward_learning": (lambda: in_mdp(RewardLearningDesign(), published.small_game(), 16), 7),
    "scanning": (lambda: in_mdp(AdaptiveDesign(), published.small_game(), 100), 12),
    "climbing": (lambda: in_mdp(AdaptiveDesign(), published.small_game(), 100), 40),
    "finishing": (lambda: in_mdp(AdaptiveDesign(), published.small_game(), 60), 56),
    "every_term": (on_every_term, 3),
    "identifying": (identifying, 4),
}


def play(session, world, until=np.inf):
    """Each round has random numbers of its own, so that a save does not change the world."""
    while len(session.log) < until and not session.finished:
        session.observe(*world(session.announce(), np.random.default_rng(len(session.log))))
    return session
