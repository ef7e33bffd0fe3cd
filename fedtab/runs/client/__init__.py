"""Client code that every model shares. Server code imports none of it."""
