"""What the figures share: style, panels, score axes and training curves."""
