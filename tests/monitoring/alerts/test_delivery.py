import threading
from datetime import timedelta

import pytest
from apprise.plugins import pagerduty, slack

from monitoring.alerts import actions, quoting, sending, services
from monitoring.models import Delivery
from orchestrator.logs import Log
from tests.orchestrator.engine import task
from tests.support.inboxes import Webhook, mail_server
from tests.support.waiting import wait_for

HOSTILE = "ValueError: <b>x</b> <!channel> @everyone [pay](http://example.com)\r\nBcc: thief@example.com"


def fire(site, *urls, message="ValueError: no rows"):
    for url in urls:
        site.rule(url=url, gather_seconds=0)
    site.load("etl", task("load"))
    site.fail(site.trigger("etl"), "load", message, log="<script>last line</script>\n")
    site.watch()


def recover(site):
    site.run_through(site.trigger("etl"))
    site.watch()


def test_a_mail_server_gets_the_notice_as_plain_text(site):
    with mail_server() as mailbox:
        fire(site, mailbox.url, message=HOSTILE)
        site.send_notices()
    (message,) = mailbox.messages
    assert (mailbox.recipients, message["Bcc"]) == (["ops@example.com"], None)
    assert message["Subject"].startswith("Firing: ValueError: <b>x</b> <!channel> @everyone")
    assert message.get_content_type() == "text/plain"
    assert "<script>last line</script>" in message.get_content()


def test_users_text_pings_nobody_and_links_nowhere_in_slack(site, webhook, monkeypatch):
    monkeypatch.setattr(slack.NotifySlack, "webhook_url", f"http://{webhook.address}")
    fire(site, "slack://T000/B000/XXXX?image=no", message=HOSTILE)
    site.send_notices()
    (shown,) = webhook.accepted[0]["attachments"]
    for text in shown["title"], shown["text"]:
        assert "&lt;!channel&gt; @\u200beveryone [pay]\u200b(http" in text


def test_pagerduty_resolves_the_incident_that_was_opened(site, webhook, monkeypatch):
    monkeypatch.setitem(pagerduty.PAGERDUTY_API_LOOKUP, "us", f"http://{webhook.address}")
    fire(site, "pagerduty://integration@apikey")
    recover(site)
    site.send_notices()
    opened, closed = webhook.accepted
    assert (opened["event_action"], closed["event_action"]) == ("trigger", "resolve")
    assert opened["dedup_key"] == closed["dedup_key"]


def test_a_refused_notice_is_tried_ever_less_often_and_its_recovery_waits_behind_it(site, webhook):
    webhook.status = 503
    fire(site, webhook.url)
    recover(site)
    for seconds, attempts in [(0, 1), (9, 1), (1, 2), (19, 2), (1, 3)]:
        site.wait(seconds=seconds)
        site.send_notices()
        assert len(webhook.asked) == attempts
    assert "503" in Delivery.objects.earliest("pk").error
    webhook.status = 200
    site.wait(seconds=40)
    site.send_notices()
    assert [notice["type"] for notice in webhook.accepted] == ["failure", "success"]
    assert set(Delivery.objects.values_list("state", "error")) == {("sent", "")}


def test_a_notice_is_given_up_at_last_and_can_be_sent_again(site, webhook):
    webhook.status = 404
    fire(site, webhook.url)
    Delivery.objects.update(attempts=sending.ATTEMPTS - 1)
    site.send_notices()
    assert Delivery.objects.get().state == "failed"
    webhook.status = 200
    actions.send_again(Delivery.objects.get(), actor="ana")
    site.send_notices()
    assert len(webhook.accepted) == 1


def test_a_notice_outlives_a_sender_that_dies_while_sending_it(site, webhook, monkeypatch):
    def die(*_):
        raise SystemExit

    fire(site, webhook.url)
    as_a_rival_read_it = Delivery.objects.get()
    with monkeypatch.context() as patch, pytest.raises(SystemExit):  # noqa: PT012
        patch.setattr(services, "send", die)
        site.send_notices()
    sending.attempt(as_a_rival_read_it)
    site.clock.shift(sending.LOST_AFTER - timedelta(seconds=1))
    site.send_notices()
    assert webhook.asked == []
    site.clock.shift(1)
    site.send_notices()
    assert len(webhook.accepted) == 1


def test_a_log_store_that_hangs_holds_up_neither_the_watch_nor_the_notice(site, webhook, monkeypatch):
    released = threading.Event()

    def hang(*_):
        assert released.wait(60)
        raise OSError

    monkeypatch.setattr(Log, "read", hang)
    monkeypatch.setattr(quoting, "PATIENCE_SECONDS", 0.01)
    fire(site, webhook.url)
    site.send_notices()
    released.set()
    assert webhook.accepted[0]["message"].endswith("The last lines from etl / load:\nValueError: no rows")


def test_a_channel_that_hangs_holds_up_neither_the_watch_nor_another_channel(site, webhook):
    with Webhook() as hanging:
        hanging.answering.clear()
        fire(site, hanging.url + "?rto=40", webhook.url)
        sending.Couriers().dispatch()
        wait_for(lambda: hanging.asked and webhook.accepted, "both notices")
        assert hanging.accepted == []
        hanging.answering.set()
        wait_for(lambda: Delivery.objects.filter(state="sent").count() == 2, "both deliveries")
