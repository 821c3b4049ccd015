"""The whole installation's metrics, as prometheus-client wants them."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import accumulate

from prometheus_client import metrics_core as families
from prometheus_client.registry import Collector

from monitoring.metrics import catalogue, tallies
from monitoring.metrics.census import Census
from monitoring.metrics.gauges import gauges
from monitoring.metrics.metric import DECLARED, Labels, Metric
from monitoring.metrics.tallies import COUNT, SUM, WHOLE, Parts
from monitoring.metrics.task_ids import task_ids
from windvane.config import authoring, metrics
from windvane.states import RunState, TaskState

Series = dict[Labels, Parts]


class DatabaseCollector(Collector):
    """It keeps nothing between scrapes, so any server gives the same answer."""

    def collect(self) -> Iterator[families.Metric]:
        census = Census()
        series: dict[Metric, Series] = {
            metric: defaultdict(dict, {labels: {} for labels in metric.always})
            for metric in DECLARED.values()
        }
        for metric, labels in _yet_to_count(census):
            series[metric][labels] = {}
        defined = {(dag.dag_id,) for dag in census.dags}
        for metric, labels, parts in tallies.stored():
            if metric.kind != "gauge" or labels in defined:  # a removed DAG has no last run to speak of
                series[metric][labels] = parts
        for metric, labels, value in gauges(census):
            parts = series[metric][labels]
            parts[WHOLE] = parts.get(WHOLE, 0) + value
        for metric, members in series.items():
            yield _family(metric, members)


def _yet_to_count(census: Census) -> Iterator[tuple[Metric, Labels]]:
    """Prometheus sees an increase only between two samples, so a first failure needs a zero before it."""
    tasks = task_ids(census.dags) if metrics.task_labels.get() else {}
    yield catalogue.queue_wait, (authoring.default_queue.get(),)
    yield from ((catalogue.slot_wait, (pool.name,)) for pool in census.pools)
    for dag in census.dags:
        yield catalogue.run_start_delay, (dag.dag_id,)
        yield catalogue.run_duration, (dag.dag_id,)
        for run_state in (RunState.SUCCESS, RunState.FAILED):
            yield catalogue.runs_ended, (dag.dag_id, run_state)
        for task_id in tasks.get(dag.dag_id, [""]):
            yield catalogue.task_duration, (dag.dag_id, task_id)
            for state in (TaskState.SUCCESS, TaskState.FAILED, TaskState.UP_FOR_RETRY):
                yield catalogue.tasks_ended, (dag.dag_id, task_id, state)


def _family(metric: Metric, series: Series) -> families.Metric:
    members = sorted(series.items())
    if metric.kind == "histogram":
        histogram = families.HistogramMetricFamily(metric.name, metric.help, labels=metric.labels)
        bounds = tallies.bounds(metric)
        for labels, parts in members:
            counts = accumulate(parts.get(bound, 0) for bound in bounds)
            histogram.add_metric(labels, list(zip(bounds, counts, strict=True)), parts.get(SUM, 0))
        return histogram
    if metric.kind == "summary":
        summary = families.SummaryMetricFamily(metric.name, metric.help, labels=metric.labels)
        for labels, parts in members:
            summary.add_metric(labels, int(parts.get(COUNT, 0)), parts.get(SUM, 0))
        return summary
    kind = families.CounterMetricFamily if metric.kind == "counter" else families.GaugeMetricFamily
    family = kind(metric.name, metric.help, labels=metric.labels)
    for labels, parts in members:
        family.add_metric(labels, parts.get(WHOLE, 0))
    return family
