"""All servers of a database must hold the same keys. It knows them by their fingerprints."""

import hashlib

from django.db import transaction

from orchestrator.models import Installation
from orchestrator.models.fields import cipher
from windvane.config import keys, servers
from windvane.config.setting import Setting
from windvane.errors import ConfigError


@transaction.atomic
def check_keys() -> None:
    """The first process to ask sets the keys. A new Fernet key is welcome in front of the known ones."""
    signing, encryption = _fingerprints()
    known, _ = Installation.objects.select_for_update().get_or_create(
        defaults={"signing_fingerprint": signing}
    )
    if known.signing_fingerprint != signing:
        raise ConfigError(
            f"The signing key in {_source(servers.jwt_secret, 'jwt-secret')} is not the one that this "
            f"database was set up with. Give every server the same {servers.jwt_secret}. "
            "To replace it, which ends all logins, run `windvane db accept-keys`."
        )
    if not set(known.encryption_fingerprints) <= set(encryption):
        raise ConfigError(
            f"A key that encrypts this database's secrets is missing from "
            f"{_source(servers.fernet_key, 'fernet-key')}. Give every server the same {servers.fernet_key}, "
            "with old keys after the new one. If the key is lost, run `windvane db accept-keys`."
        )
    if encryption[0] not in known.encryption_fingerprints:
        known.encryption_fingerprints.append(encryption[0])
        known.save()


def accept_keys() -> None:
    signing, encryption = _fingerprints()
    Installation.objects.update_or_create(
        defaults={"signing_fingerprint": signing, "encryption_fingerprints": encryption[:1]}
    )


def _fingerprints() -> tuple[str, list[str]]:
    cipher()  # refuses a malformed key before it is recorded
    encryption = [hashlib.sha256(key.encode()).hexdigest() for key in keys.fernet_keys()]
    return keys.derived_key("fingerprint"), encryption


def _source(setting: Setting[str] | Setting[tuple[str, ...]], key_file: str) -> str:
    return setting.find().source if setting.get() else str(keys.folder() / key_file)
