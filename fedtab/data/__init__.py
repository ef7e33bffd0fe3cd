"""A typed table, and its division among clients: the schema, the split, partitions and shards."""
