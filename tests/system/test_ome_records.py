"""What OME-XML says beyond pixels and channels reaches an OME output for as long as it holds."""

import itertools
from xml.etree import ElementTree

import numpy as np
import pytest
import tifffile

SCHEMAS = "http://www.openmicroscopy.org/Schemas"
INDICES = list(itertools.product(range(2), range(4), range(3)))
"""Channel, time and depth, in the order of the pages."""
STACK = np.random.default_rng(1).integers(0, 4096, (2, 4, 3, 20, 30), np.uint16)


def plane_record(channel, time, depth):
    return {
        "DeltaT": f"{time}.{depth}",
        "ExposureTime": f"{channel + 1}0",
        "ExposureTimeUnit": "ms",
        "PositionX": "1200.5",
        "PositionY": "-300",
        "PositionZ": str(depth),
    }


def write_input(millrace, year="2016-06"):
    """Before 2016, annotations and regions had schemas of their own."""
    sa, roi = ("", "") if year == "2016-06" else ("SA:", "ROI:")
    planes = "".join(
        f'<Plane TheC="{c}" TheT="{t}" TheZ="{z}" '
        + " ".join(f'{name}="{value}"' for name, value in plane_record(c, t, z).items())
        + "/>"
        for c, t, z in INDICES
    )
    xml = f"""<?xml version="1.0" encoding="UTF-8"?>
    <OME xmlns="{SCHEMAS}/OME/{year}" xmlns:SA="{SCHEMAS}/SA/{year}"
         xmlns:ROI="{SCHEMAS}/ROI/{year}">
     <Instrument ID="Instrument:0"><Detector ID="Detector:0" Model="Cam &amp; co"/></Instrument>
     <Image ID="Image:7" Name="well">
      <AcquisitionDate>2024-05-06T07:08:09</AcquisitionDate>
      <InstrumentRef ID="Instrument:0"/>
      <Pixels ID="Pixels:7" DimensionOrder="XYZTC" Type="uint16" SizeX="30" SizeY="20" SizeZ="3"
              SizeT="4" SizeC="2">
       <Channel ID="Channel:0" Name="a" SamplesPerPixel="1"/>
       <Channel ID="Channel:1" Name="b" SamplesPerPixel="1">
        <DetectorSettings ID="Detector:0" Gain="3"/>
       </Channel>
       <TiffData/>{planes}
      </Pixels>
      <{roi}ROIRef ID="ROI:0"/><{sa}AnnotationRef ID="Annotation:0"/>
     </Image>
     <{sa}StructuredAnnotations>
      <{sa}XMLAnnotation ID="Annotation:0" Namespace="openmicroscopy.org/omero/dimension/modulo">
       <{sa}Value><Modulo namespace="{SCHEMAS}/Additions/2011-09">
        <ModuloAlongT Type="lifetime" Start="0" End="1" Step="1"/>
       </Modulo></{sa}Value>
      </{sa}XMLAnnotation>
     </{sa}StructuredAnnotations>
     <{roi}ROI ID="ROI:0"><{roi}Union><{roi}Point ID="Shape:0" X="3" Y="4"/></{roi}Union></{roi}ROI>
    </OME>"""
    pages = STACK.reshape(-1, 20, 30)
    tifffile.imwrite(millrace.folder / "in.ome.tif", pages, description=xml, metadata=None)


def convert(millrace, *arguments):
    millrace.run("-i", "in.ome.tif", "-o", "out.ome.tif", *arguments)
    return ElementTree.fromstring(tifffile.tiffcomment(millrace.folder / "out.ome.tif"))


def find_all(root, name):
    return root.findall(f".//{{{SCHEMAS}/OME/2016-06}}{name}")


def child_names(element):
    return [child.tag.partition("}")[2] for child in element]


def planes_of(root):
    records = [dict(plane.attrib) for plane in find_all(root, "Plane")]
    return {tuple(int(each.pop(f"The{axis}")) for axis in "CTZ"): each for each in records}


@pytest.mark.parametrize("year", ["2016-06", "2013-06"])
def test_a_copy_keeps_everything(millrace, year):
    write_input(millrace, year)
    root = convert(millrace)
    assert planes_of(root) == {index: plane_record(*index) for index in INDICES}
    assert child_names(root) == ["Instrument", "Image", "StructuredAnnotations", "ROI"]
    [image] = find_all(root, "Image")
    names = ["AcquisitionDate", "InstrumentRef", "Pixels", "ROIRef", "AnnotationRef"]
    assert (child_names(image), image[0].text) == (names, "2024-05-06T07:08:09")
    assert find_all(root, "Detector")[0].get("Model") == "Cam & co"
    assert [child_names(each) for each in find_all(root, "Channel")] == [[], ["DetectorSettings"]]
    with tifffile.TiffFile(millrace.folder / "out.ome.tif") as tiff:
        assert tiff.series[0].axes == "THZCYX"
        np.testing.assert_array_equal(
            tiff.asarray().reshape(4, 3, 2, 20, 30), np.moveaxis(STACK, 0, 2)
        )


def test_records_follow_the_chosen_plane_and_channel(millrace):
    write_input(millrace)
    root = convert(millrace, "-I", "page=5", "-s", "bands: 1", "-s", "gaussian_blur: 1")
    assert planes_of(root) == {(0, 0, 0): plane_record(1, 1, 2)}
    assert len(find_all(root, "DetectorSettings")) == 1
    assert find_all(root, "ModuloAlongT") == []


def test_a_crop_drops_the_places_that_it_makes_false(millrace):
    write_input(millrace)
    root = convert(millrace, "-s", "crop: 2")
    assert set(planes_of(root)[1, 2, 1]) == {
        "DeltaT",
        "ExposureTime",
        "ExposureTimeUnit",
        "PositionZ",
    }
    assert find_all(root, "ROI") == find_all(root, "ROIRef") == []
    assert len(find_all(root, "ModuloAlongT")) == 1


def test_metadata_none_keeps_none_of_it(millrace):
    write_input(millrace)
    root = convert(millrace, "-O", "metadata=none")
    assert (child_names(root), child_names(root[0]), planes_of(root)) == (["Image"], ["Pixels"], {})
