"""Keys and run folders are made of these bytes, so they must be the standard encoder's."""

import json
import math
import random
import struct
from datetime import date
from enum import IntEnum

import numpy as np
import pytest

from judge import jsontext

EDGES = [0.0, -0.0, 1e-4, 9.999999999999999e-5, 1e-7, 1e15, 1e16, 9999999999999998.0, 5e-324, 0.1]
INTEGERS = [0, -1, 2**53 + 1, 2**63, -(2**63) - 1, 2**64, 10**40, -(10**400)]
ALPHABETS = [
    'ab ,:"\\/{}[]',
    "".join(map(chr, range(0x7F))),
    "a\x7f",
    "aé\x80\u2028\ufeff\uffff\ue000日\U0001f600\U0010ffff",
    "a\ud83d\udc00",
]


def made_up(draw, depth=0):
    def text():
        alphabet = draw.choices(ALPHABETS, [8, 4, 1, 2, 1])[0]
        return "".join(draw.choices(alphabet, k=draw.choice([0, 1, 2, 9, 70])))

    def any_float():
        number = struct.unpack("d", draw.randbytes(8))[0]
        return number if math.isfinite(number) else 1.5

    def items():
        return [made_up(draw, depth + 1) for _ in range(draw.randrange(4))]

    kinds = [
        text,
        any_float,
        lambda: draw.uniform(-1, 1) * 10 ** draw.randint(-6, 18),
        lambda: round(draw.random(), draw.randint(0, 12)),
        lambda: draw.choice([*EDGES, *INTEGERS, True, False, None]),
    ]
    if depth < 3:
        kinds += [items, lambda: tuple(items()), *[lambda: {text(): v for v in items()}] * 2]
    return draw.choice(kinds)()


def assert_standard(value):
    line = (json.dumps(value, ensure_ascii=False) + "\n").encode(errors="backslashreplace")
    assert jsontext.line(value) == line
    assert repr(jsontext.parsed(line)) == repr(json.loads(line))
    canonical = json.dumps(value, sort_keys=True, separators=(",", ":")).encode()
    assert jsontext.canonical(value, has_floats=False) == canonical


def test_the_bytes_are_those_of_the_standard_library():
    draw = random.Random(0)
    for _ in range(10_000):
        assert_standard(made_up(draw))


@pytest.mark.parametrize(
    "value",
    [
        {"\uffff": 1, "\U0001f600": 2, "é": 3, "b": 4, "B": 5, "ab": 6, "a": 7, "": 8},
        {10: "a", 9: "b"},
        {1e-7: "a", 2.0: "b"},
        {None: "a"},
        [np.float64(1e-7), np.str_("a"), IntEnum("Level", "low").low],
    ],
)
def test_keys_and_subclasses_are_written_as_the_standard_library_does(value):
    assert_standard(value)


@pytest.mark.parametrize("write", [jsontext.line, jsontext.canonical])
@pytest.mark.parametrize("value", [math.nan, -math.inf, {1}, b"a", date(2026, 1, 1)])
def test_what_json_cannot_hold_is_refused(write, value):
    with pytest.raises((TypeError, ValueError)):
        write({"a": [value]})
