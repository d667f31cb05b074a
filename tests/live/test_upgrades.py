"""Sessions outlive the code that saved them.

``format_1`` was written by release 0.1.0 from the sessions in ``live_kit``, and is never rewritten.
Beside it is what each session then recommended and had announced.
"""

import json
import shutil
import sys
import zipfile
from pathlib import Path

import live_kit
import numpy as np
import pytest
from live_kit import IN_DOUBT, SESSIONS, Climber, in_market, in_mdp, market, play, profit

from stackelberg import InputError, Leader, LiveSession
from stackelberg.agents import (
    FixedLeader,
    HiC,
    Identification,
    NaiveGradient,
    RewardLearningDesign,
)
from stackelberg.incentive.published import small_game

OLD = Path(__file__).with_name("format_1")
EXPECTED = json.loads((OLD / "expected.json").read_text())
ENDS = {"naive": 49 / 3, "quadratic": [-1.9206, 2.2278], "in_a_script": 49 / 3}
ENDS |= dict.fromkeys(("reward_learning", "scanning", "climbing", "finishing"), 1.33)
ENDS |= {"every_term": [0.1, 0.0272, 0.0835, 0], "identifying": [0, 0]}
pytestmark = pytest.mark.filterwarnings("ignore:.*no longer announces")


def as_of_another_release(path):
    """Nothing that the saving code pickled of itself can be used."""
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    record = json.loads(members["session.json"])
    record["code"]["software"] = "other"
    members |= {"session.json": json.dumps(record), "snapshot.pickle": b""}
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return [name for name in members if name.endswith(".pickle") and name != "snapshot.pickle"]


def state(session):
    return session.log, session.recommend().tolist(), session.announce().tolist()


@pytest.mark.parametrize("name", [name for name in EXPECTED if name not in IN_DOUBT])
def test_a_session_of_the_first_release_goes_on(name, tmp_path):
    if name == "in_a_script" and sys.version_info[:2] != (3, 11):
        pytest.skip("it holds bytecode")
    path = shutil.copy(OLD / f"{name}.session", tmp_path)
    start, played = SESSIONS.get(name, (lambda: (None, market), 6))
    session = LiveSession.load(path)
    log, recommended, pending = kept = state(session)
    assert len(log) == played and log == LiveSession.read_log(path)
    assert {"recommendation": recommended, "pending": pending} == EXPECTED[name]
    session.save(path)
    as_of_another_release(path)
    session = LiveSession.load(path)
    assert state(session) == kept
    play(session, start()[1])
    assert session.log[:played] == log and len(session.log) <= session.rounds
    assert session.recommend() == pytest.approx(ENDS.get(name, 24.5), abs=0.06)


@pytest.mark.parametrize("name", IN_DOUBT)
def test_a_first_release_session_opens_with_doubts_that_its_leader_now_refuses(name, tmp_path):
    path = shutil.copy(OLD / f"{name}.session", tmp_path)
    session = LiveSession.load(path)
    log, recommended, pending = state(session)
    assert len(log) == 5 and log == LiveSession.read_log(path)
    assert {"recommendation": recommended, "pending": pending} == EXPECTED[name]
    play(session, in_mdp(HiC(), small_game(), 1)[1], 7).save(path)
    as_of_another_release(path)
    assert state(LiveSession.load(path)) == state(session) and len(session.log) == 7


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", SESSIONS)
def test_plain_data_is_enough_to_go_on_exactly(name, tmp_path):
    start, played = SESSIONS[name]
    session, world = start()
    play(session, world, played).announce()
    session.save(tmp_path / "day")
    pickles = as_of_another_release(tmp_path / "day")
    own = ("own_leader", "own_game", "every_term", "published", "response_model", "naive", "fixed")
    assert bool(pickles) == (name in (*own, "extended"))
    later = LiveSession.load(tmp_path / "day")
    for one in (session, later):
        play(one, world, played + 4)
    assert later.log == session.log and later.recommend() == pytest.approx(session.recommend())


