import pathlib
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stackelberg import InputError
from stackelberg.core.validate import Array
from stackelberg.sweeps.reading.parameters import REQUIRED, Parameter, Typed

NAMES = {"pathlib": pathlib, "numpy": np, "dtype": np.dtype, "float64": np.float64, "Array": Array}


def values(annotation, text, default=REQUIRED):
    parameter = Parameter("p", annotation or REQUIRED, default, NAMES)
    offered = Typed(text) if isinstance(text, str) else text
    return [parameter.convert(one) for one in parameter.axis(offered)]


@pytest.mark.parametrize(
    ("annotation", "given", "expected"),
    [
        ("int", "2, 1e4,10_000,007", [2, 10_000, 10_000, 7]),
        ("float", "1,.5,-1e-3,inf", [1.0, 0.5, -0.001, np.inf]),
        ("bool", "true,False,YES,0", [True, False, True, False]),
        ("str", "1.50,none,'a,b',it's,=1+1", ["1.50", "none", "a,b", "it's", "=1+1"]),
        ("float | None", "none,2", [None, 2.0]),
        ("Optional[int]", "None,2", [None, 2]),
        ("'int | str'", "2,b", [2, "b"]),
        ("pathlib.Path", "a.csv,2024", [Path("a.csv"), Path("2024")]),
        ("Literal['grid', 'ring', 3]", "Ring,3", ["ring", 3]),
        ("tuple[float, ...]", "[1,2]", [(1.0, 2.0)]),
        ("list[int]", "[1,2],(3,4)", [[1, 2], [3, 4]]),
        ("list[tuple[int, int]]", "[(3,3)]", [[(3, 3)]]),
        ("", "1,0.5,a,[1,2]", [1, 0.5, "a", [1, 2]]),
        ("int", range(2), [0, 1]),
        ("float", np.array([1, 2]), [1.0, 2.0]),
        ("float", (1, 2), [1.0, 2.0]),
        ("Sequence[float]", [1, 2], [(1.0, 2.0)]),
        ("Sequence[float] | None", [None, [1, 2]], [None, (1.0, 2.0)]),
        ("list[int]", [[1, 2], [3]], [[1, 2], [3]]),
        ("list[tuple[int, int]]", [(1, 2), (3, 4)], [[(1, 2), (3, 4)]]),
        ("", (1, 2), [(1, 2)]),
        (float | None, "none,2", [None, 2.0]),
        ("Annotated[int, 'rounds']", "1e3", [1000]),
        ("int | str", ["007", 7], ["007", 7]),
        ("int | float", "1e3,.5", [1000, 0.5]),
        ("str | None", "null,b'a'", ["null", "b'a'"]),
        ("list[float]", np.int64(3), [[3.0]]),
        ("bool | int", "true,2", [True, 2]),
        ("str", "true,nan,", ["true", "nan", ""]),
        ("str", Path("a.csv"), ["a.csv"]),
        ("Path | str", "a.csv,\udcff", [Path("a.csv"), Path("\udcff")]),
        ("list[Path]", "['a.csv']", [[Path("a.csv")]]),
        ("list[list[float]]", "[[1,2]]", [[[1.0, 2.0]]]),
        ("Iterable[float]", "3", [(3.0,)]),
        ("ArrayLike | None", "none,3,[1,2]", [None, np.array([3.0]), np.array([1.0, 2.0])]),
        ("float | Callable[[int], float]", [1, abs], [1.0, abs]),
        ("list[Callable]", [abs, max], [[abs, max]]),
        ("dict[str, int]", "{'a': 1}", [{"a": 1}]),
        ([float], "[1,2]", [[1, 2]]),
        ("the rounds to play", "3", [3]),
        ("OnlyForTypeCheckers", "1,a", [1, "a"]),
    ],
)
def test_values_take_the_annotated_type(annotation, given, expected):
    assert repr(values(annotation, given)) == repr(expected)


@pytest.mark.parametrize(
    "annotation", ["np.ndarray", "ArrayLike", "numpy.ndarray[tuple[Any, ...], dtype[float64]]"]
)
def test_an_array_is_one_value_and_a_list_of_them_an_axis(annotation):
    (one,) = values(annotation, np.array([1, 2]))
    assert one.dtype == np.float64 and one.tolist() == [1, 2]
    assert len(values(annotation, [np.zeros(2), np.ones(2), np.ones(2)])) == 3


def test_a_default_stands_in_for_an_annotation():
    assert repr(values("", "1", default=0.5)) == "[1.0]"
    assert values("", "1", default="a") == ["1"]
    assert values("", "0.5", default=0) == [0.5]
    assert values("", [1, 2], default=(0, 0)) == [(1, 2)]


@pytest.mark.parametrize(
    ("annotation", "given", "message"),
    [
        ("int", "2.5", "p must be a whole number, not '2.5'"),
        ("int", "true", "a whole number"),
        ("int", "2,", "not ''"),
        ("int", "none", "a whole number"),
        ("int", [None], "a whole number"),
        ("float", "nan", "NaN"),
        ("float", "[1,2]", "a number"),
        ("bool", "maybe", "true or false"),
        ("Literal['a', 'b']", "c", "'a' or 'b'"),
        ("tuple[float, ...]", "[1,2", "brackets"),
        ("tuple[float, ...]", "[1,NaN]", "NaN"),
        ("tuple[float, ...]", "[1,'a']", "numbers"),
        ("tuple[float, float]", "[1,2,3]", r"tuple\[float, float\]"),
        ("list[int]", "[1.5]", r"list\[int\]"),
        ("Array", "[1,'a']", "numbers"),
        ("Path", "", "a path"),
        ("Path", None, "a path"),
        ("str", True, "text"),
        ("Array", "true", "numbers"),
        ("int", np.True_, "a whole number"),
        ("float", [True], "a number"),
    ],
)
def test_a_wrong_value_is_named(annotation, given, message):
    with pytest.raises(InputError, match=message):
        values(annotation, given)


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.lists(st.lists(st.floats(allow_nan=False, allow_infinity=False)), min_size=1))
def test_typed_vectors_come_back_exactly(vectors):
    assert values("list[float]", ",".join(map(repr, vectors))) == vectors


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.sampled_from(["int", "float", "bool", "str", "", "Array"]), st.text())
def test_any_text_gives_values_or_an_input_error(annotation, text):
    try:
        assert values(annotation, text)
    except InputError as error:
        assert str(error)
