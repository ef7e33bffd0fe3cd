"""The process behind a `benchmarks.release.Version`. It uses only what the release has too."""

import json
import os
import sys
from pathlib import Path

from benchmarks.clock import MissingError
from benchmarks.training import time_rounds
from benchmarks.workbench import Workbench


def serve() -> None:
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # what libraries print is no reply

    def hand_over(reply: object = None) -> str:
        print(json.dumps(reply), file=replies, flush=True)
        return sys.stdin.readline()

    def pause() -> None:
        hand_over()

    bench, request = Workbench(1, Path(), json.loads(sys.argv[1])), sys.stdin.readline()
    while request:
        arguments, settings = json.loads(request)
        try:
            job = bench.prepare(*arguments, **settings)
        except MissingError as reason:
            request = hand_over(str(reason))
            continue
        pause()
        laps, record = time_rounds(job, pause)
        request = hand_over([laps, record.costs, str(job.folder.absolute())])


if __name__ == "__main__":
    serve()
