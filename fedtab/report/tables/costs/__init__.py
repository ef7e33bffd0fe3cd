"""Tables of time, memory and traffic."""
