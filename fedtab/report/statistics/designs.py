"""What each split asks, and how its intervals are made, in words for the report."""

from dataclasses import dataclass

from fedtab.runs.record import DataSummary


@dataclass(frozen=True)
class Design:
    """name: the `split`. needs: what an interval takes, to explain where there is none."""

    name: str
    question: str
    method: str
    needs: str

    @property
    def subgroup_method(self) -> str:
        if self.name != "new-site":
            return self.method
        return (
            "Each seed holds out other sites. A group's intervals come from the corrected "
            "resampled t-test over seeds."
        )


def design_of(data: DataSummary) -> Design:
    if data.split == "time":
        return Design(
            data.split,
            f"How well does a model trained on earlier rows do on those from {data.test_from} on?",
            "Every seed has the same test rows, so intervals come from a jackknife that leaves out "
            "one of 20 blocks of them at a time, and from the spread between seeds if there are "
            "several. They describe this test period, and not the ones after it.",
            "more test rows",
        )
    if data.split == "new-site":
        return Design(
            data.split,
            "How well does a model do at sites that took no part in its training?",
            "Each seed holds out other sites. Their scores are combined by a random-effects model "
            "with Hartung-Knapp intervals, which describe the average over sites like these.",
            "scores from two held-out sites or more",
        )
    return Design(
        data.split,
        "How well does a model do on further rows like those that it was trained on?",
        "Each seed draws other test rows at random. Intervals come from the corrected resampled "
        "t-test over seeds, and say nothing about later rows or other sites.",
        "two seeds or more",
    )
