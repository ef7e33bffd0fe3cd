"""What the recommended model flags, whether its probabilities hold, and how it serves subgroups."""

import math
from statistics import fmean

from fedtab.report.page.answer.case import Case
from fedtab.report.page.answer.sentences import score_text
from fedtab.report.phrases import counted, one_line, shorten
from fedtab.report.results.decisions import decision_of, subgroups_of
from fedtab.report.results.measures import MEASURES
from fedtab.report.statistics.intervals import score

FAIR_SLOPES = (0.8, 1.25)


def quoted(name: str) -> str:
    return f"“{shorten(one_line(name), 60)}”"


def flags(case: Case) -> list[str]:
    if not (decision := case.decision):
        return []
    positive, risk = quoted(decision.positive), f"{100 * decision.threshold:.3g}%"
    if decision.is_applied:
        rule = f"It flags a case as {positive} from a probability of {risk}, {decision.wording}."
    else:
        rule = f"It flags a case if {positive} is the more likely class."
    sentences = [rule, decision.note]
    if (test := decision.test) and test.rows[1].sum():
        counts = test.per_thousand()
        # Two digits even for a rare outcome, and parts that add up as they are printed.
        digits = max(0, 1 - math.floor(math.log10(counts["caught"] + counts["missed"])))
        caught, missed = (round(counts[name], digits) for name in ("caught", "missed"))
        others = 1000 - caught - missed
        flagged = min(counts["falsely_flagged"], others)
        low, high = test.interval("sensitivity")
        sentences += [
            f"\nOf 1,000 cases, {caught + missed:,.{digits}f} are {positive}. It catches "
            f"{caught:,.{digits}f} of them and misses {missed:,.{digits}f}.",
            f"\nOf the other {others:,.{digits}f}, it falsely flags {flagged:,.{digits}f}.",
            f"\nThe share that it catches is {test.sensitivity:.0%} (95% interval "
            f"{100 * low:.0f} to {100 * high:.0f}), from {test.rows[1].sum():,} such cases among "
            f"the stored model's test rows.{_over_repeats(case)}",
        ]
        if decision.rule is None and test.sensitivity < 0.5:
            sentences[0] += " To catch more, set “threshold” in the study; nothing is retrained."
    return sentences


def _over_repeats(case: Case) -> str:
    runs = (run for run in case.runs[case.choice.model] if run.status == "ok")
    tests = (found.test for run in runs if (found := decision_of(case.selection, run)))
    shares = [test.sensitivity for test in tests if test and test.rows[1].sum()]
    if len(shares) < 2:
        return ""
    least, most = f"{min(shares):.0%}", f"{max(shares):.0%}"
    span = f"is always {least}" if least == most else f"runs from {least} to {most}"
    return f" Over {len(shares)} repeats, it {span}."


def _mean_score(case: Case, name: str) -> float | None:
    values = [r.scores[name] for r in case.choice.records.values() if name in r.scores]
    return fmean(values) if values else None


def calibration(case: Case) -> list[str]:
    predicted, observed = (_mean_score(case, f"{side}_share") for side in ("predicted", "observed"))
    if predicted is None or observed is None:
        return []
    record = case.choice.record
    sentences = [
        f"On average it expects {100 * predicted:.3g}% of cases to be "
        f"{quoted(record.data.groups[1])}, and {100 * observed:.3g}% are."
    ]
    is_recalibrated = "recalibration" in record.details
    if found := score(case.choice.records, "calibration_slope"):
        slope, (low, high) = found.mean, FAIR_SLOPES
        fault = "too extreme" if slope < low else "too close to the mean" if slope > high else ""
        look = f"are {fault}" if fault else "are spread about right"
        sentences.append(
            f"On the test rows, its probabilities {look} (slope {slope:.2f}; 1 is ideal)."
        )
        if fault and not is_recalibrated and "privacy" not in record.details:
            sentences.append("“recalibrate: true” may mend that.")
    return [*sentences, "They were recalibrated on validation rows." * is_recalibrated]


def subgroups(case: Case) -> list[str]:
    groups, metric = subgroups_of(case.selection, case.choice.run), case.metric
    scores = {
        f"{quoted(group.column)} = {quoted(group.group)}": found.mean
        for group in groups
        if not (group.is_small or group.is_hidden)
        and (found := score(case.choice.records, metric, (group.column, group.group)))
    }
    sentences = []
    if len(scores) > 1:
        low, high = (
            f"{score_text(scores[name], metric)} for {name}"
            for name in (min(scores, key=scores.__getitem__), max(scores, key=scores.__getitem__))
        )
        sentences.append(f"Its {MEASURES[metric].name} ranges from {low} to {high}.")
    elif scores:
        [(name, value)] = scores.items()
        sentences.append(f"Its {MEASURES[metric].name} is {score_text(value, metric)} for {name}.")
    if rest := len(groups) - len(scores):
        verb = "has" if rest == 1 else "have"
        sentences.append(
            f"{rest:,} of {counted(len(groups), 'group')} {verb} too few cases to judge."
        )
    return sentences
