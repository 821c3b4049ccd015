import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from windvane.worker.masking import Masker


def masker_of(*secrets):
    masker = Masker()
    for secret in secrets:
        masker.add(secret)
    return masker


@settings(derandomize=True, database=None, deadline=None, max_examples=300)
@given(st.lists(st.text("ab\n", min_size=1, max_size=5), max_size=3), st.lists(st.text("ab\n", max_size=6)))
def test_where_a_stream_is_cut_makes_no_difference(secrets, pieces):
    masker = masker_of(*secrets)
    streamed = "".join(map(masker.stream, pieces)) + masker.stream("", final=True)
    assert streamed == masker.text("".join(pieces))


@pytest.mark.parametrize(
    "spelling", ['p@ss "é"', "p%40ss%20%22%C3%A9%22", "p%40ss+%22%C3%A9%22", r"p@ss \"\u00e9\""]
)
def test_escaped_forms_are_masked(spelling):
    assert masker_of('p@ss "é"').text(f"<{spelling}>") == "<***>"


def test_a_secret_that_begins_with_another_is_masked_whole():
    assert masker_of("hunter", "hunter2000").text("hunter2000 hunter") == "*** ***"


def test_only_what_may_begin_a_secret_is_held_back():
    assert masker_of("hunter2").stream("a hut, a hun") == "a hut, a "


def test_json_stays_json():
    masked = masker_of('a"bcd', "123456").json(json.dumps({'a"bcd': [123456, 7, 'xa"bcd', None]}))
    assert json.loads(masked) == {"***": ["***", 7, "x***", None]}
