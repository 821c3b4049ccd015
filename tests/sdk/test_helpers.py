import pytest

from airflow.exceptions import AirflowException
from airflow.utils import helpers


@pytest.mark.parametrize(
    ("name", "arguments", "expected"),
    [
        ("prune_dict", [{"a": {"b": None}, "c": [None, 0]}], {"a": {}, "c": [0]}),
        ("prune_dict", [{"a": {"b": 0}, "c": [0, 1]}, "truthy"], {"c": [1]}),
        (
            "merge_dicts",
            [{"a": {"b": 1}, "c": 1}, {"a": {"d": 2}, "c": {}}],
            {"a": {"b": 1, "d": 2}, "c": {}},
        ),
        ("reduce_in_chunks", [lambda seen, chunk: [*seen, chunk], [1, 2, 3], [], 2], [[1, 2], [3]]),
        ("convert_camel_to_snake", ["myABCd"], "my_abcd"),
        ("as_tuple", ["text"], ("text",)),
        ("exactly_one", [0, "x", None], True),
        ("at_most_one", [1, "x"], False),
    ],
)
def test_helpers_answer_as_airflow_does(name, arguments, expected):
    assert getattr(helpers, name)(*arguments) == expected


@pytest.mark.parametrize("key", ["", "a b", "a\n", "a" * 251])
def test_a_bad_key_is_refused(key):
    with pytest.raises(AirflowException, match="cannot be an id"):
        helpers.validate_key(key)
