"""Every plane of a file goes through the job."""

import json
from xml.etree import ElementTree

import numpy as np
import pytest
import tifffile
from PIL import Image

from harness import FAILED, WRONG_JOB
from pictures import Picture, noise

NAMES = ["DAPI", 'GFP <b> & "more"', "Cy5 µ"]


def write_stack(millrace, name="in.ome.tif"):
    """Two times, five depths and three channels."""
    stack = np.random.default_rng(1).integers(0, 60_000, (2, 5, 3, 70, 90), np.uint16)
    metadata = {
        "axes": "TZCYX",
        "PhysicalSizeX": 0.25,
        "PhysicalSizeY": 0.5,
        "PhysicalSizeZ": 2.0,
        "TimeIncrement": 30.0,
        "Channel": {"Name": ["one", "two", "three"], "Color": [255, 65535, -1]},
    }
    path = millrace.folder / name
    tifffile.imwrite(path, stack, photometric="minisblack", metadata=metadata)
    text = tifffile.tiffcomment(path)
    for old, new in zip(metadata["Channel"]["Name"], NAMES, strict=True):
        escaped = new.replace("&", "&amp;").replace("<", "&lt;").replace('"', "&quot;")
        text = text.replace(f'Name="{old}"', f'Name="{escaped}"')
    tifffile.tiffcomment(path, text.encode())
    return stack


def write_pages(millrace, pages):
    with tifffile.TiffWriter(millrace.folder / "in.tif") as tiff:
        for page in pages:
            tiff.write(page.squeeze(), metadata=None)


def ome_pixels(tiff):
    return ElementTree.fromstring(tiff.ome_metadata).findall(".//{*}Pixels")


@pytest.mark.parametrize("compression", ["deflate", "none"])
def test_an_ome_stack_keeps_its_axes_channels_and_pixel_size(millrace, compression):
    stack = write_stack(millrace)
    keys = ["-O", "tile=32", "-O", f"compression={compression}"]
    millrace.run("-i", "in.ome.tif", "-s", "crop: 1", "-o", "out.ome.tif", *keys)
    with tifffile.TiffFile(millrace.folder / "out.ome.tif") as tiff:
        [series] = tiff.series
        assert (series.kind, series.axes) == ("ome", "TZCYX")
        assert [level.shape[-2:] for level in series.levels] == [(68, 88), (34, 44), (17, 22)]
        cropped = stack[..., 1:-1, 1:-1]
        np.testing.assert_array_equal(series.asarray(), cropped)
        means = cropped.reshape(2, 5, 3, 34, 2, 44, 2).mean(axis=(4, 6))
        np.testing.assert_array_equal(series.levels[1].asarray(), np.rint(means))
        [pixels] = ome_pixels(tiff)
    steps = ["PhysicalSizeX", "PhysicalSizeY", "PhysicalSizeZ", "TimeIncrement"]
    assert [float(pixels.get(name)) for name in steps] == [0.25, 0.5, 2, 30]
    channels = pixels.findall("{*}Channel")
    assert [channel.get("Name") for channel in channels] == NAMES
    assert [channel.get("Color") for channel in channels] == ["255", "65535", "-1"]


@pytest.mark.parametrize(("layout", "levels"), [("plain", 1), ("pyramid", 3)])
def test_other_layouts_keep_the_axes_too(millrace, layout, levels):
    stack = write_stack(millrace)
    millrace.run("-i", "in.ome.tif", "-o", "plain.tif", "-O", f"layout={layout}", "-O", "tile=32")
    with tifffile.TiffFile(millrace.folder / "plain.tif") as tiff:
        assert [level.axes for each in tiff.series for level in each.levels] == ["TZYXS"] * levels
        np.testing.assert_array_equal(tiff.asarray(), np.moveaxis(stack, 2, -1))
    millrace.run("-i", "plain.tif", "-o", "back.ome.tif")
    with tifffile.TiffFile(millrace.folder / "back.ome.tif") as tiff:
        np.testing.assert_array_equal(tiff.asarray(), stack)
        [pixels] = ome_pixels(tiff)
    assert [float(pixels.get(name)) for name in ("PhysicalSizeZ", "TimeIncrement")] == [2, 30]


def test_each_ome_image_keeps_its_name_and_axes(millrace):
    wells = np.random.default_rng(2).integers(0, 255, (2, 2, 3, 20, 30), np.uint8)
    with tifffile.TiffWriter(millrace.folder / "in.ome.tif") as tiff:
        for name, well in zip(["A1", "B2"], wells, strict=True):
            tiff.write(well, photometric="minisblack", metadata={"axes": "TZYX", "Name": name})
    assert millrace.run("-i", "in.ome.tif", "-o", "out.ome.tif")["warnings"] == []
    with tifffile.TiffFile(millrace.folder / "out.ome.tif") as tiff:
        assert [(each.name, each.axes) for each in tiff.series] == [("A1", "TZYX"), ("B2", "TZYX")]
        np.testing.assert_array_equal([each.asarray() for each in tiff.series], wells)
    [warning] = millrace.run("-i", "in.ome.tif", "-o", "out.tif")["warnings"]
    assert "division into images" in warning


