"""For a parent that answers its child's calls itself."""

from typing import Any

import msgspec

from windvane.calls import Call, call_named
from windvane.errors import InvalidError
from windvane.worker.children.messages import Ask, Question


def call_in(question: Question) -> Call[Any]:
    if not isinstance(question, Ask) or not (kind := call_named(question.name)):
        raise InvalidError("Only a running task can do this. Move it into a task.")
    try:
        call: Call[Any] = msgspec.json.decode(question.call, type=kind)
    except msgspec.ValidationError as error:
        raise InvalidError(f"Windvane was handed a value of the wrong type: {error}.") from None
    return call
