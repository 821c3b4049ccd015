from collections.abc import Sequence

from django.db import transaction

from monitoring.metrics import counting, tallies
from monitoring.metrics.gauges import READER
from monitoring.metrics.news import News
from monitoring.metrics.pruning import prune
from monitoring.metrics.statsd import happenings
from monitoring.metrics.statsd.polling import poll
from monitoring.watch.duty import Duty, Reader, Round
from orchestrator.models import Event
from windvane import statsd
from windvane.config import servers


def duties() -> list[Duty]:
    always: list[Duty] = [
        Reader(READER, count),
        Round("forgetting old metrics", prune, every_seconds=6 * 3600),
    ]
    if not statsd.is_on():
        return always
    return [*always, Round("sending gauges to StatsD", poll, servers.heartbeat_interval.get())]


def count(events: Sequence[Event]) -> None:
    news = News.of(events)
    tallies.record(counting.samples(news))
    transaction.on_commit(lambda: statsd.send(happenings.stats(news)), robust=True)