def test_rgb_is_one_channel_of_an_ome_tiff(millrace):
    picture = Picture(noise(600, 40))
    millrace.write(picture)
    millrace.run("-i", "in.tif", "-o", "out.OME.TIF")
    with tifffile.TiffFile(millrace.folder / "out.OME.TIF") as tiff:
        [series] = tiff.series
        assert (series.kind, series.axes, len(series.levels)) == ("ome", "YXS", 2)
        np.testing.assert_array_equal(series.asarray(), picture.samples)


MIXED = [noise(40, 30), noise(41, 55, 1, "uint16"), noise(41, 55, 1, "uint16", seed=2), noise(9, 7)]


@pytest.mark.parametrize("layout", ["plain", "pyramid", "ome"])
def test_pages_may_differ(millrace, layout):
    write_pages(millrace, MIXED)
    millrace.run(millrace.job([{"crop": 2}], output={"layout": layout, "tile": 16}))
    with tifffile.TiffFile(millrace.folder / "out.tif") as tiff:
        for page, expected in zip(tiff.pages, MIXED, strict=True):
            np.testing.assert_array_equal(page.asarray(), expected[2:-2, 2:-2].squeeze())
        if layout == "ome":
            assert [pixels.get("SizeZ") for pixels in ome_pixels(tiff)] == ["1", "2", "1"]
    millrace.run(millrace.job(input={"path": "out.tif", "page": 2}, output={"path": "third.tif"}))
    np.testing.assert_array_equal(millrace.read("third.tif").samples, MIXED[2][2:-2, 2:-2])


def test_a_file_for_each_page_beside_one_for_all(millrace):
    pages = [noise(seed=seed) for seed in range(3)]
    write_pages(millrace, pages)
    (millrace.folder / "job.yaml").write_text("input: in.tif\noutputs: ['p{page}.png', all.tif]")
    [item] = millrace.run("job.yaml")["items"]
    assert item["outputs"] == ["p0.png", "all.tif", "p1.png", "p2.png"]
    np.testing.assert_array_equal(tifffile.imread(millrace.folder / "all.tif"), pages)
    for index, page in enumerate(pages):
        np.testing.assert_array_equal(Image.open(millrace.folder / f"p{index}.png"), page)


def test_one_plane_serves_every_plane_of_another_input(millrace):
    pages = [noise(bands=1, seed=seed) for seed in range(3)]
    write_pages(millrace, pages)
    inputs = {"stack": "in.tif", "dark": {"path": "in.tif", "page": 1}}
    millrace.run(millrace.job([{"expr": "stack - dark"}], inputs=inputs))
    expected = np.array(pages, np.float32) - pages[1]
    np.testing.assert_array_equal(tifffile.imread(millrace.folder / "out.tif"), expected.squeeze())


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["-o", "a.png"], "{page}"),
        (["-o", "a.tif", "-O", "layout=cog"], "{page}"),
        (["-o", "a{page}.tif", "-s", "crop: 4"], "9x7"),
        (["-o", "a{page}.jpg"], "rescale"),
    ],
)
def test_nothing_is_written_unless_every_plane_can_be(millrace, arguments, words):
    write_pages(millrace, MIXED)
    millrace.refuse(["-i", "in.tif", *arguments], WRONG_JOB, words)


def test_a_page_that_is_not_there(millrace):
    write_pages(millrace, MIXED)
    millrace.refuse([millrace.job(input={"path": "in.tif", "page": 4})], WRONG_JOB, "last plane")


def test_a_page_must_not_replace_the_input(millrace):
    write_pages(millrace, MIXED)
    (millrace.folder / "in.tif").rename(millrace.folder / "p2.tif")
    millrace.refuse(["-i", "p2.tif", "-o", "p{page}.tif"], WRONG_JOB, "same file")


def test_a_damaged_last_page_leaves_no_output(millrace):
    path = millrace.folder / "in.tif"
    tifffile.imwrite(path, np.array([noise(), noise()]), compression="zlib", metadata=None)
    with tifffile.TiffFile(path) as tiff:
        offset = tiff.pages[1].dataoffsets[0]
    with path.open("r+b") as file:
        file.seek(offset)
        file.write(bytes(50))
    millrace.refuse(["-i", "in.tif", "-o", "out.tif"], FAILED, "in.tif", "damaged")


def write_ome(millrace, name, stack, axes):
    tifffile.imwrite(
        millrace.folder / name, stack, photometric="minisblack", metadata={"axes": axes}
    )


def difference_of_stacks(millrace):
    return millrace.job([{"expr": "a - b"}], inputs={"a": "a.ome.tif", "b": "b.ome.tif"})


