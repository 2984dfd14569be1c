"""Quantiles of the beta and Student distributions. SciPy has them, but loads for longer than a command may take."""

from functools import lru_cache
from math import exp, lgamma, log, log1p, sqrt


def _fraction(a: float, b: float, x: float) -> float:
    """x^a (1-x)^b / B(a, b) over the incomplete beta function: DLMF 8.17.22, by Lentz's method."""
    value, above, below, m = 1.0, 1.0, 0.0, 0
    while not m or abs(above * below - 1) > 1e-14:
        for term in (-(a + m) * (a + b + m) / (a + 2 * m), (m + 1) * (b - m - 1) / (a + 2 * m + 2)):
            step = term * x / (a + 2 * m + 1)
            above, below = 1 + step / above, 1 / (1 + step * below)
            value *= above * below
        m += 1
    return a * value


def _log_logistic(odds: float) -> float:
    return min(odds, 0) - log1p(exp(-abs(odds)))


def _log_odds(a: float, b: float, tail: float) -> float:
    """The quantile's log odds. In those the tail's log is concave, so Newton's steps rise to it from the asymptote."""
    scale = lgamma(a) + lgamma(b) - lgamma(a + b)
    odds, step = (log(tail * a) + scale) / a, 1.0
    while step > 1e-8:
        log_x, log_rest = _log_logistic(odds), _log_logistic(-odds)
        log_density = a * log_x + b * log_rest - scale
        if exp(log_x) < (a + 1) / (a + b + 2):  # beyond this, the other tail's fraction converges faster
            log_tail = log_density - log(_fraction(a, b, exp(log_x)))
        else:
            log_tail = log1p(-exp(log_density) / _fraction(b, a, exp(log_rest)))
        step = (log(tail) - log_tail) * exp(log_tail - log_density)
        odds += step
    return odds


def beta_quantile(a: float, b: float, tail: float) -> float:
    """The value below which Beta(a, b) falls with probability `tail`."""
    return exp(_log_logistic(_log_odds(a, b, tail)))


@lru_cache(maxsize=1 << 14)
def student_quantile(freedom: int, tail: float) -> float:
    """The value above which Student's t falls with probability `tail`, which is under a half."""
    return sqrt(freedom) * exp(-_log_odds(freedom / 2, 0.5, 2 * tail) / 2)
