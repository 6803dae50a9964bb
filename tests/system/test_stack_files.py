"""ImageJ's hyperstacks, OME-TIFF of several files, and channels by name."""

import subprocess

import numpy as np
import pytest
import tifffile

from harness import FAILED, WRONG_JOB
from stacks import assert_equal, chain, read, volume, write

STACK = volume((3, 4, 2, 19, 21))
"""Its axes are t, z, c, y and x."""
OME = {
    "PhysicalSizeX": 0.25,
    "PhysicalSizeY": 0.5,
    "PhysicalSizeZ": 2,
    "TimeIncrement": 30,
    "Channel": {"Name": ["DAPI", "488"], "Color": [65535, 16711935]},
}
TO_IMAGEJ = ["-o", "out.tif", "-O", "layout=imagej"]
DESCRIBE = """
public class Describe {
  public static void main(String[] arguments) {
    var image = (ij.CompositeImage) new ij.io.Opener().openImage(arguments[0]);
    var sizes = image.getCalibration();
    int page = image.getStackIndex(2, 3, 3);
    System.out.println(java.util.List.of(
        image.getNChannels(), image.getNSlices(), image.getNFrames(),
        sizes.pixelWidth, sizes.pixelHeight, sizes.pixelDepth, sizes.frameInterval,
        image.getStack().getProcessor(page).get(5, 7), image.getStack().getSliceLabel(page),
        image.getChannelLut(2).getRed(255), image.getChannelLut(2).getGreen(255)));
  }
}
"""


def test_imagej_opens_its_layout(millrace):
    write(millrace, STACK.transpose(1, 0, 2, 3, 4), "ZTCYX", "in.ome.tif", OME)
    millrace.run("-i", "in.ome.tif", *TO_IMAGEJ)
    (millrace.folder / "Describe.java").write_text(DESCRIBE)
    java = ["java", "-Djava.awt.headless=true", "-cp", "/usr/share/java/ij.jar", "Describe.java"]
    printed = subprocess.check_output([*java, millrace.folder / "out.tif"], cwd=millrace.folder)
    expected = [2, 4, 3, 0.25, 0.5, 2.0, 30.0, int(STACK[2, 2, 1, 7, 5]), 488, 0, 255]
    assert printed.decode().strip() == str(expected)
    assert_equal(tifffile.memmap(millrace.folder / "out.tif"), STACK)
    millrace.run("-i", "out.tif", "-o", "back.ome.tif")
    assert_equal(read(millrace, "back.ome.tif"), STACK)


def test_imagej_takes_a_photograph_as_rgb(millrace):
    samples = volume((2, 19, 21, 3), np.uint8)
    tifffile.imwrite(millrace.folder / "in.tif", samples, photometric="rgb")
    millrace.run("-i", "in.tif", *TO_IMAGEJ)
    assert_equal(read(millrace), samples)
    millrace.refuse(["-i", "in.tif", *TO_IMAGEJ, "-O", "tile=64"], WRONG_JOB, "nor tiles")
    millrace.refuse(["-i", "in.tif", *TO_IMAGEJ[2:], "-o", "a.zarr"], WRONG_JOB, "only for a .tif")


@pytest.mark.parametrize("options", [{"imagej": True}, {}, {"metadata": {"axes": "TZCYX"}}])
def test_a_copy_has_the_same_shape(millrace, options):
    tifffile.imwrite(millrace.folder / "in.tif", STACK, photometric="minisblack", **options)
    millrace.run("-i", "in.tif", "-o", "out.tif")
    assert read(millrace).shape == STACK.shape
    assert_equal(read(millrace), STACK)


def test_channels_are_chosen_by_name(millrace):
    write(millrace, STACK, "TZCYX", "in.ome.tif", OME)
    source = {"input": "in.ome.tif"}
    assert_equal(chain(millrace, [{"bands": ["DAPI"]}], **source), STACK[:, :, 0])
    assert_equal(chain(millrace, [{"bands": [488]}], **source), STACK[:, :, 1])
    formula = """max(v["DAPI"], input['488'])"""
    assert_equal(chain(millrace, [{"expr": formula}], **source), STACK.max(2))
    for stage in {"bands": "GFP"}, {"expr": 'v["GFP"]'}:
        millrace.refuse([millrace.job([stage], **source)], WRONG_JOB, 'there are "DAPI", "488"')
    millrace.refuse([millrace.job([{"expr": 'v["GFP]'}], **source)], WRONG_JOB, "its end")


def ome_xml(content, uuid):
    schema = "http://www.openmicroscopy.org/Schemas/OME/2016-06"
    return f'<?xml version="1.0"?><OME xmlns="{schema}" UUID="urn:uuid:{uuid}">{content}</OME>'


def write_file_set(millrace, metadata_file=None, folder=""):
    """A file for each time and channel. Without `metadata_file`, each has all the metadata."""
    files = {(t, c): f"t{t}c{c}.ome.tif" for t in range(3) for c in range(2)}
    blocks = "".join(
        f'<TiffData FirstT="{t}" FirstC="{c}" IFD="0" PlaneCount="4">'
        f'<UUID FileName="{folder}{name}">urn:uuid:{t}{c}</UUID></TiffData>'
        for (t, c), name in files.items()
    )
    sizes = 'SizeX="21" SizeY="19" SizeZ="4" SizeC="2" SizeT="3"'
    image = f'<Image><Pixels DimensionOrder="XYZCT" Type="uint16" {sizes}>{blocks}</Pixels></Image>'
    pointer = f'<BinaryOnly MetadataFile="{metadata_file}"/>'
    for (t, c), name in files.items():
        xml = ome_xml(image if metadata_file in (None, name) else pointer, f"{t}{c}")
        write(millrace, STACK[t, :, c], None, name, description=xml, ome=False)
    if metadata_file and metadata_file not in files.values():
        (millrace.folder / metadata_file).write_text(ome_xml(image, "companion"))


SET = ["-i", "t1c1.ome.tif", "-o", "out.ome.tif"]


@pytest.mark.parametrize("metadata_file", [None, "t0c0.ome.tif", "all.companion.ome"])
def test_any_file_of_an_ome_tiff_opens_the_whole(millrace, metadata_file):
    write_file_set(millrace, metadata_file)
    millrace.run(*SET)
    assert_equal(read(millrace, "out.ome.tif"), STACK)


def test_the_other_files_are_inputs_too(millrace):
    write_file_set(millrace)
    millrace.refuse([*SET[:3], "t2c0.ome.tif"], WRONG_JOB, "t2c0.ome.tif")
    millrace.run(*SET)
    write(millrace, STACK[0, :, 0], None, "t2c0.ome.tif", ome=False)
    millrace.run(*SET, "--resume")
    assert_equal(read(millrace, "out.ome.tif")[2, :, 0], STACK[0, :, 0])
    write(millrace, STACK[0, :2, 0], None, "t2c0.ome.tif", ome=False)
    millrace.refuse(SET, FAILED, "t2c0.ome.tif: its page 2 is missing")
    (millrace.folder / "t2c0.ome.tif").unlink()
    millrace.refuse(SET, FAILED, "t2c0.ome.tif")


@pytest.mark.parametrize("folder", ["../", "/"])
def test_the_other_files_lie_in_the_same_folder(millrace, folder):
    write_file_set(millrace, folder=folder)
    millrace.refuse(SET, FAILED, "not in its folder")
