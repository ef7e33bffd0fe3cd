"""What a model gains over training alone on the same test rows: at each client, and over all."""

from collections.abc import Mapping
from dataclasses import dataclass
from statistics import fmean
from typing import NamedTuple

from fedtab.report.results.baselines import finished_by_seed
from fedtab.report.results.files import site_names
from fedtab.report.results.scores import client_metric, client_scores
from fedtab.report.results.selection import Division, Selection
from fedtab.report.statistics.paired import Difference, gain, judge_gains, with_holm
from fedtab.runs.record import Record


class Gain(NamedTuple):
    seed: int
    client: int
    test_rows: int
    score: float
    solo_score: float
    gain: float


@dataclass(frozen=True)
class SiteGain:
    """Rows and scores are means over seeds. A site that lacks either score has no gain."""

    site: str
    train_rows: float
    test_rows: float
    score: float | None
    solo_score: float | None
    gain: Difference | None


def client_gains(
    records: Mapping[int, Record], alone: Mapping[int, Record], metric: str
) -> list[Gain]:
    """records, alone: by seed."""
    gains = []
    for seed, record in records.items():
        solo_scores = client_scores(alone[seed], metric) if seed in alone else {}
        for client, (score, rows) in client_scores(record, metric).items():
            if client in solo_scores:
                solo = solo_scores[client].score
                gains.append(Gain(seed, client, rows, score, solo, gain(score, solo, metric)))
    return gains


class AgainstSolo:
    def __init__(self, selection: Selection, division: Division, model: str, solo: str) -> None:
        self._selection, self._division = selection, division
        self._data = selection.data[division.dataset]
        self._alone = finished_by_seed(selection.divisions[division], solo)
        self.metric = client_metric(selection, division)
        records = finished_by_seed(selection.divisions[division], model)
        self._gains = client_gains(records, self._alone, self.metric)

    def overall(self) -> Difference | None:
        """The mean gain of the clients, weighted by their test rows.

        Rows are not pooled for scoring: a pooled AUC would reward SOLO for knowing each row's site.
        """
        means = [
            fmean([each.gain for each in gains], [each.test_rows for each in gains])
            for gains in self._by("seed").values()
        ]
        return judge_gains(means, self.metric, self._data, self._data.test_rows) if means else None

    def sites(self) -> list[SiteGain]:
        """Each site's gain. Empty unless each client is the same site in every seed."""
        records = list(self._alone.values())
        names = site_names(self._selection, self._division)
        if records and not names and self._division[1:] == ("natural", "sites"):
            names = [f"Client {n}" for n in range(len(records[0].client_scores))]
        if not records:
            return []
        by_client = self._by("client")
        tests = with_holm(
            {
                client: judge_gains(
                    [each.gain for each in gains],
                    self.metric,
                    self._data,
                    fmean(each.test_rows for each in gains),
                )
                for client, gains in by_client.items()
            }
        )
        return [
            SiteGain(
                site=name,
                train_rows=fmean(sum(r.data.client_counts[client]) for r in records),
                test_rows=fmean(r.client_scores[client]["test_rows"] for r in records),
                score=fmean(each.score for each in gains) if gains else None,
                solo_score=fmean(each.solo_score for each in gains) if gains else None,
                gain=tests.get(client),
            )
            for client, name in enumerate(names)
            for gains in [by_client.get(client)]
        ]

    def _by(self, field: str) -> dict[int, list[Gain]]:
        groups: dict[int, list[Gain]] = {}
        for each in self._gains:
            groups.setdefault(getattr(each, field), []).append(each)
        return groups
