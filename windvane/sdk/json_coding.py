"""XComs' encoding, in the forms that custom XCom backends ask for."""

import json
from typing import Any

from windvane.sdk import serde


class XComEncoder(json.JSONEncoder):
    def iterencode(self, o: Any, _one_shot: bool = False) -> Any:
        return super().iterencode(serde.serialize(o), _one_shot)  # `default` would never see a tuple


class XComDecoder(json.JSONDecoder):
    def decode(self, s: str, *args: Any) -> Any:
        return serde.loads(s)


def deserialize(o: Any) -> Any:
    return serde.loads(json.dumps(o))
