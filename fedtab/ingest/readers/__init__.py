"""One module per kind of source.

Each defines `read(paths, spec)`, which gives a pandas.DataFrame, or a `Sheet` for each file.
"""
