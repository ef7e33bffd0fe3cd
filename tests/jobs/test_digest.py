import pytest

from fedtab.jobs import digest
from fedtab.jobs.digest import OUTSIDE
from fedtab.layout import PACKAGE


@pytest.mark.parametrize("name", OUTSIDE)
def test_what_digests_leave_out_exists(name):
    assert (PACKAGE / name).is_dir() or (PACKAGE / f"{name}.py").is_file()


@pytest.fixture
def read(here, monkeypatch):
    """Read a file of a package in this folder, as a new process would."""
    monkeypatch.setattr(digest, "PACKAGE", here / "fedtab")
    digest.NOTES.parent.mkdir(parents=True)

    def read(text):
        digest._notes.cache_clear()
        (here / "a.py").write_text(text)
        found = digest._read.__wrapped__(here / "a.py")
        digest.save_notes()
        return found

    yield read
    digest._notes.cache_clear()


def test_notes_spare_the_parsing_of_unchanged_files_only(read, monkeypatch):
    first = read("import b")
    assert read("import c") != first == read("import b")
    monkeypatch.setattr(digest, "_parse", lambda *_: ("parsed", ()))
    assert read("import b") == first
    monkeypatch.setattr(digest, "_OWN_SOURCE", b"another way to take digests")
    assert read("import b") == ("parsed", ())


@pytest.mark.parametrize("damage", ["", "3", "[1]", '{"a.py": 1}', '{"a.py": ["x"]}'])
def test_damaged_notes_are_ignored(read, damage):
    first = read("import b")
    digest.NOTES.write_text(damage)
    assert read("import b") == first


def test_a_digest_leads_to_the_modules_to_preload():
    modules = digest.entry_modules(digest.code_digest("train", "fedtab.trees.forest.server"))
    assert {"fedtab.runs.training", "fedtab.trees.forest.server"} < set(modules)
    assert "fedtab.runs.training.train" not in modules
