"""The state stores of task instances and of assets."""

from datetime import timedelta

from django.utils import timezone

from orchestrator.actions import assets
from orchestrator.actions.calls.answering import answer
from orchestrator.database import storable
from orchestrator.models import Asset, Launch, StoredState, TaskInstance
from windvane import calls, limits
from windvane.errors import InvalidError, NotFoundError
from windvane.rules.retries import LONGEST_DELAY
from windvane.spec import AssetRef, JsonText


@answer.register
def _get_state(call: calls.GetState, launch: Launch | None = None) -> JsonText | None:
    found = StoredState.objects.filter(**_owner(call.asset, launch), key=storable(call.key))
    return found.exclude(expires_at__lte=timezone.now()).values_list("value", flat=True).first()


@answer.register
def _set_state(call: calls.SetState, launch: Launch | None = None) -> None:
    if not 0 < len(call.key) <= limits.XCOM_KEY_LENGTH or not call.key.isprintable():
        raise InvalidError(
            f"{call.key[:80]!r} cannot be a key in a state store. "
            f"Use 1 to {limits.XCOM_KEY_LENGTH} printable characters."
        )
    if len(call.value) > limits.STATE_BYTES:
        raise InvalidError(
            f"The state {call.key!r} is over the limit of {limits.STATE_BYTES // limits.MIB} MiB. "
            "Write the data to a file or a table, and keep its name."
        )
    owner, now = _owner(call.asset, launch), timezone.now()
    end = None if call.retention is None else now + timedelta(seconds=min(call.retention, LONGEST_DELAY))
    StoredState.objects.bulk_create(
        [StoredState(**owner, key=call.key, value=call.value, updated_at=now, expires_at=end)],
        update_conflicts=True,
        unique_fields=[*owner, "key"],
        update_fields=["value", "updated_at", "expires_at"],
    )


@answer.register
def _delete_state(call: calls.DeleteState, launch: Launch | None = None) -> None:
    found = StoredState.objects.filter(**_owner(call.asset, launch))
    (found if call.key is None else found.filter(key=storable(call.key))).delete()


def _owner(ref: AssetRef | None, launch: Launch | None) -> dict[str, Asset | TaskInstance]:
    if launch is None or launch.task_instance is None:
        raise InvalidError("Only a task can use a state store. Move the call into one.")
    if ref is None:
        return {"task_instance": launch.task_instance}
    if asset := assets.named(ref).first():
        return {"asset": asset}
    raise NotFoundError(
        f"No DAG defines an asset with the {ref.kind} {ref.value!r}. Use an Asset in place of the reference."
    )
