"""Runs a job in shards, and compares that with one run."""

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


def contents(path):
    """Every directory's tags but for where things lie, and its segments as they are stored."""
    places = {"TileOffsets", "StripOffsets", "SubIFDs"}

    def described(page):
        tags = {tag.name: str(tag.value) for tag in page.tags if tag.name not in places}
        spans = zip(page.dataoffsets, page.databytecounts, strict=True)
        segments = [stored[offset : offset + length] for offset, length in spans]
        return [tags, segments, *map(described, page.pages or [])]

    stored = path.read_bytes()
    with tifffile.TiffFile(path) as tiff:
        tiff.pages.useframes = False
        return [described(page) for page in tiff.pages]


def assert_same(millrace, one, other):
    is_same = contents(millrace.folder / one) == contents(millrace.folder / other)
    assert is_same, f"{one} differs from {other}"
