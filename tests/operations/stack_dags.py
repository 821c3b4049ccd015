TRACED = """
    import os
    from opentelemetry import trace
    from airflow.providers.standard.operators.bash import BashOperator
    from airflow.sdk import DAG, task

    tracer = trace.get_tracer(__name__)

    with DAG("traced", is_paused_upon_creation=False):
        @task
        def python():
            with tracer.start_as_current_span("query"):
                print("environment:", " ".join(os.environ))

        python() >> BashOperator(task_id="bash", bash_command="echo $TRACEPARENT")
"""

# Wherever `was:` is followed by a secret, the pages must show `was:***`.
CARELESS = """
    import logging
    from opentelemetry import trace
    from airflow.providers.standard.operators.bash import BashOperator
    from airflow.sdk import DAG, BaseHook, BaseOperator, BaseOperatorLink
    from airflow.sdk import Label, Param, TaskGroup, Variable, task
    from airflow.triggers.base import BaseTrigger

    told = "was:" + BaseHook.get_connection("warehouse").password

    class Console(BaseOperatorLink):
        name = "Console"

        def get_link(self, operator, *, ti_key):
            return f"https://console.invalid/{told}"

    class Crashes(BaseTrigger):
        def __init__(self, password):
            self.password = password

        def serialize(self):
            return "careless.Crashes", {"password": self.password}

        async def run(self):
            self.log.info("was:%s", self.password)
            raise OSError(f"was:{self.password}")
            yield

    class Defers(BaseOperator):
        operator_extra_links = [Console()]

        def execute(self, context):
            self.defer(trigger=Crashes(told.removeprefix("was:")), method_name="execute")

    def shout(context):
        raise RuntimeError(f"{told} {context['exception']}")

    params = {"login": Param(told, type="string", minLength=20, description=told)}
    with DAG("careless", description=told, doc_md=told, params=params, is_paused_upon_creation=False):
        @task(doc_md=told, on_failure_callback=shout, map_index_template=told)
        def fails(argument, params):
            assert params["login"] == told, "the mask replaced the default"
            logging.warning("was:%s", Variable.get("api_token"))
            with trace.get_tracer(__name__).start_as_current_span("login", attributes={"argument": argument}):
                raise ValueError(f"{argument} {BaseHook.get_connection('warehouse').get_uri()}")

        with TaskGroup("group", tooltip=told, prefix_group_id=False):
            bash = BashOperator(task_id="bash", bash_command='echo "was:{{ conn.warehouse.password }}"; echo')
        bash >> Label(told) >> [fails.expand(argument=[told]), Defers(task_id="defers")]
"""

BROKEN = """
    from airflow.sdk import DAG, BaseHook

    raise ValueError("was:" + BaseHook.get_connection("warehouse").password)
"""
