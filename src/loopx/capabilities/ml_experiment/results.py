"""Reads metrics from what a command printed, and runs from CSV, JSON Lines or JSON as people and trackers save them."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from loopx.capabilities.ml_experiment.ledger import Result
from loopx.providers.tables import Row, bad_file, column_key, decode, read_table

MAX_BYTES = 100 << 20
CANDIDATE_COLUMNS = ("candidate", "variant", "arm", "method", "model", "config", "experiment", "name", "run_name")
SEED_COLUMNS = ("seed", "random_seed", "replicate", "fold")
GOOD_STATES = ("", "ok", "done", "finished", "complete", "completed", "success", "succeeded", "passed")
LIVE_STATES = ("running", "pending", "queued", "scheduled")
BAD_STATES = ("failed", "fail", "failure", "error", "crashed", "crash", "killed", "timeout", "oom", "cancelled")
_SUMMARY = re.compile(r"(?i)(?:grand |sub)?total|sum|mean|average|avg|median|std|stdev")
_NO_VALUE = re.compile(r"(?i)|[-+]?(?:nan|inf(?:inity)?|∞)|n/?a|n\.a\.|null|none|\\n|[-–—?.]|#.*|fail(?:ed)?|error")
_GROUPED = {".": r"[-+]?[1-9]\d{0,2}(?:,\d\d\d?)*,\d{3}(?:\.\d*)?", ",": r"[-+]?[1-9]\d{0,2}(?:\.\d{3})+(?:,\d*)?"}
_PLAIN = r"[-+]?(?:\d+[{0}]?\d*|[{0}]\d+)(?:[eE][-+]?\d+)?"
_TYPOGRAPHY = str.maketrans({"−": "-", "–": "-", " ": "", "\xa0": "", "\u202f": "", "'": "", "’": ""})


def _number(text: str, point: str) -> float | None:
    """`text` as a number whose decimal mark is `point`. 91% is 0.91, as in a spreadsheet."""
    text = text.translate(_TYPOGRAPHY)
    digits = text.removesuffix("%")
    if re.fullmatch(_GROUPED[point], digits):
        digits = digits.replace("," if point == "." else ".", "")
    if not re.fullmatch(_PLAIN.format(point), digits):
        return None
    return float(digits.replace(",", ".")) / (100 if text.endswith("%") else 1)


def _decimal_mark(cells: Sequence[tuple[int, str]], name: str, delimiter: str) -> str:
    """The one mark under which every cell is a number."""
    marks, doubt = {".", ","}, None
    for line, text in cells:
        readings = {point: value for point in marks if (value := _number(text, point)) is not None}
        if not readings:
            raise bad_file(name, line, f"{text!r} is not a number, or not written like those above it")
        marks = set(readings)
        if len(set(readings.values())) > 1 and ("," in text or delimiter == ";"):
            doubt = doubt or (line, text)
    if len(marks) > 1 and doubt:
        raise bad_file(name, doubt[0], f"{doubt[1]!r} may have decimals or thousands; say which with --decimal")
    return max(marks)


def _flat(value: Mapping[str, object], prefix: str = "") -> Iterator[tuple[str, str]]:
    for key, item in value.items():
        if isinstance(item, dict):
            yield from _flat(item, f"{prefix}{key}_")
        else:
            yield column_key(prefix + key), str(int(item) if isinstance(item, bool) else "" if item is None else item)


def _json_rows(text: str, name: str) -> list[Row]:
    rows, at, line, decoder, gap = [], 0, 1, json.JSONDecoder(), re.compile(r"(?:[\s,\[\]]+|(?:#|//).*)*")
    while (start := gap.match(text, at).end()) < len(text):  # type: ignore[union-attr]
        line += text.count("\n", at, start)
        try:
            value, at = decoder.raw_decode(text, start)
            rows.append(Row(line, dict(_flat(value))))
        except (ValueError, AttributeError, RecursionError) as error:
            cause = getattr(error, "msg", "a bare value")
            raise bad_file(name, line, f"this is not a whole JSON object ({cause})") from None
        line += text.count("\n", start, at)
    return rows


def _spellings(name: str) -> list[str]:
    return [prefix + column_key(name) for prefix in ("", "metrics_", "params_", "config_", "summary_", "results_")]


def _column(columns: Mapping[str, object], names: Sequence[str]) -> str | None:
    return next((key for name in names for key in _spellings(name) if key in columns), None)


def _scored(values: Mapping[str, float | None]) -> tuple[dict[str, float], str | None]:
    finite = {name: value for name, value in values.items() if value is not None and abs(value) < 1e150}
    lacking = [name for name in values if name not in finite]
    return ({}, f"no finite value for {', '.join(lacking)}") if lacking else (finite, None)


def read_output(output: str, metrics: Sequence[str]) -> tuple[dict[str, float], str | None]:
    """Each metric's last value, from lines that are JSON objects or hold `name=value` or `name: value`."""
    cells: dict[str, str] = {}
    for text in re.split(r"\n(?![ \t}\]])", output):  # an indented object stays in one piece
        try:
            found = dict(_flat(json.loads(text)))
        except (ValueError, AttributeError, RecursionError):
            pairs = re.findall(r"""(?<![\w/.@-])([\w/.@-]+)["']? *[=:] *([^\s;}]*[^\s;},])""", text)
            found = {column_key(key): value for key, value in pairs}
        cells |= {metric: found[key] for metric in metrics if (key := _column(found, [metric]))}
    return _scored({metric: _number(cells.get(metric, ""), ".") for metric in metrics})


