"""Runs a job in shards, and compares that with one run."""

import zlib

import tifffile


def step(millrace, command, job, *flags):
    """Returns the report."""
    flags = [*flags, "--device", millrace.device, "--report", "report.json"]
    millrace.succeed(command, *job, *flags)
    return millrace.report()


def on_every_shard(millrace, command, job, count, *flags):
    return [
        step(millrace, command, job, "--shard", f"{index}/{count}", *flags)
        for index in range(count)
    ]


def contents(path, inflate):
    """Each TIFF directory's segments and tags, without the tags that hold offsets."""
    places = {"TileOffsets", "StripOffsets", "TileByteCounts", "StripByteCounts", "SubIFDs"}

    def described(page):
        tags = {tag.name: str(tag.value) for tag in page.tags if tag.name not in places}
        spans = zip(page.dataoffsets, page.databytecounts, strict=True)
        segments = [stored[offset : offset + length] for offset, length in spans]
        if inflate and page.compression == tifffile.COMPRESSION.ADOBE_DEFLATE:
            segments = list(map(zlib.decompress, segments))
        return [tags, segments, *map(described, page.pages or [])]

    stored = path.read_bytes()
    with tifffile.TiffFile(path) as tiff:
        tiff.pages.useframes = False
        return [described(page) for page in tiff.pages]


def assert_same(millrace, one, other):
    """On a GPU, the chunks decide which tiles the device deflates."""
    inflate = millrace.device == "gpu"
    is_same = contents(millrace.folder / one, inflate) == contents(millrace.folder / other, inflate)
    assert is_same, f"{one} differs from {other}"


def fake_slurm(millrace, folder):
    """Puts Slurm's commands in `folder`, for a cluster that runs a job at once and forgets it."""
    commands = {
        "scontrol": 'echo "$CONFIGURATION"',
        "squeue": 'echo "$QUEUE"; echo "$COMPLAINT" >&2; [[ -z $COMPLAINT ]]',
        "sbatch": """
            script=$(cat) && echo "$*" >>calls
            last=$(sed -n 's/^#SBATCH --array=0-//p' <<<"$script")
            for task in $(seq 0 "${last:-0}"); do
              SLURM_ARRAY_TASK_ID=$task SLURM_CPUS_ON_NODE=1 ${SHELL_OF_TASKS:-bash} -c "$script"
            done &>/dev/null
            wc -l <calls
            """,
    }
    for name, text in commands.items():
        (folder / name).write_text(f"#!/usr/bin/env bash\n{text}\n")
        (folder / name).chmod(0o755)
    millrace.environment["PATH"] = f"{folder}:{millrace.environment['PATH']}"
