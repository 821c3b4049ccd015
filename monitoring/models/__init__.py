"""What monitoring keeps: all of it derived from the journal, but for the rules that users write."""

from monitoring.models.watch import Bookmark, Lease

__all__ = ["Bookmark", "Lease"]
