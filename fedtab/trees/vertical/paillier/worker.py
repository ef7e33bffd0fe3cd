"""A child process: it runs the functions of `pairs` until its standard input ends."""

from collections.abc import Iterator

from fedtab.federation.messages import Message
from fedtab.federation.processes import serve
from fedtab.memory import peak_mb
from fedtab.trees.vertical.paillier import pairs


def answer(requests: Iterator[Message]) -> Iterator[Message]:
    for function, arguments in requests:
        yield getattr(pairs, function)(**arguments), peak_mb()


if __name__ == "__main__":
    serve(answer)
