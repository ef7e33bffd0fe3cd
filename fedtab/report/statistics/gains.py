"""What a model gains over a baseline on the same test rows: at each client, and over all."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import fmean
from typing import NamedTuple

import numpy as np

from fedtab.report.results.baselines import finished_by_seed
from fedtab.report.results.files import client_names
from fedtab.report.results.measures import MEASURES
from fedtab.report.results.scores import client_metric, client_scores
from fedtab.report.results.selection import Division, Selection
from fedtab.report.statistics.intervals import Estimate, client_gain, score
from fedtab.report.statistics.paired import Difference, gain, with_holm
from fedtab.report.statistics.recommendation import LOSS_OF_TASK, has_loss, validation_losses
from fedtab.runs.record import Record

PRIOR_ROWS = 200  # a client with this many validation rows trusts them as much as all clients' rows


class Gain(NamedTuple):
    seed: int
    client: int
    test_rows: int
    score: float
    solo_score: float
    gain: float


class Pair(NamedTuple):
    """The two runs, of one seed, that are compared on a client's test rows."""

    client: int
    own: Record
    baseline: Record


@dataclass(frozen=True)
class Contrast:
    """Scores are the clients' own, weighted by their test rows, and then averaged over seeds.

    Rows are not pooled for scoring: a pooled AUC would reward SOLO for knowing each row's site.
    Under `split: new-site` they are means over the held-out sites instead, like the gain.
    """

    metric: str
    pairs: Sequence[Pair]

    @property
    def seeds(self) -> set[int]:
        return {pair.own.seed for pair in self.pairs}

    @property
    def score(self) -> float:
        if self._at_new_sites:
            return self._at_new_sites.mean
        return self._mean([pair.own for pair in self.pairs])

    @property
    def baseline_score(self) -> float:
        if self._at_new_sites:
            return score_before(self.score, self.gain, self.metric)
        return self._mean([pair.baseline for pair in self.pairs])

    @property
    def baselines(self) -> Counter[str]:
        """How often each model is the baseline."""
        return Counter(pair.baseline.model for pair in self.pairs)

    @cached_property
    def gain(self) -> Difference:
        found = client_gain(self.pairs, self.metric)
        assert found is not None  # every pair has both scores
        return replace(found, p_holm=found.p_value)

    def against(self, records: Mapping[int, Record]) -> "Contrast | None":
        """The same model on the same rows, against another baseline."""
        shared = (pair for pair in self.pairs if pair.own.seed in records)
        return contrast([p._replace(baseline=records[p.own.seed]) for p in shared], self.metric)

    @cached_property
    def _at_new_sites(self) -> Estimate | None:
        if self.pairs[0].own.data.split != "new-site":
            return None
        return score({pair.own.seed: pair.own for pair in self.pairs}, self.metric)

    def _mean(self, records: Sequence[Record]) -> float:
        by_seed: dict[int, list[tuple[float, float]]] = {}
        for pair, record in zip(self.pairs, records, strict=True):
            own = pair.own.client_scores[pair.client]
            score = record.client_scores[pair.client][self.metric]
            by_seed.setdefault(record.seed, []).append((score, own["test_rows"]))
        return fmean(fmean(*zip(*each, strict=True)) for each in by_seed.values())


@dataclass(frozen=True)
class SiteGain:
    """Rows and scores are means over seeds. A site that lacks either score has no gain.

    alone: how often each SOLO model was its baseline.
    """

    site: str
    train_rows: float
    test_rows: float
    score: float | None
    solo_score: float | None
    gain: Difference | None
    alone: Counter[str]


def score_before(own: float, gained: Difference, metric: str) -> float:
    """The baseline's score, such that the gain is the difference of the two."""
    return own + gained.mean if MEASURES[metric].is_error else own - gained.mean


def contrast(pairs: Iterable[Pair], metric: str) -> Contrast | None:
    """Of the pairs in which both runs have the score, if there are any."""

    def has_score(record: Record, client: int) -> bool:
        return client < len(record.client_scores) and metric in record.client_scores[client]

    scored = [p for p in pairs if has_score(p.own, p.client) and has_score(p.baseline, p.client)]
    return Contrast(metric, scored) if scored else None


def against_solo(
    selection: Selection, division: Division, model: str, solo: str
) -> Contrast | None:
    """Against one SOLO model at every client."""
    own, alone = (finished_by_seed(selection.divisions[division], name) for name in (model, solo))
    pairs = (
        Pair(client, record, alone[seed])
        for seed, record in own.items()
        if seed in alone
        for client in range(len(record.client_scores))
    )
    return contrast(pairs, client_metric(selection, division))


