"""The parts of the benchmark. Each has `run(bench)`, which yields Markdown."""
