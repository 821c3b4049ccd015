from monitoring.alerts import duties as alerts
from monitoring.insights import duties as insights
from monitoring.metrics import duties as metrics
from monitoring.tracing import duties as tracing
from monitoring.watch import restores
from monitoring.watch.duty import Duty


def all_duties() -> list[Duty]:
    """In the order in which they are done."""
    return [*restores.duties(), *insights.duties(), *alerts.duties(), *metrics.duties(), *tracing.duties()]
