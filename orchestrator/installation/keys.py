"""All servers of a database must hold the same keys. It knows them by their fingerprints."""

import hashlib

from django.apps import apps
from django.db import transaction

from orchestrator.models import Installation
from orchestrator.models.fields import EncryptedTextField, cipher
from windvane.config import keys, servers
from windvane.config.setting import Setting
from windvane.errors import ConfigError


@transaction.atomic
def check_keys() -> None:
    """The first process to ask sets the keys. A new Fernet key is welcome in front of the known ones."""
    if _installation().signing_fingerprint != keys.derived_key("fingerprint"):
        raise ConfigError(
            f"The signing key in {_source(servers.jwt_secret, 'jwt-secret')} is not the one that this "
            f"database was set up with. Give every server the same {servers.jwt_secret}. "
            "To replace it, which ends all logins, run `windvane db accept-keys`."
        )
    check_encryption_keys()


@transaction.atomic
def check_encryption_keys() -> None:
    """Whoever stores a secret must ask first, or the servers might be unable to read it."""
    known, encryption = _installation(), _encryption_fingerprints()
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
    signing, encryption = keys.derived_key("fingerprint"), _encryption_fingerprints()
    Installation.objects.update_or_create(
        defaults={"signing_fingerprint": signing, "encryption_fingerprints": encryption[:1]}
    )


@transaction.atomic
def rotate_encryption() -> int:
    """Encrypt all with the first key, and stop requiring the others. Returns the number of rows."""
    check_encryption_keys()
    count = 0
    for model in apps.get_models():
        if columns := [each.name for each in model._meta.fields if isinstance(each, EncryptedTextField)]:
            rows = model._default_manager.select_for_update(no_key=True)
            for pk, *texts in rows.values_list("pk", *columns):
                count += rows.filter(pk=pk).update(**dict(zip(columns, texts, strict=True)))
    Installation.objects.update(encryption_fingerprints=_encryption_fingerprints()[:1])
    return count


def _installation() -> Installation:
    first = {"signing_fingerprint": lambda: keys.derived_key("fingerprint")}
    return Installation.objects.select_for_update().get_or_create(defaults=first)[0]


def _encryption_fingerprints() -> list[str]:
    cipher()  # refuses a malformed key before it is recorded
    return [hashlib.sha256(key.encode()).hexdigest() for key in keys.fernet_keys()]


def _source(setting: Setting[str] | Setting[tuple[str, ...]], key_file: str) -> str:
    return setting.find().source if setting.get() else str(keys.folder() / key_file)