@pytest.mark.parametrize(
    ("name", "leader", "end"),
    [
        ("own_leader", HiC(), 24.5),
        ("hic", Climber(0.95), 24.5),
        ("scanning", RewardLearningDesign(announcements=6), 1.33),
    ],
)
def test_a_leader_that_plays_otherwise_takes_over(name, leader, end, tmp_path):
    start, played = SESSIONS[name]
    session, world = start()
    kept = state(play(session, world, played))
    session.save(path := tmp_path / "day")
    with pytest.warns(UserWarning, match="no longer announces"):
        later = LiveSession.load(path, leader=leader)
    assert state(later) == kept
    for more in (1, 9):
        play(later, world, played + more).save(path)
        as_of_another_release(path)
        assert state(LiveSession.load(path)) == state(later)
    assert play(later, world).recommend() == pytest.approx([end], abs=0.05)


class Stepper(Leader):
    """Its rounds teach it nothing unless it chose them."""

    def begin(self, briefing, rng):
        self.price, self.rewards = 3.0, []

    def act(self, observation):
        return [self.price + (-1) ** len(self.rewards)]

    def observe(self, observation, reward):
        self.rewards.append(reward)
        if len(self.rewards) == 2:
            self.price += 0.01 * (self.rewards.pop(0) - self.rewards.pop())

    def recommend(self):
        return [self.price]


class InCents(Stepper):
    """No attribute of it is a strategy."""

    price = property(
        lambda self: self.cents / 100, lambda self, x: vars(self).update(cents=100 * x)
    )


class Constant(Leader):
    def act(self, observation):
        return [10.0]


def taken_over(leader, path):
    session, world = in_market(Climber(0.9))
    play(session, world, 40).save(path)
    assert session.recommend() == pytest.approx([24.5], abs=0.2)
    with pytest.warns(UserWarning, match="no longer announces") as caught:
        later = LiveSession.load(path, leader=leader)
    return later, str(caught[0].message)


@pytest.mark.parametrize("leader", [Climber(0.8), Stepper(), InCents()], ids=lambda one: one.method)
def test_a_leader_without_a_start_keeps_the_recommendation(leader, tmp_path):
    session, warning = taken_over(leader, path := tmp_path / "day")
    assert ("afresh" in warning) == isinstance(leader, InCents)
    for rounds in (41, 42, 45, 60):
        play(session, market, rounds).save(path)
        as_of_another_release(path)
        kept, session = state(session), LiveSession.load(path)
        assert state(session) == kept and kept[1] == pytest.approx([24.5], abs=0.2)
        assert "afresh" in warning or kept[2] == pytest.approx([24.5], abs=1.5)


@pytest.mark.parametrize("leader", [FixedLeader([10]), Constant()], ids=lambda one: one.method)
def test_a_leader_that_never_moves_stays_where_it_was_put(leader, tmp_path):
    session, _ = taken_over(leader, tmp_path / "day")
    assert state(play(session, market, 42))[1:] == ([10], [10])


@pytest.mark.parametrize("name", ["hic", "extended"])
def test_a_session_survives_a_rewrite_of_its_leader(name, tmp_path, monkeypatch):
    session, world = SESSIONS[name][0]()
    kept = state(play(session, world, 60))
    session.save(path := tmp_path / "day")
    as_of_another_release(path)
    init = HiC.__init__

    def with_another_agent(self, *, start=None, **_):
        init(self, start=start)
        self.shrink = 0.9

    def resume(self, briefing, rng, strategy, past):
        self.begin(briefing, rng)
        self.agent.best = self.agent.trial = strategy

    def begin(self, briefing, rng):
        self.agent = Climber(self.shrink)
        self.agent.begin(briefing, rng.generators[0])

    monkeypatch.setattr(HiC, "__init__", with_another_agent)
    monkeypatch.setattr(HiC, "begin", begin)
    monkeypatch.setattr(HiC, "resume", resume)
    monkeypatch.setattr(HiC, "act", lambda self, _: self.agent.trial[None])
    monkeypatch.setattr(HiC, "recommend", lambda self: self.agent.best[None])
    later = LiveSession.load(path)
    assert state(later) == kept
    assert play(later, world, 70).recommend() == pytest.approx([24.5], abs=0.05)


def test_identification_keeps_its_evidence_when_it_takes_over(tmp_path):
    session, world = SESSIONS["identifying"][0]()
    play(session, world, 30).save(tmp_path / "day")
    later = LiveSession.load(tmp_path / "day", leader=Identification(0.9, False, [0.5, 0]))
    assert later.report()["belief"] == pytest.approx(session.report()["belief"])


