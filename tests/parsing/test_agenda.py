import pytest

from windvane.parsing.agenda import Agenda
from windvane.parsing.files import list_folder
from windvane.spec import DagSpec, ParsedFile


class Desk:
    def __init__(self, folder):
        self.folder = folder
        self.agenda = Agenda(interval=30)

    def save(self, *names, text="airflow dag"):
        for name in names:
            with (self.folder / name).open("a") as file:
                file.write(text)
        return {path.name for path in self.agenda.update(list_folder(self.folder))}

    def parse(self, name, *, now=0, seconds=0, **parsed):
        self.agenda.began(self.agenda.entries[self.folder / name])
        self.agenda.ended(self.folder / name, ParsedFile(**parsed), began_at=now - seconds, now=now)

    def due(self, now=0):
        return [entry.path.name for entry in self.agenda.due(now)]


@pytest.fixture
def desk(tmp_path):
    desk = Desk(tmp_path)
    desk.save("a.py", "b.py")
    return desk


def test_an_unchanged_file_waits_out_the_interval(desk):
    desk.parse("a.py", now=100)
    desk.parse("b.py", now=110)
    assert desk.save() == set()
    assert (desk.due(129), desk.due(130), desk.due(140)) == ([], ["a.py"], ["a.py", "b.py"])
    assert desk.agenda.next_due_at(130) == 140


def test_an_edited_file_goes_before_those_that_were_never_parsed(desk):
    desk.parse("a.py")
    assert desk.save("a.py") == {"a.py"}
    desk.save("b2.py", text="")
    assert desk.due() == ["a.py", "b.py"]


def test_a_helper_that_may_have_changed_during_the_parse_calls_for_one_more(desk):
    desk.parse("b.py")
    desk.save("helper.py", text="")
    for expected in (["a.py"], []):
        desk.parse("a.py", seconds=600, helpers=(str(desk.folder / "helper.py"),))
        assert desk.due() == expected


def test_a_new_module_gives_failed_files_another_try(desk):
    desk.parse("a.py", error="No module named 'helper'")
    desk.parse("b.py")
    desk.save("helper.py", text="")
    assert desk.due() == ["a.py"]


def test_an_id_that_one_file_gives_up_is_offered_to_the_other(desk):
    for name in ("a.py", "b.py"):
        desk.parse(name, dags=(DagSpec(dag_id="same"),))
    assert desk.due() == []
    desk.parse("a.py", dags=(DagSpec(dag_id="renamed"),))
    assert desk.due() == ["b.py"]
