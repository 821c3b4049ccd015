"""Who a request is from, and what they may do. Every front end asks `rights_of`."""

from orchestrator.access.rights import Rights, rights_of

__all__ = ["Rights", "rights_of"]
