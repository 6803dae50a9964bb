"""The stages that find objects, against SciPy, scikit-image and GDAL on whole images."""

import json
import re

import numpy as np
import PIL.Image
import pytest
import tifffile
from osgeo import gdal
from scipy import ndimage
from skimage.feature import peak_local_max
from skimage.filters import threshold_otsu
from skimage.segmentation import watershed

from harness import EXAMPLE_PLACE, FAILED, WRONG_JOB
from objects import SHAPE, agreement, blobs, checkerboard, discs, read_table, spiral
from stacks import assert_equal, branches, chain, read, volume, write

TIGHT = ("--host-memory", "24MiB", "--device-memory", "16MiB", "--chunk", "200x72")


def far_corner():
    mask = np.ones(SHAPE, np.uint8)
    mask[-1, -1] = 0
    return mask


MASKS = {
    "blobs": blobs,
    "noise": lambda: blobs(sigma=0, cut=-0.2),
    "spiral": spiral,
    "checkerboard": checkerboard,
    "far corner": far_corner,
    "empty": lambda: np.zeros(SHAPE, np.uint8),
    "one row": lambda: blobs((1, 1500)),
    "one column": lambda: blobs((1500, 1)),
    "volume": lambda: blobs((7, 520, 530), 1.5, -0.3),
    "sparse volume": lambda: blobs((3, 520, 530), 0, 1.2),
}


def write_mask(millrace, mask, **options):
    write(millrace, mask, "TZYX"[-mask.ndim :], **options)


def labelled(mask, connectivity=1):
    return ndimage.label(mask, ndimage.generate_binary_structure(mask.ndim, connectivity))[0]


def distances(mask, sampling=None):
    return np.float32(ndimage.distance_transform_edt(mask, sampling))


@pytest.mark.parametrize("name", MASKS)
def test_labels_holes_and_distances_are_scipys(millrace, name):
    mask = MASKS[name]()
    write_mask(millrace, mask)
    stages = [*({"label": number} for number in (1, 2, 3)), {"fill_holes": {}}, {"distance": {}}]
    expected = [labelled(mask, connectivity) for connectivity in (1, 2, 3)]
    expected += [ndimage.binary_fill_holes(mask) * mask.max(), distances(mask)]
    for flags in ((), TIGHT):
        results = branches(millrace, stages, *flags)
        assert [each.dtype for each in results] == ["uint32"] * 3 + ["uint8", "float32"]
        for actual, wanted in zip(results, expected, strict=True):
            assert_equal(actual, wanted)
    assert millrace.report()["memory"]["host_peak_bytes"] <= 24 * 2**20


def test_a_full_image_is_one_object_with_no_distance(millrace):
    write_mask(millrace, np.full(SHAPE, 9, np.uint8))
    stages = [
        {"label": {}},
        {"watershed": 3},
        {"fill_holes": {}},
        {"distance": {}},
        {"distance": 7},
    ]
    values = [np.unique(each).tolist() for each in branches(millrace, stages)]
    assert values == [[1], [1], [9], [np.inf], [7]]


def test_more_objects_than_float32_can_count(millrace):
    mask = checkerboard((5800, 5800))
    write_mask(millrace, mask)
    stages = [{"label": {}}, {"crop": {"y": 5790, "height": 10}}, {"flip": "horizontal"}]
    result = chain(millrace, stages, "--host-memory", "64MiB")
    expected = np.cumsum(mask, dtype=np.uint32).reshape(mask.shape)[-10:] * mask[-10:]
    assert expected.max() > 2**24
    assert_equal(result, expected[:, ::-1])
    assert millrace.report()["items"][0]["findings"][0]["values"] == [mask.sum()]


def test_small_objects_go_before_numbering(millrace):
    mask = blobs(sigma=2)
    write_mask(millrace, mask)
    labels = labelled(mask)
    is_large = (np.bincount(labels.ravel()) >= 40)[labels] & (mask > 0)
    assert_equal(chain(millrace, [{"label": {"min_area": 40}}]), labelled(is_large))


