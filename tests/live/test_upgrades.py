"""Sessions outlive the code that saved them.

``format_1`` was written by release 0.1.0 from ``live_kit.SESSIONS``, and is never rewritten. Beside
it is what each session then recommended and had announced.
"""

import json
import shutil
import sys
import zipfile
from pathlib import Path

import live_kit
import numpy as np
import pytest
from live_kit import SESSIONS, Climber, in_market, market, play, profit

from stackelberg import InputError, LiveSession
from stackelberg.agents import HiC, Identification, NaiveGradient, RewardLearningDesign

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


@pytest.mark.parametrize("name", EXPECTED)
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


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", SESSIONS)
def test_plain_data_is_enough_to_go_on_exactly(name, tmp_path):
    start, played = SESSIONS[name]
    session, world = start()
    play(session, world, played).announce()
    session.save(tmp_path / "day")
    pickles = as_of_another_release(tmp_path / "day")
    own = ("own_leader", "own_game", "every_term", "published", "response_model", "naive", "fixed")
    assert bool(pickles) == (name in own)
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
