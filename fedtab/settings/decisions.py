"""What turns a model's probabilities into decisions."""

from typing import Annotated, Any, Literal

from pydantic import PlainValidator

DECISION_KEYS = ("threshold", "recalibrate")  # of a study, and of each data set
ThresholdRule = float | Literal["balanced"] | dict[str, float]


def _is_share(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool) and 0 < value <= 1


def _known_rule(value: Any) -> ThresholdRule:
    if isinstance(value, dict) and set(value) in ({"sensitivity"}, {"specificity"}):
        if not all(map(_is_share, value.values())):
            raise ValueError("should have a share above 0 and up to 1, such as 0.9")
        return {name: float(share) for name, share in value.items()}
    if value == "balanced" or (_is_share(value) and value < 1):
        return value
    raise ValueError(
        "should be {sensitivity: 0.9}, {specificity: 0.95}, balanced, or a probability between "
        "0 and 1"
    )


Threshold = Annotated[Any, PlainValidator(_known_rule)]
