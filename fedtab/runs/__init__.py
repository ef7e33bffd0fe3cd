"""One run: shards in; record, history, predictions and model out."""
