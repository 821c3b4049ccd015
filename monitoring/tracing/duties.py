from monitoring.tracing import exporting
from monitoring.watch.duty import Duty, Reader, Round
from windvane.config import otel


def duties() -> list[Duty]:
    found: list[Duty] = []
    if otel.traces.on.get():
        found.append(Reader("traces", exporting.traces().send))
    if otel.metrics.on.get():
        metrics = exporting.metrics()
        found.append(Round("OTLP metrics", metrics.send, metrics.every_seconds))
    return found
