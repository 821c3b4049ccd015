"""What comes of a trigger. Each of these is fenced: it does nothing unless the triggerer still owns it."""

from collections.abc import Iterable

import msgspec
from msgspec.structs import replace

from orchestrator.actions import assets, callbacks, tries
from orchestrator.database import atomically
from orchestrator.journal import Changes
from orchestrator.models import AT_ONCE, TaskInstance, Trigger
from windvane.protocol import Failure, Result
from windvane.rules.reasons import Reason, Why
from windvane.spec import JsonText

Outcome = JsonText | Failure | Result  # an event's payload; the trigger broke; it ends the task itself


@atomically
def settle(outcomes: Iterable[tuple[int, Outcome]], *, triggerer: str) -> None:
    """A task's trigger is then over. A watcher's goes on, and each of its events updates its asset."""
    outcomes = list(outcomes)
    owned = Trigger.objects.select_for_update(of=("self",)).filter(triggerer=triggerer).defer("arguments")
    triggers = owned.select_related("task_instance__dag_run", "asset").order_by("pk").in_bulk(dict(outcomes))
    with Changes(triggerer) as changes:
        over = []
        for key, outcome in outcomes:
            if (trigger := triggers.get(key)) and trigger.task_instance:
                over.append(triggers.pop(key).pk)
                _settle_task(changes, trigger.task_instance, outcome)
            elif trigger and trigger.asset and isinstance(outcome, str):
                assets.emit(changes, trigger.asset, f'{{"from_trigger": true, "payload": {outcome}}}')
        Trigger.objects.filter(pk__in=over).delete()


def _settle_task(changes: Changes, ti: TaskInstance, outcome: Outcome) -> None:
    if isinstance(outcome, Result):
        if callback := tries.end(changes, ti, outcome):
            callbacks.after_task(changes, ti, callback, outcome.failure)
        return
    assert ti.resumption
    if isinstance(outcome, Failure):
        resumption, news = replace(ti.resumption, failure=outcome), "Its trigger failed."
    else:
        resumption, news = replace(ti.resumption, event=outcome, failure=None), "Its trigger fired."
    changes.explain(ti, Reason(Why.READY, news), resume_at=AT_ONCE, review_at=AT_ONCE)
    changes.set(ti, resumption_json=msgspec.json.encode(resumption).decode())
    changes.wake_scheduler()
