"""BaseXCom, whose subclasses keep XComs' values elsewhere and leave only a reference in the database."""

import json
from pkgutil import resolve_name
from types import SimpleNamespace
from typing import Any

from windvane.calls import GetXComs
from windvane.config import core, running
from windvane.sdk import serde
from windvane.sdk.definitions.xcom_arg import XCOM_RETURN_KEY
from windvane.sdk.exceptions import AirflowConfigException, AirflowException
from windvane.sdk.execution.callables import determine_kwargs
from windvane.sdk.execution.context import get_current_context
from windvane.sdk.host import current_host
from windvane.spec import JsonText


class BaseXCom:
    XCOM_RETURN_KEY = XCOM_RETURN_KEY

    @staticmethod
    def serialize_value(value: Any, **place: Any) -> Any:
        """What to store. `place` is the key, task_id, dag_id, run_id and map_index."""
        return serde.serialize(value)

    @staticmethod
    def deserialize_value(result: Any) -> Any:
        """The value again. `result.value` is what was stored."""
        stored = result.value
        return serde.loads(stored.decode() if isinstance(stored, bytes) else json.dumps(stored))

    @classmethod
    def get_one(
        cls,
        *,
        key: str = XCOM_RETURN_KEY,
        dag_id: str,
        task_id: str,
        run_id: str,
        map_index: int | None = None,
        include_prior_dates: bool = False,
        session: object = None,
    ) -> Any:
        place: dict[str, Any] = {"key": key, "dag_id": dag_id, "run_id": run_id}
        call = GetXComs(
            **place,
            task_ids=(task_id,),
            map_indexes=None if map_index is None else (map_index,),
            include_prior_dates=include_prior_dates,
        )
        for found in current_host().ask(call):
            return from_text(found.value, **place, task_id=task_id, map_index=found.map_index)
        return None

    @classmethod
    def get_value(cls, *, ti_key: Any, key: str = XCOM_RETURN_KEY, session: object = None) -> Any:
        dag_id, task_id, run_id, _, map_index = ti_key
        return cls.get_one(key=key, dag_id=dag_id, task_id=task_id, run_id=run_id, map_index=map_index)

    @classmethod
    def set(
        cls, key: str, value: Any, *, dag_id: str, task_id: str, run_id: str | None = None, **_: Any
    ) -> None:
        ti = get_current_context()["ti"]
        if (dag_id, task_id, run_id or ti.run_id) != (ti.dag_id, ti.task_id, ti.run_id):
            raise AirflowException(
                f"Task {ti.task_id!r} cannot set an XCom of {dag_id}.{task_id} or of another run. "
                "Push it with ti.xcom_push, and pull it from this task."
            )
        ti.xcom_push(key, value)


def resolve_xcom_backend() -> type[BaseXCom]:
    setting = running.xcom_backend
    if (path := setting.get()) == setting.default:
        return BaseXCom
    try:
        backend = resolve_name(path)
    except (ImportError, AttributeError, ValueError) as error:
        raise AirflowConfigException(
            f"{setting} names {path}, but: {error}. Install its package, or put it in the plugins folder."
        ) from error
    if not (isinstance(backend, type) and issubclass(backend, BaseXCom)):
        raise AirflowConfigException(f"{setting} names {path}. Make that a subclass of BaseXCom.")
    return backend


def to_text(value: Any, **place: Any) -> JsonText:
    if (backend := resolve_xcom_backend()) is BaseXCom:
        return serde.dumps(value)
    stored = backend.serialize_value(value, **determine_kwargs(backend.serialize_value, [value], place))
    # Airflow 2's backends return encoded JSON.
    return json.dumps(json.loads(stored) if isinstance(stored, bytes) else stored)


def from_text(text: JsonText, **place: Any) -> Any:
    if (backend := resolve_xcom_backend()) is BaseXCom:
        return serde.loads(text)
    stored = text.encode() if core.dialect.get() == "2" else json.loads(text)
    return backend.deserialize_value(SimpleNamespace(value=stored, **place))
