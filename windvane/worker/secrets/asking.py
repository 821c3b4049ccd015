"""The parent's side. Whatever the backend does, the outcome is a value, None or a WindvaneError."""

import time
from collections.abc import Callable
from contextlib import closing
from typing import Any, Literal, cast

import msgspec

from windvane import limits
from windvane.calls import Call, ConnectionInfo, SecretText
from windvane.config.secrets_backends import BackendChoice
from windvane.errors import InvalidError, UnavailableError
from windvane.worker.children.asking import call_in
from windvane.worker.children.child import Child
from windvane.worker.children.lone import lone_child
from windvane.worker.children.messages import AskBackend, Deadline, Question
from windvane.worker.children.occasional import OccasionalNursery
from windvane.worker.masking import Masker
from windvane.worker.secrets.messages import BackendAnswer

nursery = OccasionalNursery()


class BackendInChild:
    """`look_up` answers what the backend itself asks, such as the Connection that it logs in with."""

    def __init__(self, choice: BackendChoice, look_up: Callable[[Call[Any]], object]) -> None:
        self._choice = choice
        self._look_up = look_up
        self._masker = Masker()

    def variable(self, key: str) -> SecretText | None:
        text = self._ask("variable", key)
        return SecretText(text=text) if isinstance(text, str) else None

    def connection(self, conn_id: str) -> ConnectionInfo | None:
        return cast(ConnectionInfo | None, self._ask("connection", conn_id))

    def setting(self, name: str) -> str | None:
        """Settings are read once, so this leaves no template behind."""
        with lone_child(AskBackend(*self._choice, "setting", name)) as child:
            return cast(str | None, self._await_answer(child, name))

    def hear(self, output: bytes) -> None:
        """Dropped: a client's debug output may hold what it has fetched."""

    def mask(self, secret: str) -> None:
        self._masker.add(secret)

    def answer(self, question: Question) -> object:
        return self._look_up(call_in(question))

    def _ask(self, kind: Literal["variable", "connection"], name: str) -> object:
        job, module = AskBackend(*self._choice, kind, name), self._choice.class_path.rpartition(".")[0]
        with nursery.in_use() as children, closing(children.start(job, Deadline(), (module,))) as child:
            return self._await_answer(child, name)

    def _await_answer(self, child: Child, name: str) -> object:
        child.limit(Deadline(kill_at=time.monotonic() + limits.SECRETS_BACKEND_SECONDS))
        while not (ended := child.attend(self)):
            if child.product is not None:
                child.limit(Deadline(kill_at=time.monotonic()))  # it may have left a thread running
        if child.product is None:
            cause = f"{limits.SECRETS_BACKEND_SECONDS} s passed" if ended.overdue else f"its process {ended}"
            raise UnavailableError(
                f"{self._choice} is down: {cause} with no answer about {name!r}. "
                "Check that it runs, and the address in its arguments."
            )
        answer = msgspec.json.decode(child.product, type=BackendAnswer)
        if answer.error:
            raise (UnavailableError if answer.is_down else InvalidError)(self._masker.text(answer.error))
        return answer.value
