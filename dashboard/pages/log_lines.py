"""A log's lines as HTML: levels, `::group::` markers and ANSI colours."""

import re
from collections.abc import Iterator
from html import escape
from typing import NamedTuple

from rich.color import Color, ColorSystem
from rich.style import Style
from rich.text import Text

LEVELS = ("debug", "info", "warning", "error")
LONGEST_LINE = 10_000

_RECORD = re.compile(r"\[(\d{4}-\d\d-\d\dT[\d:.]+Z)\] (DEBUG|INFO|WARNING|ERROR|CRITICAL) - ")
_GROUP = re.compile(r"(?:::|##\[)(group|endgroup)(?:::|\])")


class Line(NamedTuple):
    time: str
    level: str
    text: Text | str

    @property
    def plain(self) -> str:
        return str(self.text)


def parse(text: str) -> Iterator[Line]:
    """Only a warning or an error lends its level to the lines below, which are usually its traceback."""
    inherited = "info"
    for raw in text.removesuffix("\n").split("\n") if text else ():
        time, level, rest = "", inherited, raw
        if record := _RECORD.match(raw):
            time, level, rest = record[1], record[2].lower().replace("critical", "error"), raw[record.end() :]
            inherited = "info" if level == "debug" else level
        rest = rest.rstrip("\r").rpartition("\r")[2]  # as a terminal shows a progress bar
        if len(rest) > LONGEST_LINE:
            rest = f"{rest[:LONGEST_LINE]}… (the download has all of this line)"
        yield Line(time, level, Text.from_ansi(rest) if "\x1b" in rest else rest)


def matches(line: Line, words: str, least_level: str) -> bool:
    return LEVELS.index(line.level) >= LEVELS.index(least_level) and words.lower() in line.plain.lower()


def as_html(line: Line, words: str = "") -> str:
    time = f'<time datetime="{line.time}" data-as="clock"></time>' if line.time else "<time></time>"
    if marker := _GROUP.match(line.plain):
        if marker[1] == "endgroup":
            return '<div class="group-end" hidden></div>'
        title = escape(line.plain[marker.end() :].strip() or "Group")
        return (
            f'<div class="line group-start">{time}<button class="fold" type="button">{title}</button></div>'
        )
    level = "" if line.level == "info" or not line.time else f"<b>{line.level}</b> "
    text = _highlighted(line.plain, words) if words else _coloured(line.text)
    return f'<div class="line {line.level}">{time}<span>{level}{text}</span></div>'


def _highlighted(text: str, words: str) -> str:
    pieces = re.split(f"({re.escape(words)})", text, flags=re.IGNORECASE)
    return "".join(
        f"<mark>{escape(piece)}</mark>" if n % 2 else escape(piece) for n, piece in enumerate(pieces)
    )


def _coloured(text: Text | str) -> str:
    if isinstance(text, str):
        return escape(text)
    pieces, done = [], 0
    for start, end, style in text.spans:
        if isinstance(style, Style):
            pieces.append(escape(text.plain[done:start]))
            pieces.append(f'<span class="{_classes(style)}">{escape(text.plain[start:end])}</span>')
            done = end
    return "".join(pieces) + escape(text.plain[done:])


def _classes(style: Style) -> str:
    """Classes and eight colours, because the theme must keep them legible and inline styles are barred."""
    names = [name for name in ("bold", "dim", "italic", "underline") if getattr(style, name)]
    colour: Color | None = style.color or style.bgcolor
    if colour and (number := colour.downgrade(ColorSystem.STANDARD).number) is not None:
        names.append(str(number % 8))
    return " ".join(f"ansi-{name}" for name in names)
