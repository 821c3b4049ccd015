"""An OTLP collector on loopback, which decodes what it gets with the protocol's own classes."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest


class Collector:
    """It keeps any other POST too, and so can stand in for a webhook."""

    def __init__(self):
        self.bodies = bodies = []  # (path, bytes)
        self.answering = answering = threading.Event()
        answering.set()

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                bodies.append((self.path, self.rfile.read(int(self.headers["Content-Length"]))))
                answering.wait()
                self.send_response(200)
                self.send_header("Content-Length", "0")
                self.end_headers()

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.port = self._server.server_port
        self.url = f"http://127.0.0.1:{self.port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.answering.set()
        self._server.shutdown()
        self._server.server_close()

    def posted_to(self, path):
        return [body for where, body in self.bodies if where == path]

    def resource_spans(self):
        requests = map(ExportTraceServiceRequest.FromString, self.posted_to("/v1/traces"))
        return [each for request in requests for each in request.resource_spans]

    def spans(self, name=None):
        spans = (span for each in self.resource_spans() for scope in each.scope_spans for span in scope.spans)
        return [span for span in spans if name in (None, span.name)]

    def latest_metrics(self):
        requests = map(ExportMetricsServiceRequest.FromString, self.posted_to("/v1/metrics"))
        scopes = (
            scope for request in requests for each in request.resource_metrics for scope in each.scope_metrics
        )
        return {metric.name: metric for scope in scopes for metric in scope.metrics}


def attributes(thing):
    return {each.key: getattr(each.value, each.value.WhichOneof("value")) for each in thing.attributes}


def traceparent(span):
    return f"00-{span.trace_id.hex()}-{span.span_id.hex()}-01"
