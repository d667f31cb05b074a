import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from spreadsheets import workbook

from stackelberg import InputError
from stackelberg.readers import tntp
from stackelberg.readers.tntp import read_links, read_places, read_trips

HEADER = "~\tinit_node\tterm_node\tcapacity\tlength\tfree_flow_time\tb\t;\n"
NETWORK = (
    "<NUMBER OF ZONES> 2\t\t\n<FIRST THRU NODE> 3\t\t\n<NUMBER OF LINKS> 3\n"
    "<ORIGINAL HEADER>~ \tInit node \tTerm node \t;\n<END OF METADATA>\n\n\n"
    f"{HEADER}\t1\t3\t900\t7\t2.5\t0.15\t;\n\t3\t2\t900\t8\t0\t0.15\t;\n\t2\t1\t900\t9\t4\t0.15;\n"
)
TRIPS = (
    "<NUMBER OF ZONES> 2\n<TOTAL OD FLOW> 137.5\n<END OF METADATA>\n\n"
    "Origin \t1 \n    1 :      0.0;     2 :    100.5; \n\nOrigin 2\n1:37;\n"
)


@pytest.fixture
def saved(tmp_path):
    def save(text):
        (tmp_path / "file.tntp").write_bytes(text if isinstance(text, bytes) else text.encode())
        return tmp_path / "file.tntp"

    return save


@pytest.mark.parametrize(
    "text",
    [
        NETWORK,
        "\ufeff" + NETWORK.replace("\n", "\r\n"),
        NETWORK.lower(),
        NETWORK.replace(";", ""),
        NETWORK.replace("\t", "   "),
        NETWORK.replace("\t", ","),
        NETWORK.replace("\t", ";"),
        NETWORK.replace(HEADER, ""),
        NETWORK.replace(HEADER, HEADER[1:]),
        NETWORK.replace("0.15\t;\n", "0.15\t; ~ checked\n\t\t\n"),
        NETWORK.replace("2.5", "2.50E+00").replace("\t1\t3", "\t1.0\t3.0"),
        "My town\n2030 plan, second draft\n" + NETWORK,
        NETWORK.replace("LINKS> 3", "LINKS> 4") + "3 1 0 1 inf 0.15 ;",
        "<FIRST THRU NODE> 3\n~ Free Flow Time (min)\tTerm node\tInit node\n2.5 3 1\n0 2 3\n4 1 2",
        "<FIRST THRU NODE> 3\nterm node init node fft\n- - min\n3 1 2.5\n2 3 0\n1 2 4",
        NETWORK.replace("\t", ",").replace("900", '"25,900.2"'),
        NETWORK.replace("\t", ";").replace(".", ","),
        NETWORK.replace("free_flow_time", "minutes"),
        ("Réseau\n" + NETWORK).encode("cp1252"),
        NETWORK.encode("utf-16"),
        workbook("About this network", NETWORK, separator="\t"),
    ],
    ids=itertools.count(),
)
def test_a_network_is_read_however_it_was_saved(saved, text):
    np.testing.assert_equal(read_links(saved(text))[:4], ([1, 3, 2], [3, 2, 1], [2.5, 0, 4], 3))


@pytest.mark.parametrize(
    "text",
    [
        "1 2 900.5 7 2.5 0.15 4 60 30 1 ;\n2 1 inf 8 1 0 0 60 0 1 ;",
        "1;2;900,5;7;2,5;0,15;4;60;30;1\n2;1;inf;8;1;0;0;60;0;1",
        "toll,power,B,fft,length,capacity_veh_h,from,to\n30,4,.15,2.5,7,900.5,1,2\n0,0,0,1,8,inf,2,1",
    ],
)
def test_congestion_lengths_and_tolls_are_read(saved, text):
    read = read_links(saved("<DISTANCE FACTOR> 0.04\n<TOLL FACTOR> 0.02\n" + text))
    np.testing.assert_equal(
        read[4:], ([900.5, np.inf], [0.15, 0], [4, 0], [7, 8], [30, 0], 0.04, 0.02)
    )


@pytest.mark.parametrize(
    "text",
    [
        TRIPS,
        TRIPS.upper().replace("\n", "\r\n"),
        TRIPS.replace(";", ""),
        TRIPS.replace(":", ","),
        TRIPS.replace(";", ";\n"),
        TRIPS.replace("2\n1:", "2 1:"),
        TRIPS.replace("Origin 2", "~ a comment\nOrigin 3\n\nOrigin 2"),
        TRIPS.replace("137.5", "138"),
        "Morning peak\n" + TRIPS,
        TRIPS.replace("100.5; ", "100.5,,,"),
        TRIPS.encode("utf-16"),
        workbook(TRIPS, separator="\t"),
    ],
    ids=itertools.count(),
)
def test_trips_are_read_however_they_were_saved(saved, text):
    np.testing.assert_equal(read_trips(saved(text)), ([1, 1, 2], [1, 2, 1], [0, 100.5, 37]))


