"""Living with a service that fails: retries with back-off, a timeout, callbacks, and a clean-up."""

from datetime import timedelta

from airflow.sdk import Variable, dag, task


def page_whoever_is_on_call(context) -> None:
    print(f"{context['ti'].task_id} failed for good: {context.get('exception')}")


@dag(
    description="Calls a service that answers only at the third try.",
    default_args={"on_failure_callback": page_whoever_is_on_call},
    dagrun_timeout=timedelta(minutes=10),
    tags=["example"],
)
def flaky_service():
    @task(
        retries=3,
        retry_delay=timedelta(seconds=2),
        retry_exponential_backoff=True,
        execution_timeout=timedelta(seconds=30),
    )
    def call_service(ti) -> int:
        # Set this Variable in the admin. Its name makes it a secret, so logs show it as ***.
        token = Variable.get("service_api_token", default="not-set-yet")
        print(f"Calling with the token {token}")
        if ti.try_number < 3:
            raise ConnectionError("503 Service Unavailable")
        return 42

    @task
    def store(answer: int) -> None:
        print(f"Storing {answer}")

    @task(trigger_rule="all_done")
    def close_session() -> None:
        print("Closing the session, whatever happened")

    # `store` stays a last task, so that the run fails when it cannot run.
    answer = call_service()
    store(answer)
    answer >> close_session()


flaky_service()
