"""From raw files to shards: sources, reading, the schema, the split and the partitions."""
