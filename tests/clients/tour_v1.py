"""Every operation of apache-airflow-client 2, which validates each reply. Arguments: URL USER PASSWORD."""

import sys

from airflow_client import client
from airflow_client.client import apis, models
from touring import TASK, Tour, until

ORDERS = "s3://shop/orders"

login = client.Configuration(host=f"{sys.argv[1]}/api/v1", username=sys.argv[2], password=sys.argv[3])
session = client.ApiClient(login)
names = {"variable_key": "region", "pool_name": "gpu", "connection_id": "web", "xcom_key": "return_value"}
others = {"section": "core", "option": "parallelism", "task_try_number": 1, "uri": ORDERS, "username": "ana"}
tour = Tour(
    [kind(session) for name, kind in vars(apis).items() if name.endswith("Api")], TASK | names | others
)
connection = models.Connection(connection_id="web", conn_type="generic", password="hunter2")
user = models.User(
    username="ana", first_name="Ana", last_name="Lima", email="ana@example.com", password="x" * 12
)

# A run that fails, and the things that the reads will find
until(lambda: tour.get_dags().total_entries == 5 and tour.get_import_errors().total_entries)
tour.patch_dags(dag=models.DAG(is_paused=False), dag_id_pattern="job|report")
tour.post_dag_run(dag_run=models.DAGRun(dag_run_id="first", conf={"size": 2}))
until(lambda: tour.get_dag_run().state.value == "failed")
assert tour.patch_dag(dag=models.DAG(is_paused=True)).is_paused
tour.post_variables(variable=models.Variable(key="region", value="eu"))
tour.post_pool(pool=models.Pool(name="gpu", slots=2))
tour.post_connection(connection=connection)
tour.post_user(user=user)
right = models.ActionResource(action=models.Action(name="can_read"), resource=models.Resource(name="DAG:job"))
assert len(tour.post_role(role=models.Role(name="sales", actions=[right])).actions) == 1
tour.known |= {
    "role_name": "sales",
    "import_error_id": tour.get_import_errors().import_errors[0].import_error_id,
    "event_log_id": tour.get_event_logs().event_logs[-1].event_log_id,
    "file_token": tour.get_dag().file_token,
    "dag_ids": "job,daily",
}

# Reading
assert tour.test_connection(connection=connection).status is False  # no hook has its type
assert tour.get_mapped_task_instances(task_id="load.square").total_entries == 2
assert "extracting" in tour.get_log().content
for dag_id in ("daily", "hourly", "report"):
    tour.get_dag_details(dag_id=dag_id)
tour.get_dag_runs_batch(list_dag_runs_form=models.ListDagRunsForm(dag_ids=["job"]))
tour.get_task_instances_batch(list_task_instance_form=models.ListTaskInstanceForm(dag_ids=["job"]))
tour.get_dag_dataset_queued_event(dag_id="report")
tour.get_dag_dataset_queued_events(dag_id="report")
tour.read_the_rest(but=set())

# Changing
tour.reparse_dag_file()
for dropping in (
    "delete_dataset_queued_events",
    "delete_dag_dataset_queued_events",
    "delete_dag_dataset_queued_event",
):
    tour.create_dataset_event(create_dataset_event=models.CreateDatasetEvent(dataset_uri=ORDERS))
    getattr(tour, dropping)(**{"dag_id": "report"} if "dag" in dropping else {})
failed = models.UpdateTaskState("failed")
note = models.SetTaskInstanceNote(note="seen")
assert tour.set_task_instance_note(set_task_instance_note=note).note == "seen"
tour.set_mapped_task_instance_note(set_task_instance_note=note)
tour.set_dag_run_note(set_dag_run_note=models.SetDagRunNote(note="seen"))
tour.patch_task_instance(update_task_instance=models.UpdateTaskInstance(new_state=failed, dry_run=False))
tour.patch_mapped_task_instance(update_task_instance=models.UpdateTaskInstance(new_state=failed))
marking = models.UpdateTaskInstancesState(task_id="load.square", dag_run_id="first", new_state=failed)
assert len(tour.post_set_task_instances_state(update_task_instances_state=marking).task_instances) == 2
tour.post_clear_task_instances(
    clear_task_instances=models.ClearTaskInstances(dry_run=False, task_ids=["check"])
)
tour.clear_dag_run(clear_dag_run=models.ClearDagRun(dry_run=False))
tour.update_dag_run_state(update_dag_run_state=models.UpdateDagRunState(state="success"))

tour.patch_variable(variable=models.Variable(key="region", value="us"))
tour.patch_pool(pool=models.Pool(slots=3), update_mask=["slots"])
tour.patch_connection(connection=models.Connection(login="me"))
tour.patch_user(user=user)
tour.patch_role(role=models.Role(name="sales", actions=[right]))
for thing in ("variable", "pool", "connection", "user", "role", "dag_run", "dag"):
    getattr(tour, f"delete_{thing}")()
tour.finish(set())
