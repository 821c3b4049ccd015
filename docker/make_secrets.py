"""Makes the stack's secrets at its first start, and gives each service's volume only those that it needs."""

import base64
import secrets
import sys
from pathlib import Path

HOLDERS = {
    "fernet-key": ["servers"],
    "jwt-secret": ["servers"],
    "admin-password": ["servers"],
    "postgres-password": ["servers", "postgres"],
    "redis-password": ["servers", "redis", "workers", "flower"],
    "worker-token": ["servers", "workers"],
    "metrics-token": ["servers", "prometheus"],
    "grafana-password": ["grafana"],
    "grafana-secret-key": ["grafana"],
    "flower-password": ["flower"],
}


def provide(name: str, volumes: list[Path]) -> None:
    """A secret that any volume still has stays as it is."""
    files = [volume / name for volume in volumes]
    value = next((file.read_text() for file in files if file.exists()), None) or new_secret(name)
    for file in files:
        if not file.exists():
            draft = file.with_suffix(".draft")
            draft.write_text(value)
            draft.chmod(0o644)  # each image has a user of its own: the volumes keep the services apart
            draft.replace(file)


def new_secret(name: str) -> str:
    if name == "fernet-key":
        return base64.urlsafe_b64encode(secrets.token_bytes(32)).decode() + "\n"
    return secrets.token_hex(24) + "\n"  # needs no escaping in a URL


if __name__ == "__main__":
    for name, holders in HOLDERS.items():
        provide(name, [Path(sys.argv[1], holder) for holder in holders])
    print("The secrets are in place.")
