import pytest

from airflow.providers.standard.operators.empty import EmptyOperator
from airflow.sdk import ExceptionRetryPolicy, RetryAction, RetryRule

POLICY = """
from airflow.sdk import ExceptionRetryPolicy, RetryAction, RetryDecision, RetryPolicy, RetryRule
policy = ExceptionRetryPolicy([
    RetryRule("not_installed.Error", RetryAction.FAIL),
    RetryRule(OSError, RetryAction.FAIL, match_subclasses=False),
    RetryRule([ConnectionError, "builtins.TimeoutError"], retry_delay=timedelta(seconds=30)),
    RetryRule(LookupError, RetryAction.FAIL, reason="no such row"),
    RetryRule(AirflowFailException, retry_delay=timedelta(seconds=5)),
])
"""


@pytest.mark.parametrize(
    ("error", "retryable", "delay"),
    [
        ("OSError", False, None),
        ("ConnectionResetError", True, 30),
        ("TimeoutError", True, 30),
        ("KeyError", False, None),
        ("ValueError", True, None),
        ("AirflowFailException", False, None),
    ],
)
def test_the_first_rule_that_matches_decides(bench, error, retryable, delay):
    bench.write(f"{POLICY}python(lambda: throw({error}()), retry_policy=policy)")
    failure = bench.run().failure
    assert (failure.retryable, failure.retry_delay) == (retryable, delay)


@pytest.mark.parametrize("answer", ["1 / 0", "None", "RetryDecision.retry(timedelta(days=-1))"])
def test_a_broken_policy_leaves_the_tasks_own_failure(bench, capsys, answer):
    bench.write(f"""{POLICY}
class Broken(RetryPolicy):
    def evaluate(self, exception, try_number, max_tries, context=None):
        return {answer}
python(lambda: throw(ValueError("no rows")), retry_policy=Broken())
""")
    failure = bench.run().failure
    assert (failure.message, failure.retryable, failure.retry_delay) == ("ValueError: no rows", True, None)
    assert "The retry policy failed" in capsys.readouterr().out


@pytest.mark.parametrize("exception", ["ValueError", [], int, ValueError()])
def test_a_rule_needs_exception_classes(exception):
    with pytest.raises(ValueError, match="give an exception class"):
        RetryRule(exception, RetryAction.FAIL)


def test_a_policy_is_given_as_an_instance():
    with pytest.raises(TypeError, match="give an instance of a RetryPolicy"):
        EmptyOperator(task_id="job", retry_policy=ExceptionRetryPolicy)
