"""Models as spreadsheets save them and as people type them."""

import datetime
import itertools
import random
import string
import tracemalloc

import pytest
from spreadsheets import workbook

from stackelberg import MDP, InputError
from stackelberg.cli import main

HEADER = "state,action,next_state,probability,reward\n"
MODEL = (
    HEADER + "home,walk,park,0.75,1.125\nhome,walk,home,0.25,0\n"
    "home,bus,work,1,-2\npark,walk,work,1,1250\n"
)
REWARD = [[0.84375, -2], [1250, 0], [0, 0]]


@pytest.fixture
def read(tmp_path):
    def saved_and_read(text, **options):
        (tmp_path / "model").write_bytes(text if isinstance(text, bytes) else text.encode())
        return MDP.from_csv(tmp_path / "model", **options)

    return saved_and_read


def cell(place, value):
    return lambda sheet: sheet.__setitem__(place, value)


def chain(*states, action="go"):
    return HEADER + "".join(f'"{a}",{action},"{b}",1,1\n' for a, b in itertools.pairwise(states))


def rewards(*cells, separator=";", probability="1"):
    rows = [(f"s{i}", "go", "s0", probability, f'"{one}"') for i, one in enumerate(cells)]
    return HEADER.replace(",", separator) + "\n".join(map(separator.join, rows))


@pytest.mark.parametrize("encoding", ["cp1252", "utf-8", "utf-8-sig", "utf-16", "utf-16-be"])
@pytest.mark.parametrize("name", ["café", "ÉTÉ", "€5", "Ærø", "l’été", "Straße", "ü", "20°", "x"])
def test_a_short_file_with_few_accents_is_decoded(read, name, encoding):
    for separator in ",;\t":
        text = f"{HEADER}a,go,{name},1,1\n".replace(",", separator).replace("\n", "\r\n")
        assert read(text.encode(encoding))[0].state_names == ("a", name)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-8"])
def test_one_accent_far_down_is_decoded(read, encoding):
    text = "Notes\n" + ("x" * 9_999 + "\n") * 30 + chain("a", "café")
    assert read(text.encode(encoding))[0].state_names == ("a", "café")


def hide(sheet):
    sheet.sheet_state = "hidden"


def merge(sheet):
    sheet.merge_cells("A2:A4")
    sheet.merge_cells("B2:B3")


@pytest.mark.parametrize(
    "saved",
    [
        workbook(MODEL),
        workbook(MODEL.replace("1.125", "1.1250"), convert=str),
        workbook(MODEL, convert=str),
        workbook(MODEL, edit=cell("D2", "0,75")),
        workbook(MODEL, edit=cell("E5", "1,250.00")),
        workbook("My model\n\n" + "\n\n".join("," + line for line in MODEL.split())),
        workbook("Read me\n1,2,3", "", MODEL),
        workbook(MODEL, MODEL.replace("1250", "7"), edit=hide),
        workbook(MODEL, edit=merge),
        workbook(MODEL, edit=cell("H9", "to do")),
        workbook(MODEL, edit=cell("XFD1048576", "stray")),
        workbook(MODEL, xml=[(b'ref="A1:E5"', b'ref="A1"')]),
        workbook(MODEL, xml=[(b"<v>0.25</v>", b"<f>1-D2</f><v>0.25</v>")]),
        '"My model,\nsecond try";;;;\n' + MODEL.replace(",", ";"),
        "sep=:\n" + MODEL.replace(",", ":"),
        MODEL.replace("next_state", '"Next\nstate"'),
        MODEL.replace("reward", "reward,Notes").replace("-2", '-2,"slow,\nbut dry"'),
        MODEL.replace("reward", "reward,author,weight").replace("-2", "-2,me,2.5") + ",,,,,x",
        MODEL.replace("reward", "reward,note: checked").replace("-2", "-2,yes"),
    ],
    ids=itertools.count(),
)
def test_a_model_is_the_same_however_it_was_saved(read, saved):
    mdp, reward = read(saved)
    assert (mdp.state_names, mdp.action_names) == (("home", "park", "work"), ("walk", "bus"))
    assert mdp.transitions.toarray()[:3].tolist() == [[0.25, 0.75, 0], [0, 0, 1], [0, 0, 1]]
    assert reward.tolist() == REWARD


def test_a_workbook_keeps_numbered_ids_and_flags(read):
    text = HEADER[:-1] + ",terminated\n2,0,1,1,1\n1,0,0.3,1,1\n0.3,0,2,1,1"
    mdp, _ = read(
        workbook(
            text,
            edit=cell("F4", True),
            xml=[(b'"C3" t="n"><v>0.3', b'"C3"><v>0.30000000000000004')],
        )
    )
    assert mdp.state_names == ("2", "1", "0.3")
    assert mdp.ending.tolist() == [[0], [0], [1]]


