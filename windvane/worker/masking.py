"""Hiding secrets in what a child writes, before it leaves the machine."""

import json
import re
from typing import Any
from urllib.parse import quote, quote_plus

from windvane.spec import JsonText

HIDDEN = "***"
TELLING_LINE_LENGTH = 16  # a shorter line of a secret, such as a lone brace, gives nothing away


class Masker:
    def __init__(self) -> None:
        self._secrets: set[str] = set()
        self._pattern: re.Pattern[str] | None = None
        self._held = ""

    @property
    def is_idle(self) -> bool:
        return not self._secrets

    def add(self, secret: str) -> None:
        if secret.strip() and secret not in self._secrets:
            self._secrets |= _spellings(secret)
            self._pattern = None

    def text(self, text: str) -> str:
        return self._compiled().sub(HIDDEN, text) if self._secrets else text

    def json(self, document: JsonText) -> JsonText:
        return json.dumps(self.value(json.loads(document))) if self._secrets else document

    def stream(self, piece: str, *, final: bool = False) -> str:
        """Mask the next piece of a stream, holding back an ending that may be the start of a secret."""
        text, self._held = self._held + piece, ""
        if final or not self._secrets:
            return self.text(text)
        cut = self._first_unfinished(text, 0)
        for match in self._compiled().finditer(text):
            if match.start() >= cut:
                break
            if match.end() > cut:
                cut = self._first_unfinished(text, match.end())
        self._held = text[cut:]
        return self.text(text[:cut])

    def _compiled(self) -> re.Pattern[str]:
        if self._pattern is None:
            longest_first = sorted(self._secrets, key=len, reverse=True)
            self._pattern = re.compile("|".join(map(re.escape, longest_first)))
        return self._pattern

    def _first_unfinished(self, text: str, start: int) -> int:
        """Where the earliest secret begins that the text breaks off in, or else the text's length."""
        first = len(text)
        for secret in self._secrets:
            at = max(start, len(text) - len(secret) + 1)
            while (at := text.find(secret[0], at, first)) >= 0:
                if secret.startswith(text[at:]):
                    first = at
                at += 1
        return first

    def value(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {self.text(key): self.value(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [self.value(item) for item in value]
        if isinstance(value, str):
            return self.text(value)
        return HIDDEN if str(value) in self._secrets else value


def _spellings(secret: str) -> set[str]:
    """As it is, as repr, JSON and URLs escape it, and line by line, as a logger would pass it on."""
    lines = (line.strip() for line in secret.splitlines())
    return {
        secret,
        secret.strip(),
        repr(secret)[1:-1],
        json.dumps(secret)[1:-1],
        quote(secret, safe=""),
        quote_plus(secret),
        *(line for line in lines if len(line) >= TELLING_LINE_LENGTH),
    }
