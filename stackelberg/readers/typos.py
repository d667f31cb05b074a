"""Ids that are nearly the same, as when one of them was mistyped.

Only words are compared. Numbers and short marks are how people tell ids apart, as in goal1 and
goal2 or room A and room B.
"""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

_WORD = re.compile(r"(?<![^\W\d_])[^\W\d_\u2e80-\ud7ff]{3,40}(?![^\W\d_])")
"""In Chinese, Japanese and Korean, another character makes another word."""
_CAMEL = re.compile(r"(?<=[a-z])(?=[A-Z])")
_MARKUP = re.compile(r"</?[a-z]+>|&nbsp;|\*\*|[`\"“”]|^'", re.MULTILINE)
_ACCENT = re.compile(r"(?<=[a-z])[\u0300-\u036f]+")
_SPACING = re.compile(r"(?<=[^\W\d_])(?:[ _]++(?=\w)|[-.](?=[^\W\d_]))")
_LETTER_FOR_DIGIT = re.compile(r"(?<=\d)[ol]\b")
_LONGEST_ID = 200
_SHORT, _LONG = 4, 6
"""Below the first length, one letter often makes another word (win, won). Below the second, the
first letter still does (hold, sold)."""
_CONTROLS = 1000
"""How many trusted words are tried, to see how often words are near each other by chance."""
_MOST_SUSPECTS = 20_000
"""More new words than this were not typed by hand, and would take much memory to compare."""
_MOST_ALIKE = 8
"""More words that differ at one place are a series. Leaving them out keeps the search linear."""


class Near(NamedTuple):
    """Two ids, by their indices."""

    typed: int
    meant: int
    likely: bool
    """False if one letter stands for another, which often makes a real word."""


def near_ids(ids: Sequence[str], suspects: Collection[int]) -> Iterator[Near]:
    """Each of the ``suspects`` with the ids that it could be a slip for.

    A slip is other spacing, accents or markup, or one letter dropped, added, changed or swapped.
    """
    if not suspects:
        return
    # One pass over all the ids is much quicker than one for each.
    text = "\n".join(one[:_LONGEST_ID].replace("\n", " ") for one in ids)
    text = unicodedata.normalize("NFKD", _CAMEL.sub(" ", text).casefold())
    text = _ACCENT.sub("", _MARKUP.sub("", text))
    spelt, index = text.split("\n"), dict[str, int]()
    for i, key in enumerate(_SPACING.sub("", text).split("\n")):
        if len(ids[i]) <= _LONGEST_ID and (first := index.setdefault(key, i)) != i:
            yield from (Near(a, b, True) for a, b in [(i, first), (first, i)] if a in suspects)
    trusted = "\n".join(one for i, one in enumerate(spelt) if i not in suspects)
    near = _near_words(_words("\n".join(spelt[i] for i in suspects)), _words(trusted))
    for i in sorted(suspects):
        one = spelt[i]
        guesses = [
            (one[: word.start()] + other + one[word.end() :], likely)
            for word in (_WORD.finditer(one) if near else ())
            for other, likely in near.get(word[0], {}).items()
        ]
        if _LETTER_FOR_DIGIT.search(one):
            guesses.append((_LETTER_FOR_DIGIT.sub(lambda o: "01"[o[0] == "l"], one), False))
        for guess, likely in guesses:
            if (meant := index.get(_SPACING.sub("", guess), i)) != i:
                yield Near(i, meant, likely)


def _words(text: str) -> dict[str, None]:
    """Distinct words in order. A string of two letters, such as HHTH, is a code and no word."""
    return {word: None for word in dict.fromkeys(_WORD.findall(text)) if len(set(word)) > 2}


def _near_words(suspects: Collection[str], trusted: Collection[str]) -> dict[str, dict[str, bool]]:
    """The words that are one slip from each suspect, unless the words are codes.

    Words one slip apart agree once a letter is dropped from one or both (symmetric deletion).
    """
    if not 0 < len(suspects) <= _MOST_SUSPECTS:
        return {}
    tried = dict.fromkeys([*suspects, *islice(trusted, _CONTROLS)])
    shortened = defaultdict(list)
    for word in tried:
        for key in _keys(word):
            shortened[key].append(word)
    near: dict[str, dict[str, bool]] = defaultdict(dict)
    for other in dict.fromkeys([*trusted, *suspects]):
        for key in shortened.keys() & _keys(other):
            for word in shortened[key][:_MOST_ALIKE]:
                if (likely := _slip(word, other)) is not None:
                    near[word][other] = likely
    # A slip lies near a trusted word. Codes, such as NESW and NESS, lie near their own kind too.
    alike = sum(
        any((word in trusted) == (other in trusted) for other in others)
        for word, others in near.items()
    )
    by_chance = alike / len(tried) * sum(word not in trusted for word in suspects)
    return {} if alike > _SHORT and by_chance > 0.5 else near


def _keys(word: str) -> Iterable[str]:
    if len(word) < _SHORT:
        return {word, "".join(sorted(word))}
    return {word, *[word[:i] + word[i + 1 :] for i in range(len(word))]}


def _slip(one: str, other: str) -> bool | None:
    """Whether the slip from one word to the other is a likely one, or None if there is none."""
    short, long = sorted((one, other), key=len)
    at = next((i for i, letter in enumerate(short) if letter != long[i]), len(short))
    if at == len(long):
        return None
    if short == long[:at] + long[at : at + 2][::-1] + long[at + 2 :]:
        return True
    if len(long) < (_SHORT if at else _LONG):
        return None
    if len(short) == len(long):
        return False if short[at + 1 :] == long[at + 1 :] else None
    # A state named close may well lead to one named closed.
    past_tense = long == short + "d" and short.endswith("e")
    return True if short[at:] == long[at + 1 :] and not past_tense else None
