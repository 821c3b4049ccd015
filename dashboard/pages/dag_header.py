from dashboard.live import Context, Fragment
from orchestrator.models import Dag, DagFile, Event


class DagHeader(Fragment, frozen=True):
    """The top of each of a DAG's tabs."""

    template = "dashboard/dags/header.html"

    dag_id: str

    def concerns(self, event: Event) -> bool:
        return event.kind == "file" or (event.kind == "dag" and event.dag_id == self.dag_id)

    def context(self) -> Context:
        dag = Dag.objects.get(pk=self.dag_id)
        file = DagFile.objects.filter(path=dag.file).first() if dag.has_import_errors else None
        return {"dag": dag, "schedule": dag.graph.spec.schedule, "file": file}