@pytest.mark.parametrize("saved_by", ["0.1.0", "this release"])
def test_own_code_that_has_moved_is_asked_for(saved_by, tmp_path, monkeypatch):
    for name, code, part in [("own_leader", "Climber", "leader"), ("naive", "profit", "utility")]:
        path = shutil.copy(OLD / f"{name}.session", tmp_path)
        if saved_by != "0.1.0":
            LiveSession.load(path).save(path)
        given = {part: Climber(0.95) if part == "leader" else profit}
        with monkeypatch.context() as patch:
            patch.delattr(live_kit, code)
            with pytest.raises(InputError, match=f"{part}=..."):
                LiveSession.load(path)
            _, recommended, pending = state(LiveSession.load(path, **given))
        assert {"recommendation": recommended, "pending": pending} == EXPECTED[name]


@pytest.mark.parametrize("place", [0.0, 0.1, 0.5, 0.9, 0.999, "cut", "empty"])
def test_a_damaged_file_is_named_and_the_save_before_it_goes_on(place, tmp_path):
    path, (session, world) = tmp_path / "day", in_market(NaiveGradient())
    for rounds in (3, 4):
        play(session, world, rounds).save(path)
    content = bytearray(path.read_bytes())
    if isinstance(place, str):
        content = content[: len(content) // 2 * (place == "cut")]
    else:
        first = min(int(place * len(content)), len(content) - 40)
        content[first : first + 40] = np.random.default_rng(0).bytes(40)
    path.write_bytes(content)
    with pytest.raises(InputError, match=r"day is damaged.*day\.previous"):
        LiveSession.load(path)
    before = LiveSession.load(tmp_path / "day.previous")
    assert before.log == session.log[:3]
    play(before, world, 5).save(path)
    assert len(LiveSession.read_log(path)) == 5
    assert (tmp_path / "day.damaged").read_bytes() == content


@pytest.mark.parametrize("name", ["own_leader", "naive"])
@pytest.mark.parametrize("saved_by", ["0.1.0", "this release"])
def test_a_file_that_lacks_a_member_is_damaged(saved_by, name, tmp_path):
    path = shutil.copy(OLD / f"{name}.session", tmp_path)
    if saved_by != "0.1.0":
        LiveSession.load(path).save(path)
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    for missing in members:
        with zipfile.ZipFile(path, "w") as archive:
            for name in members.keys() - {missing}:
                archive.writestr(name, members[name])
        with pytest.raises(InputError, match="is damaged"):
            LiveSession.load(path)


@pytest.mark.parametrize(
    "record", ["[]", "{}", '{"format": 1}', '{"format": 2}', '{"format": "a"}', '{"format": 9}']
)
@pytest.mark.parametrize("read", [LiveSession.load, LiveSession.read_log])
def test_the_archive_of_another_program_is_named(read, record, tmp_path):
    with zipfile.ZipFile(path := tmp_path / "other.zip", "w") as archive:
        archive.writestr("session.json", record)
    with pytest.raises(InputError, match=r"other\.zip"):
        read(path)


def test_a_save_goes_through_a_link(tmp_path):
    (tmp_path / "shared").mkdir()
    real, link = tmp_path / "shared" / "real", tmp_path / "link"
    link.symlink_to(real)
    session, world = in_market(NaiveGradient())
    for rounds in (1, 2):
        play(session, world, rounds).save(link)
    assert link.is_symlink() and len(LiveSession.read_log(real)) == 2
    assert len(LiveSession.read_log(f"{real}.previous")) == 1


@pytest.mark.parametrize("path", [".", "", "..", "folder", "none/day", "loop", "x" * 300])
def test_a_place_that_can_hold_no_save_is_refused(path, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("folder").mkdir()
    Path("loop").symlink_to("loop")
    with pytest.raises(InputError, match="cannot save"):
        in_market(NaiveGradient())[0].save(path)
    with pytest.raises(InputError):
        LiveSession.load(path)
    assert {one.name for one in tmp_path.rglob("*")} == {"folder", "loop"}
