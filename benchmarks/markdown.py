"""Results as Markdown tables."""

from collections.abc import Iterable, Mapping, Sequence

from benchmarks.clock import Timing

TARGET_COLUMNS = ("Measured", "Target", "Verdict")


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    cells = ([str(cell).replace("|", r"\|") for cell in line] for line in lines)
    return "\n".join(f"| {' | '.join(line)} |" for line in cells)


def seconds(timing: Timing) -> str:
    """The median, with the least and the most."""
    if timing.missing:
        return f"missing: {timing.missing}"
    times = [sample.seconds for sample in timing.samples]
    return f"{timing.median:#.3g} ({min(times):#.3g} to {max(times):#.3g})"


def accuracy(timing: Timing) -> str:
    last = timing.samples[-1].accuracy if timing.samples else None
    return "" if last is None else f"{last:.1%}"


def timing_rows(case: Sequence[object], timings: Mapping[str, Timing]) -> list[list[object]]:
    return [[*case, name, seconds(timing), accuracy(timing)] for name, timing in timings.items()]


def verdict(is_met: bool) -> str:
    return "met" if is_met else "**missed**"


def faster(ours: Timing, peer: Timing, target: float) -> list[str]:
    wanted = f"at least {target:g}×"
    if peer.missing:
        return ["", wanted, "not measured"]
    ratio = peer.median / ours.median
    return [f"{ratio:.2f}× as fast", wanted, verdict(ratio >= target)]


def within(ours: Timing, peer: Timing, target: float) -> list[str]:
    wanted = f"at most {target:g}×"
    if peer.missing:
        return ["", wanted, "not measured"]
    ratio = ours.median / peer.median
    return [f"{ratio:.2f}× the time", wanted, verdict(ratio <= target)]