def against_best_alone(selection: Selection, division: Division, model: str) -> Contrast | None:
    """Against the SOLO model, of any type, that each client would pick by its validation rows.

    Each seed chooses for itself, as the validation rows of one seed are test rows of another.
    """
    runs = selection.divisions[division]
    solos = {
        name: [run for run in own if run.status == "ok"]
        for name, own in runs.items()
        if selection.roles[name].is_alone
    }
    losses = validation_losses(selection, solos)
    records = {name: finished_by_seed(runs, name) for name in solos}
    pairs = []
    for seed, record in finished_by_seed(runs, model).items():
        candidates = [own[seed] for own in records.values() if seed in own]
        if not candidates:
            continue
        clients = len(record.client_scores)
        if all(map(has_loss, candidates)):
            picks = _expected_losses(candidates, clients).argmin(axis=0).tolist()
        else:  # records up to 0.2.0 have only the loss over all clients
            overall = [losses[each.model].get(seed, np.inf) for each in candidates]
            picks = [int(np.argmin(overall))] * clients
        pairs += [Pair(client, record, candidates[pick]) for client, pick in enumerate(picks)]
    return contrast(pairs, client_metric(selection, division))


def _expected_losses(candidates: Sequence[Record], clients: int) -> np.ndarray:
    """Each model's loss on a client's new rows, estimated from validation rows: [models, clients].

    A small site's own validation loss would pick badly, and so weaken the baseline, for two
    reasons. It is noisy, so it is shrunk towards the loss over all clients. And it flatters a model
    that chose its round on these very rows, which therefore pays Akaike's penalty for a parameter.
    """
    task = candidates[0].data.task
    name = LOSS_OF_TASK[task]
    expected = []
    known = [[name in scores for scores in _padded(each, clients)] for each in candidates]
    is_known = np.all(known, axis=0)  # a site may withhold its loss
    for record in candidates:
        own, overall = _padded(record, clients), record.valid_scores
        rows = np.array([scores.get("valid_rows", 0) for scores in own])
        loss = np.array([scores.get(name, 0.0) for scores in own])
        penalty = picks_its_round(record) * (2 * overall[name] if task == "regression" else 1)
        prior = overall[name] + penalty * np.count_nonzero(rows) / overall["valid_rows"]
        total = is_known * (rows * loss + penalty) + PRIOR_ROWS * prior
        expected.append(total / (is_known * rows + PRIOR_ROWS))
    return np.array(expected)


def _padded(record: Record, clients: int) -> list[dict[str, float]]:
    return [*record.client_valid_scores, *[{}] * clients][:clients]


def picks_its_round(record: Record) -> bool:
    return "patience" in record.settings and record.settings.get("keep") != "last"


def site_gains(selection: Selection, division: Division, found: Contrast) -> list[SiteGain]:
    """Empty unless each client is the same site in every seed."""
    records = list({pair.own.seed: pair.own for pair in found.pairs}.values())
    by_client: dict[int, list[Pair]] = {}
    for pair in found.pairs:
        by_client.setdefault(pair.client, []).append(pair)
    names = client_names(selection, division)
    own = {client: Contrast(found.metric, pairs) for client, pairs in by_client.items() if names}
    tests = with_holm({client: each.gain for client, each in own.items()})
    return [
        SiteGain(
            site=name,
            train_rows=fmean(sum(r.data.client_counts[client]) for r in records),
            test_rows=fmean(r.client_scores[client]["test_rows"] for r in records),
            score=each.score if each else None,
            solo_score=each.baseline_score if each else None,
            gain=tests.get(client),
            alone=each.baselines if each else Counter(),
        )
        for client, name in enumerate(names)
        for each in [own.get(client)]
    ]


def client_gains(
    records: Mapping[int, Record], alone: Mapping[int, Record], metric: str
) -> list[Gain]:
    """records, alone: by seed."""
    gains = []
    for seed, record in records.items():
        solo_scores = client_scores(alone[seed], metric) if seed in alone else {}
        for client, (own, rows) in client_scores(record, metric).items():
            if client in solo_scores:
                solo = solo_scores[client].score
                gains.append(Gain(seed, client, rows, own, solo, gain(own, solo, metric)))
    return gains
