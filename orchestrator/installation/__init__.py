"""Setting a database up, and making sure that a process may work on it."""

from orchestrator.installation.keys import accept_keys, check_keys
from orchestrator.installation.schema import check_database, migrate
from orchestrator.installation.seeds import ADMIN, create_admin, create_default_pool

__all__ = [
    "ADMIN",
    "accept_keys",
    "check_database",
    "check_keys",
    "create_admin",
    "create_default_pool",
    "migrate",
]
