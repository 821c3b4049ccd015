import pytest

from tests.support.waiting import wait_for

pytestmark = pytest.mark.slow


def test_a_task_whose_message_is_lost_is_sent_again_and_runs_once(start):
    site = start("celery")
    site.open("work")
    site.kill("worker")
    run = site.trigger("held")
    wait_for(lambda: site.redis.client().llen("default"), "the message")

    site.redis.stop()
    assert "cannot be reached" in site.wait_for_reason("broker_down")
    site.redis.start()
    site.start("worker")

    assert site.wait_for_run(run)["state"] == "success"
    assert (site.tries(), len(site.marks("began"))) == ([(1, "success")], 1)


def test_a_message_that_is_delivered_again_leaves_the_running_task_alone(start):
    site = start("celery")
    site.kill("worker")
    run = site.trigger("held")
    broker = site.redis.client()
    message = wait_for(lambda: broker.lindex("default", 0), "the message")
    site.start("worker")
    first = site.wait_for_process("began")

    site.start("worker#2", "--queues", "other", settings={"logging.logging_level": "DEBUG"})
    broker.lpush("other", message)
    wait_for(lambda: "another worker has it" in site.output("worker#2"), "its claim to fail")
    site.open("work")

    assert site.wait_for_run(run)["state"] == "success"
    assert site.marks("began") == site.marks("finished") == [str(first.pid)]
    assert site.task_log(run, "work").count("working") == 1


def test_a_worker_outlives_a_restart_of_the_broker(start):
    site = start("celery")
    running = site.trigger("held")
    site.wait_for_process("began")
    site.redis.restart()
    site.open("work")
    assert [site.wait_for_run(run)["state"] for run in (running, site.trigger("held"))] == ["success"] * 2
