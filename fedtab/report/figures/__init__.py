"""One module per figure. Each has `draw(selection, settings) -> Figure`."""