@pytest.mark.parametrize("axes", ["TZYX", "ZTYX"])
def test_each_time_point_is_a_volume_of_its_own(millrace, axes):
    mask = blobs((3, 4, 40, 50), 1)
    write(millrace, mask if axes == "TZYX" else mask.swapaxes(0, 1), axes)
    expected = np.stack([labelled(each) for each in mask])
    labels = chain(millrace, [{"label": {}}])
    assert_equal(labels if axes == "TZYX" else labels.swapaxes(0, 1), expected)
    found = [
        (each["t"], each["z"], each["values"]) for each in millrace.report()["items"][0]["findings"]
    ]
    assert found == [(t, None, [expected[t].max()]) for t in range(3)]
    median = chain(millrace, [{"distance": {}}, {"project": {"op": "median", "along": "t"}}])
    assert_equal(median, np.median([distances(each) for each in mask], axis=0))
    assert millrace.report()["items"][0]["decoded_ratio"] == 1


def test_plain_pages_are_labelled_one_by_one(millrace):
    mask = blobs((3, 40, 50), 1)
    write(millrace, mask, None)
    assert_equal(chain(millrace, [{"label": {}}]), [labelled(page) for page in mask])
    assert "axes: ZYX" in millrace.report()["warnings"][0]
    assert_equal(
        chain(millrace, ["label"], input={"path": "in.tif", "axes": "ZYX"}), labelled(mask)
    )


def test_pages_of_different_sizes_are_labelled(millrace):
    pages = [blobs(shape, 1) for shape in [(40, 50), (300, 70), (300, 70), (9, 9)]]
    for page in pages:
        tifffile.imwrite(millrace.folder / "in.tif", page, append=True, metadata=None)
    millrace.run(millrace.job(["label"]))
    with tifffile.TiffFile(millrace.folder / "out.tif") as tiff:
        for page, result in zip(pages, tiff.pages, strict=True):
            assert_equal(result.asarray(), labelled(page))


def test_stages_chain_through_several_volumes(millrace):
    samples = np.uint16(ndimage.gaussian_filter(volume((5, 90, 600)), 2))
    write(millrace, samples)
    stages = [
        {"median": {"radius": 0, "radius_z": 1}},
        {"threshold": "otsu"},
        "fill_holes",
        "distance",
        {"threshold": 1.5},
        "label",
        {"project": "max"},
    ]
    smooth = ndimage.median_filter(samples, (3, 1, 1), mode="nearest")
    level = threshold_otsu(smooth)
    cores = labelled(distances(ndimage.binary_fill_holes(smooth > level)) > 1.5)
    assert_equal(chain(millrace, stages), cores.max(0))
    whole = {"series": 0, "t": None, "z": None}
    assert millrace.report()["items"][0]["findings"] == [
        {"stage": "threshold", "name": "threshold", "values": [level], **whole},
        {"stage": "label", "name": "objects", "values": [cores.max()], **whole},
    ]
    plan = json.loads(millrace.succeed("plan", "job.yaml", "--device", millrace.device, "--json"))
    assert [step["joins"] for step in plan["steps"] if "joins" in step] == [
        "fill_holes",
        "distance",
        "label",
    ]


def test_the_report_gives_the_limits_of_a_stretch(millrace):
    samples = volume((2, 30, 41, 2))
    write(millrace, samples, "TYXS")
    chain(millrace, [{"stretch": {"percentiles": [0, 100]}}])
    found = {
        (each["name"], each["t"]): each["values"]
        for each in millrace.report()["items"][0]["findings"]
    }
    assert found == {
        (name, t): function(samples[t], axis=(0, 1)).tolist()
        for name, function in (("low", np.min), ("high", np.max))
        for t in (0, 1)
    }


def test_nodata_is_no_object_no_background_and_no_wall_of_a_hole(millrace):
    mask = np.zeros((9, 20), np.uint8)
    mask[1:8, 1:19] = 200
    mask[4, [4, 12]] = 0
    mask[4, 13] = mask[1, 8] = 7
    write_mask(millrace, mask, extratags=[(42113, "s", 0, "7")])
    labels, filled, far = branches(millrace, [{"label": {}}, {"fill_holes": {}}, {"distance": {}}])
    assert_equal(labels, mask == 200)
    assert_equal(np.argwhere(filled != mask), [[4, 4]])
    assert filled[4, 4] == 200
    assert_equal(far, np.where(mask == 7, np.nan, distances(mask)))


