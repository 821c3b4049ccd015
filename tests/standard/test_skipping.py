import json

import pytest

# job -> left -> join -> end, with the shortcut job -> join; job -> right; job -> group.first -> group.second
GRAPH = """
left, right, join, end = (EmptyOperator(task_id=name) for name in ["left", "right", "join", "end"])
with TaskGroup("group") as group:
    EmptyOperator(task_id="first") >> EmptyOperator(task_id="second")
job >> [left, right, join]
job >> group
left >> join >> end
"""
CHILDREN = ["group.first", "join", "left", "right"]


def branch(choice):
    return f"job = BranchPythonOperator(task_id='job', python_callable=lambda: {choice})" + GRAPH


def circuit(condition, options=""):
    return (
        f"job = ShortCircuitOperator(task_id='job', python_callable=lambda: {condition}, {options})" + GRAPH
    )


def xcoms_of(result):
    return {key: json.loads(value) for key, value in result.xcoms.items()}


@pytest.mark.parametrize(
    ("choice", "followed"),
    [
        ("'right'", ["right"]),
        ("'left'", ["join", "left"]),
        ("'group'", ["group.first"]),
        ("(name for name in ['right', 'group'])", ["group.first", "right"]),
        ("'end'", []),
        ("None", []),
        ("[]", []),
    ],
)
def test_a_branch_skips_the_children_that_its_choice_does_not_lead_to(bench, choice, followed):
    bench.write(branch(choice))
    result = bench.run()
    assert list(result.skip) == [child for child in CHILDREN if child not in followed]
    assert xcoms_of(result) == {"skipmixin_key": {"followed": followed}}


def test_a_branch_that_skips_nothing_returns_its_choice(bench):
    bench.write(branch("['left', 'right', 'group']"))
    assert bench.returned() == ["left", "right", "group"]


@pytest.mark.parametrize(("tasks", "returned"), [(branch("'left'"), "left"), (circuit("0"), 0)])
def test_in_dialect_2_a_task_that_skips_others_still_returns(bench, dialect_2, tasks, returned):
    bench.write(tasks)
    assert xcoms_of(bench.run())["return_value"] == returned


@pytest.mark.parametrize(
    ("choice", "complaint"),
    [
        ("'lefft'", "Did you mean 'left'?"),
        ("'first'", "Did you mean 'group.first'?"),
        ("['left', 'zzz']", "chose 'zzz'"),
        ("True", "is not an id"),
        ("[left]", "is not an id"),
    ],
)
def test_an_invalid_choice_fails_the_branch_and_skips_nothing(bench, choice, complaint):
    bench.write(branch(choice))
    result = bench.run()
    assert complaint in result.failure.message
    assert (result.skip, result.xcoms) == ((), {})


@pytest.mark.parametrize(
    ("options", "skipped"),
    [
        ("", sorted([*CHILDREN, "end", "group.second"])),
        ("do_xcom_push=False", sorted([*CHILDREN, "end", "group.second"])),
        ("ignore_downstream_trigger_rules=False", CHILDREN),
    ],
)
def test_a_short_circuit_skips_all_descendants_or_only_children(bench, options, skipped):
    bench.write(circuit("[]", options))
    result = bench.run()
    assert list(result.skip) == skipped
    assert xcoms_of(result) == {"skipmixin_key": {"skipped": skipped}}


def test_a_true_condition_skips_nothing(bench):
    bench.write(circuit("'go'"))
    result = bench.run()
    assert (result.skip, xcoms_of(result)) == ((), {"return_value": "go"})


@pytest.mark.parametrize(
    "arguments",
    [
        "context['ti'], [left]",
        "ti=context['ti'], tasks=[left]",
        "context['dag_run'], context['execution_date'], [left]",
        "context['dag_run'], context['execution_date'], [left], -1",
        "dag_run=context['dag_run'], execution_date=None, tasks=[left], map_index=-1",
    ],
)
def test_a_users_operator_skips_with_the_arguments_of_either_airflow(bench, arguments):
    bench.write(
        f"""
from airflow.models.skipmixin import SkipMixin
class Gate(BaseOperator, SkipMixin):
    def execute(self, context):
        self.skip({arguments})
job = Gate(task_id="job")
notes.append(job.inherits_from_skipmixin)"""
        + GRAPH
    )
    assert bench.run().skip == ("left",)
    assert bench.notes == [True]


def test_raising_downstream_tasks_skipped_succeeds_and_skips_them(bench):
    bench.write("job = python(lambda: throw(DownstreamTasksSkipped(tasks=['left', ('end', -1)])))" + GRAPH)
    result = bench.run()
    assert (result.outcome, result.skip) == ("success", ("end", "left"))
