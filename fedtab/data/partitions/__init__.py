"""One module per way of dividing rows among clients (Li et al. 2022, NIID-Bench).

Each defines `draw_shares(data, clients, value, rng) -> Shares`; `value` is the number in the
partition's name. `vertical` divides columns instead, and defines `assign_columns`.
"""
