"""Logs of a game's episodes, written as a user would keep them."""

import csv

import numpy as np

from stackelberg.learning.from_log import design_from_log
from stackelberg.mdp.sampler import sample_episodes


def write_log(path, game, announcements, count, seed, horizon=None):
    mdp, rng = game.mdp, np.random.default_rng(seed)
    with open(path, "w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["round", "episode", "state", "action"])
        for number, x in enumerate(announcements):
            model = game.followers.population.under(np.atleast_1d(x)).mdps[0]
            episodes = sample_episodes(model, game.response(x), count, rng, horizon)
            writer.writerows(
                (number, episode, mdp.state_label(state), mdp.action_label(action))
                for episode, state, action in zip(
                    episodes.owners, episodes.states, episodes.actions, strict=True
                )
            )


def logged_design(path, game, announcements, count, seed, **options):
    """The design from a fresh log of a game whose coordinates are single pairs."""
    write_log(path, game, announcements, count, seed, horizon=60)
    payable = list(zip(game.payment_map.states, game.payment_map.actions, strict=True))
    return design_from_log(
        path,
        dict(enumerate(announcements)),
        game.mdp,
        game.leader_rewards[0],
        **{"temperature": game.temperature, "payable": payable, "cost": game.cost} | options,
    )
