import zlib
from collections.abc import Mapping

SLOT = "<!--parts-->"


class Rendering:
    """A fragment's HTML at one moment.

    A large fragment fills the SLOT in its frame with parts, each an element under its id, so that
    only the parts that changed need to travel.
    """

    def __init__(self, frame: str, parts: Mapping[str, str], good_for: float) -> None:
        self.frame = frame
        self.parts = {name: str.__str__(part) for name, part in parts.items()}  # msgspec refuses a SafeString
        self.good_for = good_for  # seconds, unless an event comes first
        self.html = frame.replace(SLOT, "".join(parts.values()))
        self.digest = f"{zlib.crc32(self.html.encode()):08x}{len(self.html):x}"

    def parts_changed_since(self, old: "Rendering") -> list[str] | None:
        """None if replacing parts is not enough."""
        if old.frame != self.frame or list(old.parts) != list(self.parts):
            return None
        return [part for name, part in self.parts.items() if part != old.parts[name]]
