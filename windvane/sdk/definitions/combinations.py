"""Arguments that are each valid, but that cannot hold together."""

from windvane.sdk.definitions.operator import BaseOperator
from windvane.sdk.definitions.rules import TriggerRule
from windvane.sdk.exceptions import FailFastDagInvalidTriggerRule


def refuse_contradictions(task: BaseOperator) -> None:
    whose, rule = f"Task {task.task_id!r}", TriggerRule(task.trigger_rule)
    if task.on_failure_fail_dagrun and not task.is_teardown:
        raise ValueError(f"{whose} has on_failure_fail_dagrun, which is for teardowns. Use as_teardown().")
    if rule == TriggerRule.ALL_SUCCESS or task.is_teardown:
        return
    if task.dag.fail_fast:
        raise FailFastDagInvalidTriggerRule(
            f"{whose} has the trigger rule {rule}, but a DAG with fail_fast stops at its first failure. "
            "Use all_success, make the task a teardown, or turn fail_fast off."
        )
    if setups := [upstream.task_id for upstream in task.upstream_list if upstream.is_setup]:
        raise ValueError(
            f"{whose} has the trigger rule {rule}, but needs its setup {setups[0]!r} to succeed. "
            "Use all_success, or put another task between the two."
        )
    if rule == TriggerRule.ALWAYS and (mapped := task.expands_over()) and mapped.outputs():
        raise ValueError(
            f"{whose} expands over another task's result, so it cannot start at once. "
            "Give it another trigger rule than always."
        )
