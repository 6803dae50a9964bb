"""Millrace against the libvips program."""

from dataclasses import asdict

from benchmark.bench import MIB, Bench, Figures
from benchmark.checking import Output, check_exactly, check_loosely
from benchmark.timing import measure
from benchmark.workloads import WORKLOADS

HEADING = (
    "workload  millrace s  libvips s  speed-up  millrace MiB  libvips MiB  output MiB  size ratio"
)


def compare(bench: Bench, name: str) -> Figures:
    source, output = bench.input_for(name), bench.output
    faults = []

    ours = measure(bench.run([*bench.job(name, source), "--tuning", "off"]), output, bench.runs)
    if fault := check_exactly(Output(name, source, output)):
        faults.append(f"Millrace's output is wrong: {fault}")

    theirs = measure([bench.peer, name, source, output], output, bench.runs)
    if fault := check_loosely(Output(name, source, output)):
        faults.append(f"the peer did other work: {fault}")

    size_ratio = ours.output_bytes / theirs.output_bytes
    if size_ratio > (limit := WORKLOADS[name].largest_size_ratio):
        faults.append(f"Millrace's output is more than {limit} times the size of the peer's")
    speed_up = None if faults else theirs.median_s / ours.median_s

    print(
        f"{name:8}  {ours.median_s:10.2f}  {theirs.median_s:9.2f}  "
        f"{f'{speed_up:.2f}x' if speed_up else 'void':>8}  "
        f"{ours.peak_resident_bytes / MIB:12.0f}  {theirs.peak_resident_bytes / MIB:11.0f}  "
        f"{ours.output_bytes / MIB:10.0f}  {size_ratio:10.3f}"
    )
    return {
        "millrace": asdict(ours),
        "peer": asdict(theirs),
        "speed_up": speed_up,
        "size_ratio": size_ratio,
        "faults": faults,
    }