def test_zeros_are_background_though_they_are_the_nodata_value(millrace):
    mask = blobs((90, 130), 2, -0.3)
    write_mask(millrace, mask, extratags=[(42113, "s", 0, "0")])
    filled, far = branches(millrace, [{"fill_holes": {}}, {"distance": {}}])
    assert_equal(filled, ndimage.binary_fill_holes(mask) * 255)
    assert_equal(far, distances(mask))


def test_clear_pixels_are_nodata(millrace):
    alpha = blobs((90, 130), 2)
    PIL.Image.fromarray(np.dstack([np.full_like(alpha, 7), alpha])).save(millrace.folder / "in.png")
    assert_equal(chain(millrace, ["label"], input="in.png"), labelled(alpha))
    assert_equal(chain(millrace, ["fill_holes"], input="in.png"), np.where(alpha, 7, 0))
    millrace.run("-i", "in.png", "-o", "out.csv")
    assert read_table(millrace.folder / "out.csv")["area"].tolist() == [np.count_nonzero(alpha)]


@pytest.mark.parametrize("flags", [["-o", "out.png"], ["-o", "out.tif", "-O", "type=uint16"]])
def test_no_error_advises_rescaling_labels(millrace, flags):
    write_mask(millrace, blobs((40, 50)))
    flags = ["-i", "in.tif", "-s", "label", *flags]
    assert "rescale" not in millrace.refuse(flags, WRONG_JOB, "no label is over 65535")


def test_holes_in_labels_get_the_label_around_them(millrace):
    labels = np.zeros((20, 600), np.uint32)
    labels[2:18, 10:100], labels[2:18, 400:590] = 4_000_000_001, 5
    holed = labels.copy()
    holed[5:15, 20:90] = holed[5:15, 500:520] = 0
    holed[9, 50] = labels[9, 50] = 77
    write_mask(millrace, holed)
    assert_equal(chain(millrace, ["fill_holes"]), labels)


def test_physical_distances(millrace):
    mask = blobs((6, 40, 50), 2, -0.5)
    sizes = {"PhysicalSizeX": 0.25, "PhysicalSizeY": 0.5, "PhysicalSizeZ": 1.5}
    write_mask(millrace, mask, name="in.ome.tif", metadata=sizes)
    stages = [{"distance": {"physical": True, "max": 2}}]
    expected = np.minimum(distances(mask, (1.5, 0.5, 0.25)), 2)
    assert_equal(chain(millrace, stages, input="in.ome.tif"), expected)

    write_mask(millrace, mask[0])
    stages = [{"distance": {"physical": True}}]
    on_map = chain(millrace, stages, input={"path": "in.tif", **EXAMPLE_PLACE})
    assert_equal(on_map, distances(mask[0], 10))
    millrace.refuse([millrace.job(stages)], WRONG_JOB, "distance", "size of its pixels")
    degrees = {"path": "in.tif", "crs": "EPSG:4326", "transform": [0, 0.1, 0, 50, 0, -0.1]}
    millrace.refuse([millrace.job(stages, input=degrees)], WRONG_JOB, "projected CRS")


@pytest.mark.parametrize("connectivity", [1, 2])
@pytest.mark.parametrize("sigma", [0, 1.5])
def test_a_sieve_is_gdals(millrace, connectivity, sigma):
    noise = ndimage.gaussian_filter(np.random.default_rng(3).normal(size=(530, 600)), sigma)
    classes = np.uint8(np.digitize(noise / noise.std(), [-1, -0.3, 0.3, 1]))
    write_mask(millrace, classes, extratags=[(42113, "s", 0, "4")])
    dataset = gdal.Translate("", str(millrace.folder / "in.tif"), format="MEM")
    band = dataset.GetRasterBand(1)
    gdal.SieveFilter(band, band.GetMaskBand(), band, 9, 4 * connectivity)
    assert (band.ReadAsArray() != classes).any()
    stages = [{"sieve": {"min_area": 9, "connectivity": connectivity}}]
    assert_equal(chain(millrace, stages), band.ReadAsArray())


