"""Warm jobs, with small scripts of their own and a stand-in for Snakemake."""

import os
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

from fedtab.jobs.warm import caller
from fedtab.jobs.warm.dispatcher import COLD, Dispatcher
from fedtab.jobs.warm.libraries import FAMILIES, FIRST_USES, families_of
from fedtab.jobs.warm.request import caller_arguments
from fedtab.layout import PACKAGE

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux has warm jobs")

STUDY = """
import sys
from fedtab.jobs.warm.dispatcher import Dispatcher
dispatcher = Dispatcher()
dispatcher.start()
print(dispatcher.address, flush=True)
sys.stdin.read()
"""
LIBRARY = """
import os
IMPORTED_BY, THREADS, VALUE = os.getpid(), os.environ.get("OMP_NUM_THREADS"), 1
"""
SLEEPER = """
import os, time
try:
    print(os.getpid(), flush=True)
    time.sleep(60)
except KeyboardInterrupt:
    time.sleep(0.3)
    print("cleaned up")
    raise
"""


def heed_interrupts():
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # a shell's background job ignores them


class Study:
    def __init__(self, folder):
        self.folder = folder
        self.environment = {**os.environ, "PYTHONPATH": f"{folder}:{PACKAGE.parent}"}
        self.environment |= {"PYTHONDONTWRITEBYTECODE": "1", "PYTHONUNBUFFERED": "", COLD: ""}
        (folder / "library.py").write_text(LIBRARY)
        self.process = self._python("-c", STUDY, stdin=subprocess.PIPE, process_group=0)
        self.address = self.process.stdout.readline().strip()

    def _python(self, *arguments, variables=(), cwd=None, **options):
        return subprocess.Popen(
            [sys.executable, *arguments],
            cwd=cwd or self.folder,
            env=self.environment | dict(variables),
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            preexec_fn=heed_interrupts,
            **options,
        )

    def start(self, script, *arguments, modules="library", **options):
        path = self.folder / "script.py"
        path.write_text(f"import os, sys, library\n{script}")
        warm = [*caller_arguments(self.address), modules] if modules else []
        group = self.process.pid if self.process.poll() is None else None
        return self._python(*warm, path, *arguments, process_group=group, **options)

    def run(self, script, *arguments, **options):
        job = self.start(script, *arguments, **options)
        return *job.communicate(), job.returncode

    def ask(self, expression, **options):
        said, errors, status = self.run(f"print(repr(({expression})))", **options)
        assert (errors, status) == ("", 0)
        return eval(said)

    def sleeping_job(self):
        job = self.start(SLEEPER)
        return job, psutil.Process(int(job.stdout.readline()))


@pytest.fixture
def study(tmp_path):
    study = Study(tmp_path)
    yield study
    study.process.kill()
    study.process.communicate()


def assert_ends(process):
    for _ in range(1000):
        try:
            if process.status() == psutil.STATUS_ZOMBIE:
                return
        except psutil.NoSuchProcess:
            return
        time.sleep(0.02)
    pytest.fail(f"{process} goes on")


def test_jobs_share_one_import_and_nothing_that_they_change(study):
    study.run("library.VALUE = 2; os.environ['LEFT'] = '1'")
    facts = "library.IMPORTED_BY, os.getpid(), library.VALUE, os.environ.get('LEFT')"
    (server, first, *rest), (same_server, second, *_) = study.ask(facts), study.ask(facts)
    assert server == same_server
    assert len({server, first, second}) == 3
    assert rest == [1, None]


@pytest.mark.parametrize(
    "script",
    [
        "print(sys.argv, __name__, sys.path, os.getcwd(), sorted(os.listdir('/proc/self/fd')))",
        "print('out'); sys.exit('a reason')",
        "sys.exit(7)",
        "os.kill(os.getpid(), 15)",
        "import atexit, threading; atexit.register(print, 2); threading.Timer(0.1, print, [1]).start()",  # noqa: E501
        "import ctypes; ctypes.CDLL(None).puts(b'from C')",
        "library.left_open = open(os.dup(1), 'w'); library.left_open.write('buffered')",
    ],
)
def test_a_job_cannot_be_told_from_a_cold_one(study, script):
    arguments = ["two words", "", "Zürich", "a=b"]
    assert study.run(script, *arguments) == study.run(script, *arguments, modules="")


def test_an_error_fails_its_own_job_only(study):
    server = study.ask("library.IMPORTED_BY")
    _, errors, status = study.run("1 / 0")
    assert status == 1
    assert "ZeroDivisionError" in errors
    assert study.ask("library.IMPORTED_BY") == server


def test_libraries_are_imported_with_the_jobs_threads_and_folder(study):
    for threads in "121":
        assert study.ask("library.THREADS", variables={"OMP_NUM_THREADS": threads}) == threads
    assert study.ask("os.getcwd()", cwd=study.folder.parent) == str(study.folder.parent)