@pytest.mark.parametrize(("times", "depths"), [(2, 3), (3, 3)])
def test_stacks_pair_by_axis_whatever_their_order(millrace, times, depths):
    stack = np.random.default_rng(1).integers(0, 200, (times, depths, 8, 9), np.uint8)
    write_ome(millrace, "a.ome.tif", stack, "TZYX")
    write_ome(millrace, "b.ome.tif", stack.swapaxes(0, 1), "ZTYX")
    millrace.run(difference_of_stacks(millrace))
    np.testing.assert_array_equal(tifffile.imread(millrace.folder / "out.tif"), 0 * stack)


@pytest.mark.parametrize("axis", ["T", "Z"])
def test_a_stack_that_lacks_an_axis_serves_all_along_it(millrace, axis):
    stack = np.random.default_rng(1).integers(0, 200, (3, 3, 8, 9), np.uint8)
    first = stack[:, :1] if axis == "T" else stack[:1]
    write_ome(millrace, "a.ome.tif", first.squeeze(), f"{axis}YX")
    write_ome(millrace, "b.ome.tif", stack, "TZYX")
    millrace.run(difference_of_stacks(millrace))
    np.testing.assert_array_equal(tifffile.imread(millrace.folder / "out.tif"), first - 1.0 * stack)


def test_stacks_of_as_many_planes_but_other_axes_are_refused(millrace):
    write_ome(millrace, "a.ome.tif", np.zeros((2, 3, 8, 9), np.uint8), "TZYX")
    write_ome(millrace, "b.ome.tif", np.zeros((3, 2, 8, 9), np.uint8), "TZYX")
    millrace.refuse([difference_of_stacks(millrace)], WRONG_JOB, "(3 in T, 2 in Z)")


def test_each_plane_is_masked_by_its_own_mask_whatever_its_tiles(millrace):
    pages = noise(100, 90, 2).transpose(2, 0, 1) | 1
    valid = pages > 99
    with tifffile.TiffWriter(millrace.folder / "in.tif") as tiff:
        for page, mask, tile in zip(pages, valid, (64, 16), strict=True):
            tiff.write(page, tile=(32, 32), metadata=None)
            tiff.write(mask, tile=(tile, tile), photometric="mask", subfiletype=4, metadata=None)
    millrace.run(millrace.job(), "-O", "nodata=0")
    assert np.array_equal(tifffile.imread(millrace.folder / "out.tif"), pages * valid)


def test_one_plan_with_its_host_step_serves_a_whole_stack(millrace):
    stack = np.random.default_rng(1).random((2, 3, 20, 30), np.float32)
    nodata = [(42113, "s", 0, "nan", False)]
    tifffile.imwrite(
        millrace.folder / "in.ome.tif",
        stack,
        photometric="minisblack",
        metadata={"axes": "TZYX", "Plane": {"DeltaT": list(range(6))}},
        extratags=nodata,
    )
    job = millrace.job(["stretch"], input="in.ome.tif")
    plan = json.loads(millrace.succeed("plan", job, "--json"))
    assert plan["planned_planes"] == plan["planes"] == 6
    assert plan["axes"] == [{"name": "T", "size": 2}, {"name": "Z", "size": 3}]
    assert plan["steps"][:2] == [{"pass": 0}, {"host": "stretch"}]
    assert plan["steps"][-1] == {"pass": len(plan["passes"]) - 1}


@pytest.mark.parametrize(
    ("keys", "axes", "index"),
    [
        (["t=1"], "ZCYX", np.s_[1]),
        (["z=[1, 4]"], "TZCYX", np.s_[:, 1:4]),
        (["t=0", "z=4"], "CYX", np.s_[0, 4]),
        (["z=[2, 4]", "page=3"], "CYX", np.s_[1, 3]),
    ],
)
def test_t_and_z_select_planes(millrace, keys, axes, index):
    stack = write_stack(millrace)
    millrace.run("-i", "in.ome.tif", *(f"-I{key}" for key in keys), "-o", "out.ome.tif")
    with tifffile.TiffFile(millrace.folder / "out.ome.tif") as tiff:
        assert tiff.series[0].axes == axes
        np.testing.assert_array_equal(tiff.asarray(), stack[index])
        assert "Z" not in axes or float(ome_pixels(tiff)[0].get("PhysicalSizeZ")) == 2


def test_z_selects_plain_pages_which_are_then_counted_from_0(millrace):
    pages = [noise(seed=seed) for seed in range(4)]
    write_pages(millrace, pages)
    millrace.run("-i", "in.tif", "-I", "z=[2, 4]", "-o", "out/{page}.tif")
    assert sorted(path.name for path in (millrace.folder / "out").iterdir()) == ["0.tif", "1.tif"]
    np.testing.assert_array_equal(millrace.read("out/1.tif").samples, pages[3])


@pytest.mark.parametrize(
    ("key", "words"),
    [("z=5", "last z of in.ome.tif is 4"), ("t=[1, 3]", "t reaches 2"), ("z=[2, 2]", "a range")],
)
def test_planes_that_are_not_there_are_refused(millrace, key, words):
    write_stack(millrace)
    millrace.refuse(["-i", "in.ome.tif", "-I", key, "-o", "out.tif"], WRONG_JOB, words)
