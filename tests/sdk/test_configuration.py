import pytest

from airflow.configuration import conf
from airflow.exceptions import AirflowConfigException


@pytest.fixture(autouse=True)
def config_file(monkeypatch, tmp_path):
    (tmp_path / "airflow.cfg").write_text(
        "[shop]\nsize = 3\nopen = true\ntills = a, b\n[core]\nsql_alchemy_conn = postgresql://me:hunter2@db/x\n"
    )
    monkeypatch.setenv("AIRFLOW_CONFIG", str(tmp_path / "airflow.cfg"))


def test_users_read_their_own_sections(monkeypatch):
    monkeypatch.setenv("AIRFLOW__SHOP__RATE", "0.5")
    assert (conf.getint("shop", "size"), conf.getfloat("SHOP", "Rate")) == (3, 0.5)
    assert conf.getboolean("shop", "open") is True
    assert conf.getlist("shop", "tills") == ["a", "b"]
    assert conf.getsection("shop") == {"open": "true", "rate": "0.5", "size": "3", "tills": "a, b"}


def test_our_settings_answer_with_their_defaults_under_old_names_too():
    assert conf.getint("api", "port") == conf.getint("webserver", "web_server_port") == 8080


def test_the_kubernetes_settings_that_dags_read_have_airflows_defaults(monkeypatch):
    assert conf.get("kubernetes_executor", "NAMESPACE") == "default"
    monkeypatch.setenv("AIRFLOW__KUBERNETES_EXECUTOR__NAMESPACE", "data")
    assert conf.get("kubernetes_executor", "namespace") == "data"


def test_a_missing_or_malformed_value_is_named():
    assert not conf.has_option("shop", "colour")
    assert conf.getboolean("shop", "colour", fallback=False) is False
    with pytest.raises(AirflowConfigException, match="Set AIRFLOW__SHOP__COLOUR"):
        conf.get("shop", "colour")
    with pytest.raises(AirflowConfigException, match=r"\[shop\] open is 'true'. Write a whole number"):
        conf.getint("shop", "open")


@pytest.mark.parametrize(
    "name", [("database", "sql_alchemy_conn"), ("Core", "SQL_ALCHEMY_CONN"), ("core", "fernet_key_cmd")]
)
def test_a_secret_is_never_shown(monkeypatch, name):
    monkeypatch.setenv("AIRFLOW__CORE__FERNET_KEY_CMD", "echo hunter2")
    with pytest.raises(AirflowConfigException, match="is a secret"):
        conf.get(*name)
    assert conf.get(*name, fallback="hidden") == "hidden"
    assert "hunter2" not in str(conf.as_dict())
