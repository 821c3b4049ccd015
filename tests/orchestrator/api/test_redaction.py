import json

import pytest

from orchestrator.redaction import masked_extra, masked_variable, unmasked_variable
from windvane.errors import InvalidError

ANA, BO = {"user": "ana", "token": "of ana"}, {"user": "bo", "token": "of bo"}


def hidden(account, **changes):
    return {**account, "token": "***", **changes}


@pytest.mark.parametrize(
    ("key", "value", "shown"),
    [
        ("region", "eu", "eu"),
        ("Slack-Token", "xoxb", "***"),
        ("api_key", "", ""),
        ("job", '{ "size":1 }', '{ "size":1 }'),
        ("job", '{"secrets": [1, {"a": "b"}, true]}', '{"secrets": ["***", {"a": "***"}, true]}'),
        ("job", json.dumps({"inner": json.dumps(ANA)}), json.dumps({"inner": json.dumps(hidden(ANA))})),
    ],
)
def test_what_is_shown_hides_secrets_and_stands_for_what_is_stored(key, value, shown):
    assert masked_variable(key, value) == shown
    assert unmasked_variable(key, shown, value) == value


def test_an_extra_that_is_not_json_is_hidden_whole():
    assert masked_extra("password=hunter2") == "***"


@pytest.mark.parametrize(
    ("stored", "edited", "result"),
    [
        (ANA, hidden(ANA, user="cy"), {**ANA, "user": "cy"}),
        (ANA, {**ANA, "token": "new"}, {**ANA, "token": "new"}),
        ([ANA, BO], [hidden(BO), hidden(ANA)], [BO, ANA]),
        ([ANA, BO], [hidden(BO)], [BO]),
        ([ANA, BO], [hidden(ANA), hidden(BO, user="cy")], [ANA, {**BO, "user": "cy"}]),
        ({}, {"divider": "***"}, {"divider": "***"}),
    ],
)
def test_an_edit_keeps_each_secret_with_its_owner(stored, edited, result):
    assert json.loads(unmasked_variable("job", json.dumps(edited), json.dumps(stored))) == result


@pytest.mark.parametrize(
    ("stored", "edited"),
    [
        (ANA, '{"renamed": "***"}'),
        (ANA, '{"token": "***",}'),
        ({}, '{"token": "***"}'),
        ({"tokens": ["a", "b"]}, '{"tokens": ["***"]}'),
    ],
)
def test_an_edit_that_would_lose_a_secret_is_refused(stored, edited):
    with pytest.raises(InvalidError, match=r"\*\*\*"):
        unmasked_variable("job", edited, json.dumps(stored))
