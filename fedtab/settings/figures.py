"""Settings of a figure, with their defaults."""

from pydantic import Field

from fedtab.settings.base import Integer, Number, Settings


class FigureSettings(Settings):
    """Sizes are in inches. One that is not given grows with the number of panels."""

    width: Number | None = Field(None, ge=3, le=30)
    height: Number | None = Field(None, ge=2, le=30)
    dpi: Integer = Field(150, ge=50, le=600)
