"""One module per kind of source. Each defines `read(paths, entry) -> pandas.DataFrame`."""
