"""Saved results open whole. ``format_1`` was written by release 0.1.0, and is never rewritten.

In it, a leader in Cournot's game announces ``seed + step * round`` for three rounds, and seed 2
fails. A new format gets a folder of its own beside it.
"""

import io
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from sweep_kit import quiet

from stackelberg import InputError, load_sweep
from stackelberg.sweeps.storing.archive import document, pack

OLD = Path(__file__).with_name("format_1")


def cournot(x):
    return x * (49 - x) / 2


def test_the_first_format_opens_whole():
    saved = load_sweep(OLD)
    assert saved.axes == {"step": [1.0, 2.0]}
    assert saved.summary.status.tolist() == ["ok", "ok", "failed"] * 2
    assert saved.failures[0]["error"].startswith("seed two fails")
    rows, rounds = saved.summary.query("status == 'ok'"), saved.histories
    assert rows.value.tolist() == pytest.approx(cournot(rows.seed + 3 * rows.step).tolist())
    assert len(rounds) == 12
    assert np.allclose(rounds.value, cournot(rounds.seed + rounds.step * rounds["round"]))

    first, second = saved.results(step=2)
    assert (second.seed, second.rounds, second.coupled) == (1, 3, False)
    assert second.strategy.tolist() == [7.0] and second.measures["distance"] == 17.5
    assert second.history.announced_0.tolist() == [3, 5, 7]
    assert second.hidden["card"].tolist() == [3, 4]
    assert second.report.pop("table").tolist() == [[1, 2, 3], [4, 5, 6]]
    assert second.report == {"steps": 3, "names": ["a", "b"], "nested": {"ok": True}}
    path, prices = first.exhibits
    assert path.data["path"].tolist() == [[2], [4], [6]] and prices.data["good"] == ["tea", "é"]
    assert saved.report[0].data == {"rows": [6]}


def test_the_first_format_can_be_drawn():
    names = [file.name for file in load_sweep(OLD).plot("plots", step=2)]
    assert names == ["convergence.png", "path.png"]


def test_the_layout_is_as_documented_and_holds_no_pickle(scenario):
    quiet(scenario, "out")
    for folder in (OLD, Path("out")):
        with np.load(min(folder.glob("histories/*.npz")), allow_pickle=False) as archive:
            members = dict(archive)
        assert {"index", "results", "exhibits", "summary", "history", "pool_f8"} <= set(members)
        assert members["history"].dtype.names[:3] == ("seed", "round", "value")
        index = json.loads(members["index"].tobytes())
        assert folder == OLD or index.pop("baseline")[0] == "x = 0"
        assert index == {"failures": [], "exhibit": 0}


def test_what_cannot_be_read_is_refused():
    with pytest.raises(InputError, match="not a saved sweep"):
        load_sweep("nowhere")
    with pytest.raises(InputError, match="did you mean step"):
        load_sweep(OLD).results(stepp=1)
    with pytest.raises(InputError, match="no setting has step=3"):
        load_sweep(OLD).history(step=3)
    record = Path(shutil.copytree(OLD, "newer"), "sweep.json")
    record.write_text(record.read_text().replace('"format": 1', '"format": 99'))
    with pytest.raises(InputError, match="format 99"):
        load_sweep("newer")


KINDS = st.sampled_from(["f8", "f4", "i8", "u1", "?", "U3", "c16"])
LEAVES = arrays.arrays(KINDS, arrays.array_shapes(min_side=0, max_side=3))
TREES = st.recursive(
    LEAVES | st.none() | st.integers() | st.floats() | st.text(),
    lambda inner: st.lists(inner) | st.dictionaries(st.text("abc"), inner),
    max_leaves=6,
)


@settings(derandomize=True, max_examples=60, deadline=None)
@given(TREES)
def test_nested_data_comes_back_exactly(tree):
    back = document(np.load(io.BytesIO(pack({}, {"tree": tree}))), "tree")
    np.testing.assert_equal(back, tree)
    assert repr(back) == repr(tree)
