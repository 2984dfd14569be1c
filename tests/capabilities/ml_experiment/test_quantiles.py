import random

import pytest
from scipy import special

from loopx.capabilities.ml_experiment.quantiles import beta_quantile, student_quantile


def test_students_quantile_is_scipys():
    tails = [0.45, 0.25, 0.05, 0.025, *(10 ** (-n / 2) for n in range(2, 61))]
    for freedom in [*range(1, 61), 99, 500, 1001, 10_000, 100_000, 1_000_000]:
        ours = [student_quantile(freedom, tail) for tail in tails]
        assert ours == pytest.approx(-special.stdtrit(freedom, tails), rel=1e-11 if freedom < 1000 else 1e-8), freedom


def test_the_beta_quantile_is_scipys():
    rng = random.Random(1)
    cases = [(a, b, 0.025) for a in range(1, 41) for b in range(1, 41)]
    for _ in range(5000):  # a task that passes one of its thousand attempts counts as a thousandth
        cases.append((10 ** rng.uniform(-3, 5), 1 + 10 ** rng.uniform(-3, 5), rng.choice((1e-6, 0.025, 0.5))))
    for case in cases:
        assert beta_quantile(*case) == pytest.approx(special.betaincinv(*case), rel=1e-8, abs=1e-16), case