@pytest.mark.parametrize(
    ("saved", "message"),
    [
        (workbook(MODEL, MODEL), "'tab 1' and .*'tab 2' both hold such a table; hide"),
        (
            workbook("a,b", MODEL.replace("reward", "gain")),
            "'tab 2' has no column for reward.*gain",
        ),
        (workbook(MODEL, edit=cell("E3", "#DIV/0!")), "'tab 1', row 3: reward '#DIV/0!'"),
        (workbook(MODEL, edit=cell("C3", "#REF!")), "row 3: next_state '#REF!' marks an error"),
        (workbook(MODEL, edit=cell("D3", "=1-D2")), "row 3: probability '=1-D2' .* no saved"),
        (workbook(MODEL, edit=cell("C3", "=A3")), "row 3: next_state '=A3' .* no saved"),
        (workbook(MODEL, xml=[(b"<v>-2</v>", b"<f>-2*1</f><v>0</v>")]), "row 4: .* no saved"),
        (workbook(MODEL, edit=cell("C4", datetime.date(2030, 1, 2))), "row 4: .*01-02' is a date"),
        (workbook(MODEL, edit=cell("D3", datetime.date(2030, 1, 4))), "row 3: .* is a date"),
        (workbook(MODEL, edit=cell("C4", 1234567890123456789)), "row 4: .* lost digits"),
        (workbook(MODEL, edit=cell("E5", "1.250")), "row 5: reward '1.250' is ambiguous"),
        (workbook(MODEL)[:-200], "cannot be read as an .xlsx workbook"),
        (b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1" + bytes(range(256)) * 2, "save it as"),
        (chain("1-0", "02-Jan", "end"), "row 3: state '02-Jan' is a date.*as text"),
        (chain("a", "01. Mär"), "row 2: next_state '01. Mär' is a date"),
        (chain("a", "1.23457E+15"), "row 2: .* lost digits"),
        (chain("a", "NaN"), "row 2: next_state 'NaN' marks"),
        (chain("1", "#¡VALOR!"), "row 2: .* marks an error"),
        (chain("1", "NA"), "row 2: .*may mark a missing value.*terminated"),
        (chain("café", "b").encode() + "b,go,café,1,1".encode("cp1252"), "row 3: .*nearly"),
        (MODEL.replace("reward", "reward,notes").replace("-2", '-2,"dry'), "row 4: a quote"),
        (MODEL.replace("reward", "reward,notes").replace("1250", "1,250.5"), "row 5: '1,250.5'"),
        (MODEL.replace("reward", "reward,").replace("-2", "-2,5"), "row 4: '-2,5' may be one"),
        (MODEL.replace("reward", "reward,last").replace("-2", "-2,TRUE"), "'last' .*'terminated'"),
        (MODEL.replace("reward", "reward,stop?").replace("-2", "-2,x"), "not understood"),
    ],
    ids=itertools.count(),
)
def test_what_cannot_be_trusted_is_refused_with_its_place(read, saved, message):
    with pytest.raises(InputError, match=message):
        read(saved)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (rewards("1,250.75", "980", separator=","), [1250.75, 980]),
        (rewards("1.250,75", "980"), [1250.75, 980]),
        (rewards("1.250,75", "1,250.75"), [1250.75, 1250.75]),
        (rewards("1.250,75", "2.500", "1,125"), [1250.75, 2500, 1.125]),
        (rewards("1,250,000", "2,500", "1.125", separator=","), [1250000, 2500, 1.125]),
        (rewards("1 250,75", "1\u202f250", "-0,5"), [1250.75, 1250, -0.5]),
        (rewards("1'250.75", "(2.5)", "12.5%", "1/8"), [1250.75, -2.5, 0.125, 0.125]),
        (rewards("$1,250.75", "-$2.50", "($3.00)", separator=","), [1250.75, -2.5, -3]),
        (rewards("1.250,75 €", "-2,50 €"), [1250.75, -2.5]),
        (rewards("1.250", "980", separator=","), [1.25, 980]),
        (rewards("1.250", "0.5"), [1.25, 0.5]),
        (rewards("1.125", "980", probability="1.0"), [1.125, 980]),
        (rewards("1,250", "980", probability="1,0"), [1.25, 980]),
        (rewards("1.2500", "980"), [1.25, 980]),
    ],
    ids=itertools.count(),
)
def test_numbers_in_any_notation(read, text, expected):
    assert read(text)[1].ravel().tolist() == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (rewards("1.250", "980"), "row 2: reward '1.250' is ambiguous; write 1250, or 1.2500"),
        (rewards("1.250", "980", probability="1.0"), "ambiguous"),
        (rewards("980", "-12.345", separator="\t"), "row 3: .* ambiguous"),
        (rewards("1.250", "0,5"), "ambiguous"),
        (rewards("1,250", "980"), "ambiguous"),
        (rewards("1.090.458", "0.5"), "more than one decimal mark"),
        (rewards("1,25.5"), "not a plain number"),
        (rewards("(5"), "not a plain number"),
        (rewards("1/0"), "not finite"),
        (rewards("$5", "€5"), "one currency"),
        (rewards("04-Jan"), "is a date"),
    ],
    ids=itertools.count(),
)
def test_a_doubtful_number_is_refused(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


@pytest.mark.parametrize(
    ("meant", "typed"),
    [
        *[("home", one) for one in ("hme", "hoem", "homee", "hone", "hom", "ohme", "**home**")],
        ("gym", "gmy"),
        ("station", "tation"),
        ("ring road", "ring_road"),
        ("ring road", "ring raod"),
        ("café", "cafe"),
        ("cell_3_4", "cel_3_4"),
        ("s1", "s 1"),
        ("s10", "s1O"),
        ("MainStreet", "MainStret"),
    ],
)
def test_a_mistyped_successor_is_refused_unless_it_is_marked_as_an_end(read, meant, typed):
    text = chain(meant, "room_a", "room_b", "room_c", typed)
    with pytest.raises(InputError, match=f"row 5: .*nearly the same as '{meant}'.*terminated"):
        read(text)
    marked = text.replace("reward", "reward,terminated").removesuffix("\n") + ",1"
    assert read(marked)[0].terminal.tolist() == [False] * 4 + [True]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (MODEL.replace("home,bus", "hoem,bus"), "row 4: state 'hoem' .* 'home'.*initial"),
        (MODEL + "park,bus,wrok,1,0", "row 6: next_state 'wrok' .* 'work'"),
        (MODEL + "work,wlak,home,1,0", "row 6: action 'wlak' .* 'walk'"),
        (MODEL + "park,bus,hme,1,0\npark,run,hme,1,0", "row 6: next_state 'hme'"),
        (chain("station", "office", "market") + "a,b,staton,1,1\na,c,ofice,1,1", "'staton'"),
    ],
    ids=itertools.count(),
)
def test_other_slips_are_refused(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


def test_a_start_may_be_nearly_the_same_as_another_state(read):
    text = chain("smart", "end") + "start,begin,smart,1,0"
    assert read(text, initial="start")[0].initial.tolist() == [0, 1, 0]


@pytest.mark.parametrize(
    "states",
    [
        "s1 s2 s10",
        "s10 s11 s1",
        "cell_3_4 cell_3_5 cell_4_3",
        "cell_1_11 cell_11_1",
        "goal1 goal2",
        "goal goal2",
        "north south",
        "trial1 trial2",
        "room_a room_b",
        "exitA exitB",
        "win won",
        "hold sold",
        "close closed",
        "s s'",
        "A+ A-",
        "1 -1",
        "x1 x-1",
        "1.5 15",
        "#1 #2",
        "NA EU none",
        "home hole park part end",
        "HHT HHTH",
        "2030-01-01 2030-01-02",
        "北京市东区 北京市西区",
    ],
)
def test_names_that_are_merely_alike_are_kept(read, states):
    mdp, _ = read(chain(*states.split()))
    assert sorted(mdp.state_names) == sorted(states.split())
    assert mdp.terminal.sum() == 1


def test_codes_are_not_taken_for_slips(read):
    paths = ["".join(one) for n in range(1, 5) for one in itertools.product("NESW", repeat=n)]
    rows = "".join(f"{path},{move},{path}{move},1,0\n" for path in paths for move in "NESW")
    assert read(HEADER + rows)[0].terminal.sum() == 4**5


def test_a_slip_is_found_among_many_names(read):
    rng = random.Random(0)
    names = ["".join(rng.choices(string.ascii_lowercase, k=9)) for _ in range(20_000)]
    with pytest.raises(InputError, match=f"row 20001: .*nearly the same as '{names[15_000]}'"):
        read(chain(*names, names[15_000][:-1]))


def far_column(sheet):
    for row in range(6, 1_000):
        sheet.cell(row, 16_384, "x")


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (
            lambda: HEADER + "".join(f"s{i % 5_000},a{i},s0,1,1\n" for i in range(20_000)),
            "5,000 states and 20,000 actions .* share their actions",
        ),
        (
            lambda: workbook(
                MODEL, xml=[(b"</sheetData>", b"<row/>" * 2_000_000 + b"</sheetData>")]
            ),
            "unpacks to more than",
        ),
        (lambda: workbook(MODEL, edit=far_column), "unpacks to more than"),
        (lambda: "," * 20_000 + HEADER + "x\n" * 20_000, "no rows"),
    ],
)
def test_a_small_file_takes_little_memory(read, make, message):
    saved = make()
    tracemalloc.start()
    try:
        with pytest.raises(InputError, match=message):
            read(saved)
        assert tracemalloc.get_traced_memory()[1] < 100e6
    finally:
        tracemalloc.stop()


def test_the_command_line_takes_a_workbook(tmp_path, capsys):
    (tmp_path / "shop.xlsx").write_bytes(
        workbook(HEADER + "door,leave,out,1,1\ndoor,in,café,1,0.5")
    )
    arguments = [f"model={tmp_path / 'shop.xlsx'}", "start=door", "goal=café", "rounds=1"]
    options = ["--workers", "0", "--no-plots", "--out", str(tmp_path / "out")]
    assert main(["own_model", *arguments, *options]) == 0
    assert any({"door", "in"} <= set(line.split()) for line in capsys.readouterr().out.split("\n"))
