import os

from orchestrator import installation
from orchestrator.management.forwarding import ForwardedCommand
from windvane.config.keys import ADMIN_PASSWORD_VARIABLE


class Command(ForwardedCommand):
    pass


def migrate() -> None:
    installation.migrate()
    installation.check_keys()
    print("The database is up to date.")
    if (password := os.environ.get(ADMIN_PASSWORD_VARIABLE)) and installation.create_admin(password):
        print(f"Created the user {installation.ADMIN!r}, with the password in {ADMIN_PASSWORD_VARIABLE}.")


def accept_keys() -> None:
    installation.check_database()
    installation.accept_keys()
    print("These keys are now the installation's. Restart every server with them.")