@settings(derandomize=True, deadline=None, max_examples=30)
@given(
    st.lists(st.tuples(*[st.integers(0, 2**40)] * 2, st.floats(0, 1e9)), min_size=1, max_size=8),
    st.sampled_from(["\t", " ", " \t ", ",", ", "]),
)
def test_any_links_come_back_as_written(tmp_path_factory, links, gap):
    path = tmp_path_factory.mktemp("net") / "net.tntp"
    path.write_text("".join(f"{a}{gap}{b}{gap}1{gap}1{gap}{time!r};\n" for a, b, time in links))
    assert list(zip(*read_links(path)[:3], strict=True)) == links


def test_places_are_read(saved):
    text = "Node\tX\tY\t;\n1\t-96.7\t43.6\t;\n2\t-96.5\t43\t;\n"
    assert read_places(saved(text)) == {1: (-96.7, 43.6), 2: (-96.5, 43)}
    assert read_places(saved("Y,X,Node\n5,6,7")) == {7: (6, 5)}


@pytest.mark.parametrize("number", ["1,250.75", "1.250,75"])
def test_thousands_are_read_where_decimals_follow(saved, number):
    assert read_links(saved(NETWORK.replace("2.5", number))).time[0] == 1250.75
    assert read_trips(saved(TRIPS.replace("100.5", number))).flow[1] == 1250.75


@pytest.mark.parametrize(
    ("read", "text", "message"),
    [
        (read_links, "", "no links"),
        (read_links, TRIPS, "is it a TNTP network file"),
        (read_links, NETWORK.replace("2.5", "2,5"), "line 9: the free flow time .* '2,5'"),
        (read_links, NETWORK.replace("2.5", "nan"), "line 9"),
        (read_links, NETWORK.replace("2.5", "-1"), "negative"),
        (read_links, NETWORK.replace("\t8\t", "\t\t"), "line 10: the length of link 3-2 is empty"),
        *[
            (read_links, text.replace("\t", gap), "line 9: the free flow time of link 1-3 is empty")
            for text in (
                NETWORK.replace("2.5", ""),
                NETWORK.replace("2.5", "").replace(HEADER, "\n"),
            )
            for gap in "\t,;"
        ],
        (read_links, "1\t2\t900\t7\t\t0.15\t4\t;", "free flow time of link 1-2 is empty"),
        (read_links, "1 2 9 7 2 0;\n2 1 9 7 0;\n1 3 9 7 2 0;", "line 2: link 2-1 has 5 fields"),
        (read_links, NETWORK.replace("7\t2.5", "0\tinf"), "line 9: .*time of link 1-3 .*of zone 1"),
        (read_links, NETWORK.replace("8\t0", "0\tINF"), "line 10: .*link 3-2 .*into zone 2"),
        (read_links, "#REF! 2 9 7 2 0;\n2 1 9 7 2 0;", "line 1: a node .*#REF!"),
        (read_links, "from,to,minutes,capacity,length\n1,2,3,4,5", "headed 'free flow time'"),
        (read_links, "1;2;900;7;1.250;\n2;1;900;7;980;", "line 1: .*'1.250' is ambiguous"),
        (read_links, NETWORK.replace("2.5", "1.090.458"), "line 9: .*'1.090.458'"),
        (read_links, workbook("1,2,9,7,2", "1,2,9,7,3"), "both hold rows"),
        (read_places, "1 2 3\n1 2 4", "line 2: node 1 is given two places"),
        (read_links, NETWORK.replace("\t1\t3", "\t1.5\t3"), "whole number"),
        (read_links, NETWORK.replace("LINKS> 3", "LINKS> 4"), "holds 3 links"),
        (read_links, NETWORK.replace("NODE> 3", "NODE> x"), "line 2"),
        (read_links, NETWORK.replace("900", ""), "line 9: the capacity of link 1-3 is empty"),
        (read_links, NETWORK.replace("900", "n/a"), "line 9: the capacity of link 1-3 must be"),
        (read_links, "1 2 5;", "free flow time"),
        (read_links, "1\0002\0", "UTF-8"),
        (read_trips, NETWORK, "is it a TNTP trips file"),
        (read_trips, TRIPS.replace("100.5", "100,5"), "line 6: .* decimal point"),
        (read_trips, TRIPS.replace("100.5", "1,100"), "line 6"),
        (read_trips, TRIPS.replace("1:37;", ""), "holds 100.5 trips"),
        (read_trips, TRIPS + "1 : 5;", "from 2 to 1 are given twice"),
        (read_trips, TRIPS.replace(":37", ":-37"), "negative"),
        (read_places, "node x y\n1 2", "X and Y"),
    ],
    ids=itertools.count(),
)
def test_a_bad_file_is_refused_with_the_place(saved, read, text, message):
    with pytest.raises(InputError, match=message):
        read(saved(text))


def test_missing_and_oversized_files_are_refused(saved, tmp_path, monkeypatch):
    with pytest.raises(InputError, match="cannot read"):
        read_links(tmp_path / "absent.tntp")
    monkeypatch.setattr(tntp, "MAX_BYTES", 10)
    with pytest.raises(InputError, match="larger than"):
        read_links(saved(NETWORK))
