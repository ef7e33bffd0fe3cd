"""A federation on loopback for the link's tests. Run as a script, this is its hub or a site."""

import ctypes
import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil

from fedtab.errors import FedtabError
from fedtab.sites import calls
from fedtab.sites.hub_process import LOCK, run_hub
from fedtab.sites.invitations import invitation_path, invite, read_invitation

ROOT = Path(__file__).parents[2]
QUICK_KEEPALIVES = {"PING_SECONDS": 1, "SILENCE_SECONDS": 2}


def free_port():
    with socket.socket() as trial:
        trial.bind(("127.0.0.1", 0))
        return trial.getsockname()[1]


def eventually(condition, seconds=20):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


class Federation:
    def __init__(self, folder, names, host="localhost"):
        self.folder, self.port, self._processes = folder, free_port(), []
        # Only a test that accepts its calls makes it work, so all others show that it is not used.
        self.proxy = socket.create_server(("127.0.0.1", 0))
        invite(folder, names, f"{host}:{self.port}", f"127.0.0.1:{self.port}")

    def invitation(self, name):
        return read_invitation(invitation_path(self.folder, name))

    def site(self, name, *flags):
        return self._start("site", invitation_path(self.folder, name), *flags)

    def hub(self, *flags):
        hub = self._start("hub", self.folder, *flags)
        assert "listens" in hub.stdout.readline()
        return hub

    def hub_process(self):
        """The running hub, whoever started it."""
        with suppress(FileNotFoundError, ValueError, psutil.Error):
            process = psutil.Process(int((self.folder / LOCK).read_text()))
            return process if str(self.folder) in process.cmdline() else None

    def close(self):
        self.proxy.close()
        if hub := self.hub_process():
            hub.kill()
        for process in self._processes:
            process.kill()
            process.communicate()

    def _start(self, *arguments):
        process = subprocess.Popen(
            [sys.executable, "-uP", __file__, *map(str, arguments)],
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            env=os.environ
            | {"PYTHONPATH": str(ROOT), "no_proxy": ""}
            | {"https_proxy": f"http://127.0.0.1:{self.proxy.getsockname()[1]}"},
        )
        self._processes.append(process)
        return process


def _site(path):
    from fedtab.sites.transport import attend

    invitation = read_invitation(path)

    def serve(connection):
        while True:
            match request := connection.receive():
                case str() if request == "name":
                    connection.send([invitation.name, os.getpid()])
                case [str("compute"), seconds]:
                    ctypes.PyDLL(None).sleep(seconds)  # holds the interpreter's lock throughout
                    connection.send("done")
                case [str("note"), file, content]:
                    Path(file).write_text(str(content.sum()))
                case [str("last"), content]:
                    return connection.send(content)
                case _:
                    connection.send(request)

    attend(invitation, serve, print)


if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.default_int_handler)  # background jobs inherit "ignore"
    if "quick" in sys.argv:
        vars(calls).update(QUICK_KEEPALIVES)
    try:
        _site(sys.argv[2]) if sys.argv[1] == "site" else run_hub(Path(sys.argv[2]), print)
    except FedtabError as error:
        sys.exit(f"Error: {error}")
