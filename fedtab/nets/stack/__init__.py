"""The stacked engine, which trains many clients' copies of a network in one batched step."""