def read_results(
    path: Path, metrics: Sequence[str], candidate: str | None, column: str | None, decimal: str | None
) -> tuple[list[Result], list[int]]:
    """The runs in a file, and the lines that were passed over as titles, summaries or unfinished runs."""
    name = path.name
    try:
        if path.stat().st_size > MAX_BYTES:
            raise bad_file(name, None, f"results files may have up to {MAX_BYTES >> 20} MB")
        text = decode(path.read_bytes(), name)
    except OSError as error:
        raise bad_file(path, None, str(error.strerror)) from None
    skipped: list[int]
    if path.suffix.lower() in (".json", ".jsonl", ".ndjson") or re.match(r"[\s\[]*\{", text):
        rows, delimiter, skipped, decimal = _json_rows(text, name), "", [], decimal or "."
    else:
        _, rows, delimiter, skipped = read_table(text, name, _spellings(metrics[0])[:2])
    if not (columns := {key: None for row in rows for key in row.cells}):
        raise bad_file(name, None, "it holds no runs")

    def find(*names: str) -> str:
        if not (key := _column(columns, names)):
            hint = "; name it with --candidate-column, or the one candidate with --candidate" * (len(names) > 1)
            raise bad_file(name, None, f"no row has {names[0]!r} (found: {', '.join(list(columns)[:20])}){hint}")
        return key

    keys = {metric: find(metric) for metric in metrics}
    who = find(column) if column else _column(columns, ["candidate"]) if candidate else find(*CANDIDATE_COLUMNS)
    seed_key, state_key = _column(columns, SEED_COLUMNS), _column(columns, ["status", "state"])
    runs = []
    for line, cells in rows:
        label, seed, state = (cells.get(key or "", "").strip() for key in (who, seed_key, state_key))
        summary = _SUMMARY.fullmatch(seed) or (_SUMMARY.fullmatch(label) and (not seed or "total" in label.lower()))
        if summary or state.lower() in LIVE_STATES or (candidate and who and label != candidate):
            skipped.append(line)
        elif not (label or candidate) or (seed_key and not re.fullmatch(r"-?\d{1,18}(?:[.,]0+)?", seed)):
            raise bad_file(name, line, f"a run needs a candidate and a whole-number seed, not {label!r} and {seed!r}")
        elif state.lower() not in GOOD_STATES + BAD_STATES:
            raise bad_file(name, line, f"cannot tell whether a run that is {state!r} succeeded; write ok or failed")
        else:
            written = {m: cell for m, key in keys.items() if not _NO_VALUE.fullmatch(cell := cells.get(key, ""))}
            runs.append((line, candidate or label, int(re.split("[.,]", seed)[0]) if seed else None, state, written))
    numbers = [(line, cell) for line, *_, written in runs for cell in written.values()]
    point = decimal or _decimal_mark(numbers, name, delimiter)
    results = []
    for line, label, number, state, written in runs:
        values = {metric: _number(written[metric], point) if metric in written else None for metric in metrics}
        if bad := [written[metric] for metric in written if values[metric] is None]:
            raise bad_file(name, line, f"{bad[0]!r} is not a number")
        outcome = ({}, f"its status is {state}") if state.lower() in BAD_STATES else _scored(values)
        results.append(Result(label, number, *outcome))
    return results, sorted(skipped)
