from datetime import datetime
from functools import cached_property

from monitoring.models import Case, Silence


class Silences:
    """Those in force at one instant."""

    def __init__(self, now: datetime) -> None:
        self._now = now

    def over(self, case: Case) -> Silence | None:
        for silence, dag_ids in self._in_force:
            if silence.rule_id in (None, case.alert.rule_id) and (dag_ids is None or case.dag_id in dag_ids):
                return silence
        return None

    @cached_property
    def _in_force(self) -> list[tuple[Silence, set[str] | None]]:
        silences = Silence.objects.filter(starts_at__lte=self._now, ends_at__gt=self._now).order_by(
            "-ends_at"
        )
        return [
            (each, set(each.chosen_dags().values_list("pk", flat=True)) if each.is_narrowed else None)
            for each in silences
        ]
