"""Millrace against itself: its slowest step, a small budget, and tuning."""

import json
from dataclasses import asdict, replace
from pathlib import Path

from benchmark.bench import MIB, UNTUNED, Bench, Figures
from benchmark.checking import Output, check_sample, within_tolerance
from benchmark.timing import measure, measure_in_turn

STEPS_HEADING = "workload  whole s  start-up s  slowest step       s  ratio  resident MiB"
BUDGET_HEADING = "workload  default s  capped s  speed kept  resident MiB"
TUNING_HEADING = "workload  untuned s  tuned s  untuned speed  winner"

CAPS = ("--device-memory", "256MiB", "--host-memory", "256MiB")


def _faults(bench: Bench, name: str, source: Path) -> list[str]:
    fault = check_sample(Output(name, source, bench.output), within_tolerance)
    return [f"Millrace's output is wrong: {fault}"] if fault else []


def against_slowest_step(bench: Bench, name: str) -> Figures:
    """Start-up is the whole process of the same job on one tile."""
    one_tile = replace(bench, size=(512, 512)).input_for(name)
    start_up = measure(bench.run([*bench.job(name, one_tile), *UNTUNED]), bench.output, bench.runs)
    source = bench.input_for(name)
    whole = measure(bench.run([*bench.job(name, source), *UNTUNED]), bench.output, bench.runs)

    report = bench.report()
    step = report["limited_by"]
    # The report is the last run's, so the ratio is too.
    ratio = (whole.runs_s[-1] - start_up.median_s) / report["busy_s"][step]
    print(
        f"{name:8}  {whole.runs_s[-1]:7.2f}  {start_up.median_s:10.2f}  {step:12}  "
        f"{report['busy_s'][step]:6.2f}  {ratio:5.2f}  {whole.peak_resident_bytes / MIB:12.0f}"
    )
    figures = {"whole": asdict(whole), "start_up": asdict(start_up), "ratio": ratio}
    return {**figures, "faults": _faults(bench, name, source)}


def under_a_budget(bench: Bench, name: str) -> Figures:
    source = bench.input_for(name)
    job = [*bench.job(name, source), *UNTUNED]
    commands = [bench.run(job), bench.run([*job, *CAPS])]
    default, capped = measure_in_turn(commands, bench.output, bench.runs)
    print(
        f"{name:8}  {default.median_s:9.2f}  {capped.median_s:8.2f}  "
        f"{default.median_s / capped.median_s:10.0%}  {capped.peak_resident_bytes / MIB:12.0f}"
    )
    figures = {"default": asdict(default), "capped": asdict(capped)}
    return {**figures, "faults": _faults(bench, name, source)}


def against_tuning(bench: Bench, name: str) -> Figures:
    source = bench.input_for(name)
    job = bench.job(name, source)
    search = json.loads(bench.tune(job, as_json=True))
    commands = [bench.run([*job, *UNTUNED]), bench.run(job)]
    untuned, tuned = measure_in_turn(commands, bench.output, bench.runs)
    print(
        f"{name:8}  {untuned.median_s:9.2f}  {tuned.median_s:7.2f}  "
        f"{tuned.median_s / untuned.median_s:13.0%}  {search['verdict']}"
    )
    figures = {"search": search, "untuned": asdict(untuned), "tuned": asdict(tuned)}
    return {**figures, "faults": _faults(bench, name, source)}
