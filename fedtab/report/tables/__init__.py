"""One module per table. Each has `build(selection, title) -> Table`, and some take options."""
