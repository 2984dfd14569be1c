"""Whether a candidate beats the baseline, when many are tried and each is looked at after every replicate.

The chance of a false promotion is a budget. It is divided among an endless line of candidates, and each candidate's
part among an endless line of looks, so no order of trying, peeking or stopping can overspend it.
"""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from loopx.capabilities.ml_experiment.quantiles import student_quantile

FIRST_LOOK = 3
HALF_SPENT_AFTER = 10
ORDINARY_RISK = 0.05


class Estimate(NamedTuple):
    """The mean of some values and their standard deviation, which is exactly 0 when they differ only by rounding."""

    n: int
    mean: float
    spread: float

    @staticmethod
    def of(values: Sequence[float]) -> "Estimate":
        mean = math.fsum(values) / len(values)
        spread = math.hypot(*(value - mean for value in values)) / math.sqrt(max(1, len(values) - 1))
        return Estimate(len(values), mean, 0.0 if spread <= 1e-9 * abs(mean) else spread)

    def margin(self, risk: float) -> float:
        """Half the width of Student's interval that misses on one side with probability `risk`."""
        return student_quantile(self.n - 1, risk) * self.spread / math.sqrt(self.n) if self.n > 1 else math.inf


class Verdict(NamedTuple):
    """`action` is replicate, promote or stop. The interval is for the gain; its ends are None until it is finite."""

    action: str
    reason: str
    pairs: int = 0
    gain: float | None = None
    low: float | None = None
    high: float | None = None


def share(earlier: int, count: int = 1) -> float:
    """The part of a budget that each of `count` newcomers gets after `earlier` others. All parts sum to under 1."""
    return HALF_SPENT_AFTER / (HALF_SPENT_AFTER + earlier) / (HALF_SPENT_AFTER + earlier + count)


def paired(baseline: Mapping[int, float], candidate: Mapping[int, float]) -> list[tuple[float, float]]:
    """Results matched by seed. Seeds that only one side has are matched as they came: as valid, but less sharp."""
    shared = [(baseline[seed], value) for seed, value in candidate.items() if seed in baseline]
    if len(shared) == len(candidate):
        return shared
    spare = (value for seed, value in baseline.items() if seed not in candidate)
    return shared + list(zip(spare, (value for seed, value in candidate.items() if seed not in baseline), strict=False))


def judge(gains: Sequence[float], risk: float, min_gain: float, max_replicates: int) -> Verdict:
    """Judge paired gains (positive is better). With no true gain, all looks together promote with chance <= `risk`."""
    if not gains:
        return Verdict("replicate", "no replicates to compare yet")
    seen = Estimate.of(gains)
    if seen.n < FIRST_LOOK:
        return Verdict(
            "replicate", f"{seen.n} of the {FIRST_LOOK} replicates needed for an interval", seen.n, seen.mean
        )
    risk_now = risk * share(seen.n - FIRST_LOOK)
    # A coarse metric can repeat one gain by luck: two tossed coins do so with chance 1/4 a replicate.
    lucky = seen.spread == 0 and 0.25**seen.n > risk_now
    margin = seen.margin(risk_now)
    interval = (None, None) if lucky else (seen.mean - margin, seen.mean + margin)
    last = seen._replace(n=max(seen.n, max_replicates))
    provable = min_gain + last.margin(risk * share(last.n - FIRST_LOOK))
    if not lucky and seen.mean - margin > min_gain:
        action, reason = "promote", "the whole interval shows a gain"
    elif seen.n >= max_replicates:
        action, reason = "stop", f"no gain shown in {seen.n} replicates"
    elif seen.mean + seen.margin(ORDINARY_RISK) <= provable and (seen.n >= 2 * FIRST_LOOK or seen.mean <= min_gain):
        action, reason = "stop", f"no gain, or one too small to show in {max_replicates} replicates"
    else:
        action, reason = "replicate", "the gain could still be noise"
    return Verdict(action, reason, seen.n, seen.mean, *interval)