def split(mask, min_distance):
    depths = ndimage.distance_transform_edt(mask)
    peaks = peak_local_max(depths, min_distance, labels=labelled(mask), exclude_border=False)
    markers = np.zeros(mask.shape, bool)
    markers[tuple(peaks.T)] = True
    return watershed(-depths, labelled(markers), mask=mask > 0)


def test_peaks_that_touch_are_one_marker(millrace):
    mask = blobs((200, 300))
    write_mask(millrace, mask)
    assert chain(millrace, [{"watershed": 1}]).max() == split(mask, 1).max()


@pytest.mark.parametrize("mask", [discs(), discs((30, 100, 520), 60)], ids=["discs", "balls"])
def test_touching_objects_are_split_as_by_scikit_image(millrace, mask):
    write_mask(millrace, mask)
    labels = chain(millrace, [{"watershed": 7}])
    assert labels.max() > 1.2 * labelled(mask).max()
    assert agreement(labels, split(mask, 7)) > 0.99
    assert_equal(np.unique(labels), np.arange(labels.max() + 1))
    assert_equal(chain(millrace, [{"watershed": 7}], "--chunk", "96x40", "--threads", "1"), labels)


def test_the_nuclei_of_a_real_image_are_split_as_by_scikit_image(millrace, real_files):
    grey = np.asarray(PIL.Image.open(real_files / "scikit-image/ihc.png").convert("L"))
    smooth = ndimage.gaussian_filter(grey, 2)
    mask = np.uint8(smooth < np.percentile(smooth, 30))
    write_mask(millrace, mask)
    assert agreement(chain(millrace, [{"watershed": 7}]), split(mask, 7)) > 0.99


@pytest.mark.parametrize("has_mask", [False, True])
def test_a_relief_is_flooded_from_its_markers(millrace, has_mask):
    random = np.random.default_rng(5)
    relief = ndimage.gaussian_filter(random.normal(size=(530, 600)), 3).astype(np.float32)
    is_pit = ndimage.minimum_filter(relief, 15) == relief
    markers, mask = np.int32(labelled(is_pit) * 7), blobs(relief.shape, 9, -0.5)
    for name, samples in (("in", relief), ("seeds", markers), ("land", mask)):
        write_mask(millrace, samples, name=f"{name}.tif")
    inputs = {"input": "in.tif", "seeds": "seeds.tif", "land": "land.tif"}
    stage = {"watershed": {"markers": "seeds", **({"mask": "land"} if has_mask else {})}}
    labels = chain(millrace, [stage], inputs=inputs)
    assert_equal(labels, watershed(relief, markers, mask=mask > 0 if has_mask else None))
    write_mask(millrace, -markers, name="seeds.tif")
    millrace.refuse(["job.yaml"], WRONG_JOB, "watershed", "a marker is -")


def test_an_object_that_is_too_large_names_the_budget_that_would_do(millrace):
    write_mask(millrace, blobs(cut=-1.5))
    job = millrace.job([{"watershed": 9}])
    message = millrace.refuse([job, "--host-memory", "24MiB"], FAILED, "watershed", "the object of")
    enough = int(re.search(r"--host-memory (\d+)MiB", message)[1])
    millrace.refuse([job, "--host-memory", f"{enough - 1}MiB"], FAILED, f"{enough}MiB")
    millrace.run(job, "--host-memory", f"{enough}MiB")
    assert read(millrace).max() > 100


@pytest.mark.parametrize(
    ("stage", "words"),
    [
        ({"label": {}}, "takes one band"),
        ({"watershed": {"mask": "input"}}, "mask goes with markers"),
        ({"watershed": {"markers": "input", "min_distance": 3}}, "not both"),
        ({"watershed": {"markers": "input"}}, "markers must have one band"),
    ],
)
def test_mistakes_are_named(millrace, stage, words):
    write(millrace, volume((9, 9, 3)), "YXS")
    stages = [stage] if "label" in stage else [{"bands": 0}, stage]
    millrace.refuse([millrace.job(stages)], WRONG_JOB, words)
