"""One module per kind of source.

Each defines `read(paths, entry)`, which gives a pandas.DataFrame, or a `Sheet` for each file.
"""
