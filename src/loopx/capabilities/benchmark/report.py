"""Pass rates with intervals, and paired comparisons. The task is the unit, as its attempts are not independent."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from itertools import combinations
from statistics import fmean, median
from typing import NamedTuple

from loopx.capabilities.benchmark.records import Job, Trial
from loopx.capabilities.ml_experiment.quantiles import beta_quantile
from loopx.capabilities.ml_experiment.statistics import Estimate
from loopx.kernel.errors import Refused
from loopx.kernel.text import line, plural

RISK = 0.05
SHOWN = 20


class TaskScore(NamedTuple):
    task: str
    passed: int
    scored: int
    errors: int


class Report(NamedTuple):
    arm: str
    passed: int
    failed: int
    errors: int
    pending: int
    timed_out: int
    pass_rate: float | None
    low: float
    high: float
    mean_reward: float | None
    usd: float | None
    """Null unless every trial whose agent ran reported it, and likewise `tokens`."""
    tokens: float | None
    median_agent_seconds: float | None
    trial_seconds: float
    tasks: list[TaskScore]
    error_causes: dict[str, int]

    @property
    def exit_status(self) -> int:
        return 3 if self.errors else 0

    def headline(self) -> str:
        rate = "no scored trial"
        if self.pass_rate is not None:
            rate = f"pass rate {self.pass_rate:.1%} (95% interval {self.low:.1%} to {self.high:.1%})"
        return (
            f"{self.arm}: {rate}\n  {self.passed} passed, {self.failed} failed, "
            f"{plural(self.errors, 'infrastructure error')} (not in the rate), {self.pending} not run; "
            f"{self.timed_out} reached the agent's time limit\n  mean reward {_show(self.mean_reward, '{:.3g}')}, "
            f"cost {_show(self.usd, '${:,.2f}')}, tokens {_show(self.tokens, '{:,.0f}')}, "
            f"median agent time {_show(self.median_agent_seconds, '{:.1f} s')}, all trials {self.trial_seconds:,.0f} s"
        )

    def __str__(self) -> str:
        rows = [
            f"  {t.passed}/{t.scored}  {t.task}" + f"  ({plural(t.errors, 'error')})" * bool(t.errors)
            for t in self.tasks
        ]
        rows[SHOWN:] = [f"  and {len(rows) - SHOWN} more tasks, which --format json lists"] * (len(rows) > SHOWN)
        causes = [f"  error x{count}: {cause}" for cause, count in self.error_causes.items()]
        return "\n".join([self.headline(), *rows, *causes])


class Difference(NamedTuple):
    """`second` minus `first`, over the unchanged tasks that both scored."""

    first: str
    second: str
    tasks: int
    left_out: int
    wins: int
    losses: int
    difference: float
    low: float
    high: float
    better: str | None

    def __str__(self) -> str:
        verdict = f"{self.better} is better" if self.better else "no difference shown"
        return (
            f"{self.second} against {self.first}: {self.difference:+.1%} ({self.low:+.1%} to {self.high:+.1%}), "
            f"{verdict}\n  {plural(self.tasks, 'task')}: {self.wins} better, {self.losses} worse; "
            f"{self.left_out} left out as changed, or unscored in one arm"
        )


class Comparison(NamedTuple):
    arms: list[Report]
    pairs: list[Difference]

    def __str__(self) -> str:
        return "\n".join([*(arm.headline() for arm in self.arms), "", *map(str, self.pairs)])


def _show(value: float | None, form: str) -> str:
    return "unknown" if value is None else form.format(value)


def _total(values: Sequence[float | None]) -> float | None:
    return None if None in values or not values else sum(filter(None, values))


def _by_task(job: Job, score: Callable[[float], float] = lambda reward: reward >= 1) -> dict[str, float]:
    scores = defaultdict(list)
    for trial in job.trials:
        if trial.reward is not None:
            scores[trial.task].append(score(trial.reward))
    return {task: fmean(values) for task, values in scores.items()}


def _passed(trial: Trial) -> bool:
    return trial.reward is not None and trial.reward >= 1


def report(name: str, job: Job) -> Report:
    rates, ran = _by_task(job), [trial for trial in job.trials if trial.agent_seconds]
    hits, misses = sum(rates.values()), len(rates) - sum(rates.values())
    passed = Counter(trial.task for trial in job.trials if _passed(trial))
    errors = Counter(trial.task for trial in job.trials if trial.error)
    finished = Counter(trial.task for trial in job.trials)
    tasks = [TaskScore(task, passed[task], finished[task] - errors[task], errors[task]) for task in job.tasks]
    low = beta_quantile(hits, misses + 1, RISK / 2) if hits else 0.0  # Clopper and Pearson's interval
    high = 1 - beta_quantile(misses, hits + 1, RISK / 2) if misses else 1.0
    return Report(
        name,
        passed.total(),
        finished.total() - passed.total() - errors.total(),
        errors.total(),
        len(job.tasks) * job.attempts - finished.total(),
        sum(trial.timed_out for trial in job.trials),
        hits / len(rates) if rates else None,
        low,
        high,
        fmean(_by_task(job, float).values()) if rates else None,
        _total([trial.usd for trial in ran]),
        _total([trial.tokens for trial in ran]),
        median(trial.agent_seconds for trial in ran) if ran else None,
        sum(trial.seconds for trial in job.trials),
        sorted(tasks, key=lambda task: (task.passed / (task.scored or 1), task.task)),
        dict(Counter(line(trial.error, 300) for trial in job.trials if trial.error).most_common(5)),
    )


def compare(jobs: dict[str, Job]) -> Comparison:
    """Every pair of arms. The intervals hold together with 95% confidence."""
    pairs, names = [], list(combinations(jobs, 2))
    for first, second in names:
        old, new = _by_task(jobs[first]), _by_task(jobs[second])
        gains = [new[t] - old[t] for t in old if t in new and jobs[first].tasks[t] == jobs[second].tasks[t]]
        if not gains:
            reason = f"{first} and {second} scored no identical task, so they cannot be compared."
            raise Refused("nothing_shared", reason, "loopx benchmark run --help")
        # One imagined win and one loss (after Bonett and Price) keep a few like results from looking certain.
        adjusted, mean = Estimate.of([*gains, 1, -1]), fmean(gains)
        margin = adjusted.margin(RISK / 2 / len(names))
        low, high = max(-1, min(mean, adjusted.mean - margin)), min(1, max(mean, adjusted.mean + margin))
        left_out = len(jobs[first].tasks | jobs[second].tasks) - len(gains)
        counts = len(gains), left_out, sum(gain > 0 for gain in gains), sum(gain < 0 for gain in gains)
        better = second if low > 0 else first if high < 0 else None
        pairs.append(Difference(first, second, *counts, mean, low, high, better))
    return Comparison([report(name, job) for name, job in jobs.items()], pairs)