def test_each_job_has_its_own_random_numbers_and_memory_figure(study):
    facts = "__import__('numpy').random.random(), __import__('fedtab.memory').memory.peak_mb()"
    options = {"modules": "library,numpy.random"}
    first, before = study.ask(facts, **options)
    _, large = study.ask(f"(b'x' * 10**8, ({facts}))[1]", **options)
    second, after = study.ask(facts, **options)
    assert first != second
    assert large > max(before, after) + 90


def test_an_edited_module_is_imported_anew_and_later_jobs_are_warm_again(study):
    library = study.folder / "library.py"
    assert study.ask("library.VALUE") == 1
    before = library.stat()
    library.write_text(LIBRARY.replace(", 1\n", ", 2\n"))
    os.utime(library, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert study.ask("library.VALUE") == 2
    assert study.ask("library.VALUE, library.IMPORTED_BY != os.getpid()") == (2, True)


def test_a_module_that_is_edited_during_the_imports_is_not_kept(study):
    (study.folder / "editor.py").write_text(
        "import pathlib, time; time.sleep(0.02); pathlib.Path('library.py').write_text('VALUE = 2')"
    )
    study.run("", modules="library,editor")
    assert study.ask("library.VALUE") == 2


def test_a_broken_module_is_reported_by_the_job(study):
    (study.folder / "library.py").write_text("raise ValueError('broken')")
    _, errors, status = study.run("")
    assert status == 1
    assert errors.count("ValueError: broken") == 1


@pytest.mark.parametrize("whole_group", [True, False])
def test_ctrl_c_interrupts_a_job_once(study, whole_group):
    job, process = study.sleeping_job()
    if whole_group:
        for each in (process, process.parent()):
            each.send_signal(signal.SIGINT)
        time.sleep(0.05)
    job.send_signal(signal.SIGINT)
    assert job.communicate() == ("cleaned up\n", "")
    assert job.returncode == 130


def test_a_job_ends_with_its_caller_and_a_caller_with_its_server(study):
    job, process = study.sleeping_job()
    job.kill()
    assert_ends(process)
    job, process = study.sleeping_job()
    process.parent().kill()
    assert_ends(process)
    assert job.wait() == -signal.SIGKILL
    assert study.ask("library.IMPORTED_BY != os.getpid()")


@pytest.mark.parametrize("is_killed", [True, False])
def test_nothing_outlives_the_study_and_its_commands_then_run_cold(study, is_killed):
    job, process = study.sleeping_job()
    server = process.parent()
    if is_killed:
        study.process.kill()
    study.process.communicate()
    for each in (server, process):
        assert_ends(each)
    assert job.wait() == -signal.SIGKILL
    assert study.ask("library.IMPORTED_BY == os.getpid()")


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as another user")
def test_neither_end_deals_with_another_user(study):
    def as_other_user(act):
        os.seteuid(65534)
        try:
            act()
        finally:
            os.seteuid(0)

    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as link:
        as_other_user(lambda: link.connect(f"\0{study.address}"))
        link.settimeout(20)
        assert link.recv(16) == b""  # the user's own caller would be waited for
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as listener:
        study.address += "-other"
        listener.bind(f"\0{study.address}")
        as_other_user(listener.listen)
        job = study.start("")
        with listener.accept()[0] as link:
            assert link.recv(16) == b""
        assert job.wait() == 0


def test_a_jobs_child_process_is_warm_too(study):
    (study.folder / "worker.py").write_text(
        "import os, library\n"
        "from fedtab.federation.processes import serve\n"
        "if __name__ == '__main__':\n"
        "    serve(lambda asked: ([a, library.IMPORTED_BY != os.getpid()] for a in asked))"
    )
    script = (
        "from fedtab.federation.processes import ChildProcess\n"
        "child = ChildProcess('It', 'worker'); child.send(5); print(child.receive()); child.close()"
    )
    assert study.run(script) == ("[5, True]\n", "", 0)


def test_the_switch_leaves_the_command_as_it_is(monkeypatch):
    monkeypatch.delenv(COLD, raising=False)
    assert caller.__file__ in Dispatcher().arguments(["a"])
    monkeypatch.setenv(COLD, "1")
    assert Dispatcher().arguments(["a"]) == []


def test_trees_and_networks_never_share_a_server():
    kinds = ["nets.architectures.mlp", "nets.architectures.tabnet", "trees.forest.server"]
    assert len({families_of([f"fedtab.{kind}"]) for kind in kinds}) == 3
    assert families_of(["fedtab.nets.architectures.tabnet_parts"]) == {"fedtab.nets"}


@pytest.mark.parametrize("module", sorted({*FAMILIES, *FIRST_USES}))
def test_the_named_modules_exist(module):
    place = Path(PACKAGE.parent, *module.split("."))
    assert place.is_dir() or place.with_suffix(".py").is_file()
