"""Zarr stores, against zarr-python, tensorstore and the models of OME-Zarr."""

import base64
import json
import shutil
import signal
from pathlib import Path

import numcodecs
import numpy as np
import ome_zarr_models
import pytest
import tensorstore
import tifffile
import zarr
from PIL import Image, ImageCms
from zarr import codecs

import millrace as mr
from benchmark.web import ISOLATED, serving_files
from fault_injection import injected_fault
from harness import FAILED, WRONG_JOB, names_in
from serving import until
from sharding import on_every_shard, step

STACK = np.random.default_rng(0).integers(1, 4000, (2, 3, 5, 70, 90), np.uint16)
"""Its axes are t, c, z, y and x."""
PLANE = STACK[0, 0, 0]


def copy_of(command, source="a.zarr", *flags):
    """The samples of an input as planes of interleaved bands, with no axis of size 1."""
    command.run("-i", source, "-o", "out.tif", "-O", "compression=none", *flags)
    with tifffile.TiffFile("out.tif") as file:
        return np.squeeze([page.asarray() for page in file.pages])


def as_planes(stack):
    return np.moveaxis(stack, 1, -1).reshape(-1, *stack.shape[-2:], stack.shape[1])


def read_by_tensorstore(path):
    driver = "zarr3" if Path(path, "zarr.json").exists() else "zarr"
    spec = {"driver": driver, "kvstore": {"driver": "file", "path": str(Path(path).resolve())}}
    return tensorstore.open(spec).result().read().result()


def edit(path, change):
    document = json.loads(Path(path).read_text())
    change(document)
    Path(path).write_text(json.dumps(document))


LAYOUTS = {
    "2, blosc lz4": {"zarr_format": 2, "compressors": numcodecs.Blosc("lz4", shuffle=2)},
    "2, zlib, Fortran": {"zarr_format": 2, "compressors": numcodecs.Zlib(), "order": "F"},
    "2, big-endian": {"zarr_format": 2, "compressors": None, "dtype": ">u2"},
    "2, nested": {"zarr_format": 2, "chunk_key_encoding": {"name": "v2", "separator": "/"}},
    "zstd": {},
    "gzip and checksum": {"compressors": [codecs.GzipCodec(), codecs.Crc32cCodec()]},
    "transposed, big-endian": {
        "filters": codecs.TransposeCodec(order=(4, 0, 3, 1, 2)),
        "serializer": codecs.BytesCodec(endian="big"),
        "compressors": codecs.BloscCodec(),
    },
    "shards": {"shards": (2, 2, 4, 64, 96)},
    "one chunk": {"chunks": (3, 4, 7, 100, 100)},
    "dots": {"chunk_key_encoding": {"name": "default", "separator": "."}},
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_arrays_of_zarr_python_are_read(command, layout):
    samples = STACK.copy()
    samples[:, :, :, :32, :48] = 7
    options = {"chunks": (1, 2, 2, 32, 48), "dtype": "u2", "fill_value": 7, **LAYOUTS[layout]}
    zarr.create_array("a.zarr", shape=samples.shape, **options)[:] = samples
    assert np.array_equal(copy_of(command), as_planes(samples))
    assert np.array_equal(
        copy_of(command, "a.zarr/", "-I", "t=1", "-I", "z=3"), as_planes(samples)[8]
    )


@pytest.mark.parametrize("place", ["start", "end"])
def test_shards_of_tensorstore_are_read(command, place):
    inner = {"chunk_shape": [16, 32], "index_location": place, "codecs": ["bytes", "zstd"]}
    metadata = {
        "chunk_grid": {"name": "regular", "configuration": {"chunk_shape": [48, 64]}},
        "codecs": [{"name": "sharding_indexed", "configuration": inner}],
        "data_type": "float32",
        "fill_value": "NaN",
    }
    spec = {"driver": "zarr3", "kvstore": f"file://{Path.cwd()}/a.zarr", "metadata": metadata}
    store = tensorstore.open(spec, create=True, dtype="float32", shape=PLANE.shape).result()
    store[20:, :80] = np.float32(PLANE[20:, :80])
    assert np.array_equal(copy_of(command), store.read().result(), equal_nan=True)


@pytest.mark.parametrize("name", ["bool", "int8", "int16", "uint32", "float16", "float64", "int64"])
def test_sample_types(command, name):
    samples = (PLANE / 7 if name.startswith("float") else PLANE % 100).astype(name)
    samples[:32, :32] = 1
    zarr.create_array("a.zarr", data=samples, chunks=(32, 32), fill_value=samples[0, 0])
    flags = ["-I", "kind=labels"] if name == "int64" else []
    assert np.array_equal(copy_of(command, "a.zarr", *flags), samples)


def test_a_deep_chunk_is_fetched_once_from_a_url(command):
    zarr.create_array("a.zarr", data=STACK[0, 0], chunks=(5, 32, 32), fill_value=0)[:, :32] = 0
    command.environment.update(ISOLATED)
    with serving_files(command.folder) as web:
        assert np.array_equal(copy_of(command, f"{web.url}/a.zarr?key=1"), zarr.open("a.zarr")[:])
    assert web.sent_bytes < 1.1 * sum(each.stat().st_size for each in Path("a.zarr").rglob("*"))


def write_ome_tiff():
    metadata = {
        "axes": "TCZYX",
        "PhysicalSizeX": 0.25,
        "PhysicalSizeY": 0.5,
        "PhysicalSizeZ": 2,
        "TimeIncrement": 30,
        "Channel": {"Name": ["DAPI", "GFP", "β-actin"], "Color": [65535, 16711935, -16776961]},
    }
    tifffile.imwrite("in.ome.tif", STACK, metadata=metadata, photometric="minisblack")
    return "in.ome.tif"


OUTPUTS = [
    [],
    ["zarr_version=2"],
    ["zarr_version=2", "compression=deflate", "tile_z=5"],
    ["compression=zstd", "tile_z=2", "shard=64"],
    ["compression=none", "tile_z=9"],
]


@pytest.mark.parametrize("keys", OUTPUTS, ids=" ".join)
def test_an_ome_tiff_survives_the_round_trip(command, keys):
    flags = [word for key in ["tile=32", *keys] for word in ("-O", key)]
    command.run("-i", write_ome_tiff(), "-o", "a.ome.zarr", *flags)
    group = zarr.open_group("a.ome.zarr", mode="r")
    assert type(ome_zarr_models.open_ome_zarr(group)).__name__ == "Image"
    assert np.array_equal(group["0"][:], STACK)
    assert np.array_equal(read_by_tensorstore("a.ome.zarr/0"), STACK)
    means = STACK.reshape(2, 3, 5, 35, 2, 45, 2).mean((4, 6))
    assert np.abs(read_by_tensorstore("a.ome.zarr/1") - means).max() <= 0.5
    assert group["2"].shape[-2:] == (18, 23)
    ome = group.attrs.get("ome", group.attrs)
    scale, shift = ome["multiscales"][0]["datasets"][1]["coordinateTransformations"]
    assert scale["scale"] == [30, 1, 2, 1, 0.5]
    assert shift["translation"] == [0, 0, 0, 0.25, 0.125]
    assert [each["color"] for each in ome["omero"]["channels"]] == ["0000FF", "00FF00", "FF0000"]

    command.run("-i", "a.ome.zarr", "-o", "back.ome.tif")
    with tifffile.TiffFile("back.ome.tif") as file:
        assert np.array_equal(
            file.series[0].asarray().transpose([file.series[0].axes.index(a) for a in "TCZYX"]),
            STACK,
        )
        pixels = tifffile.xml2dict(file.ome_metadata)["OME"]["Image"]["Pixels"]
    sizes = [pixels[key] for key in ("PhysicalSizeX", "PhysicalSizeY", "PhysicalSizeZ")]
    assert (sizes, pixels["TimeIncrement"]) == ([0.25, 0.5, 2], 30)
    assert [(each["Name"], each["Color"]) for each in pixels["Channel"]][2] == (
        "β-actin",
        -16776961,
    )
    assert np.array_equal(copy_of(command, "a.ome.zarr", "-I", "level=1"), as_planes(group["1"][:]))


def test_a_photograph_and_labels_keep_their_kinds(command):
    photograph = np.uint8(as_planes(STACK)[0])
    mr.asarray(photograph).save("photo.zarr")
    command.run("-i", "photo.zarr", "-o", "photo.png")
    assert np.array_equal(np.asarray(mr.open("photo.png")), photograph)
    tifffile.imwrite("in.tif", PLANE)
    command.run(
        "-i", "in.tif", "-I", "kind=labels", "-o", "photo.zarr/labels/a.zarr", "-O", "tile=32"
    )
    labels = zarr.open_group("photo.zarr/labels/a.zarr", mode="r")
    assert "image-label" in labels.attrs["ome"]
    assert np.isin(labels["1"][:], PLANE).all()
    shrunk = copy_of(command, "photo.zarr", "-I", "variable=labels/a.zarr", "-s", "resize: 0.3")
    assert np.isin(shrunk, PLANE).all()


@pytest.mark.parametrize("flags", [[], ["-O", "shard=64"]])
def test_empty_chunks_are_not_written(command, flags):
    samples = np.full((128, 128), -9, np.int16)
    samples[70, 10] = 3
    tifffile.imwrite("in.tif", samples)
    command.run("-i", "in.tif", "-I", "nodata=-9", "-o", "a.zarr", "-O", "tile=32", *flags)
    assert names_in(Path("a.zarr/0/c")) == ["1/0" if flags else "2/0"]
    assert np.array_equal(zarr.open("a.zarr/0")[:], samples)
    assert json.loads(command.succeed("info", "a.zarr", "--json"))["nodata"] == -9


def test_each_field_of_a_plate_is_an_item(command):
    plate = zarr.create_group("p.zarr", attributes={"ome": {"plate": {"wells": [{"path": "B/2"}]}}})
    plate.create_group(
        "B/2", attributes={"ome": {"well": {"images": [{"path": "0"}, {"path": "1"}]}}}
    )
    for field in 0, 1:
        mr.asarray(PLANE + field).save("field.zarr")
        shutil.move("field.zarr", f"p.zarr/B/2/{field}")
    command.run("-i", "*.zarr", "-o", "out/{rel}/{stem}.tif")
    assert names_in(Path("out")) == ["p/B/2/0.tif", "p/B/2/1.tif"]
    assert np.array_equal(tifffile.imread("out/p/B/2/1.tif"), PLANE + 1)
    command.refuse(["-i", "out/p/B/2/0.tif", "-o", "p.zarr"], FAILED, 'remove its "B"')
    assert len(command.run("-i", "*.zarr/B/2/?", "-o", "{stem}.tif")["items"]) == 2


JOB = ["-i", "a.zarr", "-o", "out.tif"]


@pytest.mark.parametrize("keys", OUTPUTS[:3] + OUTPUTS[4:] + [["shard=64"]], ids=" ".join)
def test_a_short_chunk_is_an_error_that_names_it(command, keys):
    tifffile.imwrite("in.tif", PLANE)
    command.run(
        "-i",
        "in.tif",
        "-o",
        "a.zarr",
        *(word for key in ["tile=32", *keys] for word in ("-O", key)),
    )
    chunk = Path("a.zarr/0/1/1" if "zarr_version=2" in keys else "a.zarr/0/c/1/1")
    chunk.write_bytes(chunk.read_bytes()[:-3])
    command.refuse(JOB, FAILED, str(chunk), "damaged or cut short")


def first_dataset(document):
    return document["attributes"]["ome"]["multiscales"][0]["datasets"][0]


@pytest.mark.parametrize(
    ("name", "change", "words"),
    [
        ("0/zarr.json", lambda it: it["codecs"].append({"name": "brotli"}), '"brotli" is unknown'),
        ("0/zarr.json", lambda it: it["shape"].append(3), "contradict the shape"),
        ("0/zarr.json", lambda it: it.update(shape=[2**40, 5]), "the limits are"),
        ("0/zarr.json", lambda it: it.update(data_type="complex64"), "complex64"),
        ("0/zarr.json", lambda it: it.pop("chunk_grid"), "chunk_grid"),
        ("zarr.json", lambda it: first_dataset(it).update(path="../b.zarr/0"), "leaves the store"),
        (
            "zarr.json",
            lambda it: first_dataset(it).update(path=str(Path.cwd())),
            "leaves the store",
        ),
        ("zarr.json", lambda it: first_dataset(it).update(path="7"), 'no array or group "7"'),
    ],
)
def test_bad_metadata_is_an_error_that_names_its_file(command, name, change, words):
    for store in "a.zarr", "b.zarr":
        mr.asarray(PLANE).save(store)
    edit(f"a.zarr/{name}", change)
    command.refuse(JOB, FAILED, f"a.zarr/{name}", words)


def test_a_variable_chooses_an_array_of_a_group(command):
    group = zarr.create_group("a.zarr", zarr_format=2)
    attributes = {"_ARRAY_DIMENSIONS": ["time", "y", "x"], "scale_factor": 0.5, "top": float("nan")}
    for name in "rain", "snow":
        group.create_array(name, data=STACK[0, 0], attributes=attributes)
    command.refuse(JOB, WRONG_JOB, "variable: rain, snow")
    flags = ["-I", "variable=snow", "-I", "t=2", "-I", "unscale=true"]
    assert np.array_equal(copy_of(command, "a.zarr", *flags), STACK[0, 0, 2] / 2)


def test_only_a_store_is_replaced(command):
    tifffile.imwrite("in.tif", PLANE)
    Path("a.zarr").mkdir()
    Path("a.zarr/notes.txt").write_text("mine")
    command.refuse(["-i", "in.tif", "-o", "a.zarr"], FAILED, "is no Zarr store")
    zarr.create_array("a.zarr", data=STACK, overwrite=True)
    Path("a.zarr").chmod(0o750)
    command.run("-i", "in.tif", "-o", "a.zarr")
    assert names_in(Path("a.zarr")) == ["0/c/0/0", "0/zarr.json", "zarr.json"]
    assert Path("a.zarr").stat().st_mode & 0o777 == 0o750
    assert not list(Path().glob(".millrace-*"))
    command.refuse(["-i", "a.zarr/0", "-o", "a.zarr"], WRONG_JOB, "lies inside the output")


def test_a_killed_run_leaves_the_older_store(command):
    mr.asarray(PLANE).save("a.zarr")
    slow = ["-s", "mandelbrot: {width: 40000, height: 40000}", "-o", "a.zarr"]
    with command.start("run", *slow, "--device", command.device) as process:
        until(lambda: list(Path().glob(".millrace-*/0/c/*")))
        process.send_signal(signal.SIGKILL)
    assert np.array_equal(zarr.open("a.zarr/0")[:], PLANE)
    command.run("-i", "a.zarr", "-o", "b.zarr")
    assert not list(Path().glob(".millrace-*"))


def test_resume_notices_a_chunk_of_either_store(command):
    def status():
        return command.run("-i", "a.zarr", "-o", "b.zarr", "--resume")["items"][0]["status"]

    source = zarr.create_array("a.zarr", data=PLANE, chunks=(32, 32))
    assert [status(), status()] == ["done", "skipped"]
    source[40, 40] = 0
    assert [status(), status()] == ["done", "skipped"]
    Path("b.zarr/0/c/0/0").unlink()
    assert status() == "done"
    assert np.array_equal(zarr.open("b.zarr/0")[:], source[:])


def test_regions_of_a_lazy_stack_keep_the_statistics_of_the_whole():
    stack = STACK[0, 0] // np.uint16([9, 5, 1, 3, 2])[:, None, None]
    mr.asarray(stack, axes="ZYX").save("a.zarr")
    image = mr.open("a.zarr").stretch([0, 100])
    whole = np.asarray(image)
    assert whole[0].max() < whole[2].max() / 8
    assert np.array_equal(np.asarray(image[:, 5:9]), whole[:, 5:9])
    assert np.array_equal(np.asarray(image[3]), whole[3])
    assert np.array_equal(image.to_dask().compute(), whole)


def test_a_folder_of_slices_becomes_a_store():
    for number, plane in enumerate(STACK[0, 0]):
        tifffile.imwrite(f"{number}.tif", plane)
    stack = mr.each("*.tif", along="z")
    assert np.array_equal(np.asarray(stack[3]), STACK[0, 0, 3])
    stack.save("a.zarr")
    assert np.array_equal(zarr.open("a.zarr/0")[:], STACK[0, 0])


def test_labels_outlive_a_resumed_run_and_are_never_replaced(command):
    tifffile.imwrite("in.tif", PLANE)
    job = ["-i", "in.tif", "-o", "a.zarr"]
    command.run(*job)
    command.run("-i", "a.zarr", "-s", "threshold: otsu", "-o", "a.zarr/labels/cells.zarr")
    assert command.run(*job, "--resume")["items"][0]["status"] == "skipped"
    command.refuse(job, FAILED, 'remove its "labels"')


def test_no_other_file_of_a_job_lies_in_its_stores(command):
    mr.asarray(PLANE).save("a.zarr")
    command.refuse([*JOB, "--report", "a.zarr/zarr.json"], WRONG_JOB, "lies inside the input")
    command.refuse(["-i", "a.zarr", "-o", "a.zarr/a.tif"], WRONG_JOB, "lies inside the input")
    job = command.job(input="a.zarr", outputs=[{"path": "b.zarr/a.tif"}, {"path": "b.zarr"}])
    command.refuse([job], WRONG_JOB, "lies inside the output")


def test_links_in_a_store_are_followed(command):
    mr.asarray(PLANE).save("raw.zarr")
    Path("a.zarr").mkdir()
    shutil.copy("raw.zarr/zarr.json", "a.zarr")
    Path("a.zarr/0").symlink_to("../raw.zarr/0")
    command.refuse(["-i", "a.zarr", "-o", "raw.zarr"], WRONG_JOB, "an input reads")
    copy_of(command)
    zarr.open("raw.zarr/0")[:] = 7
    assert (copy_of(command, "a.zarr", "--resume") == 7).all()
    shutil.rmtree("raw.zarr/0/c")
    Path("raw.zarr/0/c").symlink_to("unmounted")
    command.refuse(JOB, FAILED, "a.zarr/0/c/0/0")


def test_xarrays_nodata_and_an_axis_of_any_name(command):
    attributes = {"_FillValue": base64.b64encode(np.float64(-9999).tobytes()).decode()}
    names = ["time", "plev", "lat", "lon"]
    zarr.create_array(
        "a.zarr", data=np.float32(STACK[:, 0]), dimension_names=names, attributes=attributes
    )
    assert json.loads(command.succeed("info", "a.zarr", "--json"))["nodata"] == -9999
    assert np.array_equal(copy_of(command, "a.zarr", "-I", "t=1"), STACK[1, 0])


def test_version_0_2_has_nested_chunks(command):
    multiscales = [{"version": "0.2", "datasets": [{"path": "0"}]}]
    group = zarr.create_group("a.zarr", zarr_format=2, attributes={"multiscales": multiscales})
    group.create_array("0", data=STACK, chunk_key_encoding={"name": "v2", "separator": "/"})
    edit("a.zarr/0/.zarray", lambda it: it.pop("dimension_separator"))
    assert np.array_equal(copy_of(command), as_planes(STACK))


def test_a_picture_keeps_its_profile_and_resolution(command):
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    Image.fromarray(np.uint8(as_planes(STACK)[0])).save(
        "in.tif", icc_profile=profile, dpi=(300, 300)
    )
    command.run("-i", "in.tif", "-o", "a.zarr")
    copy_of(command)
    with Image.open("out.tif") as result:
        assert (result.info["icc_profile"], result.info["dpi"]) == (profile, (300, 300))


def output_flags(*keys):
    return [word for key in keys for word in ("-O", key)]


def assert_same_stores(one, other):
    assert names_in(Path(one)) == names_in(Path(other))
    for level, array in zarr.open_group(one, mode="r").arrays():
        assert np.array_equal(array[:], zarr.open(f"{other}/{level}")[:], equal_nan=True)


def write_sparse_stack():
    samples = np.tile(STACK[0], (1, 1, 7, 7))
    samples[1, :, :200] = 0
    tifffile.imwrite(
        "in.ome.tif", samples, metadata={"axes": "CZYX"}, photometric="minisblack", tile=(64, 64)
    )


@pytest.mark.parametrize("keys", [[], ["tile_z=2", "shard=64"], ["zarr_version=2"]], ids=" ".join)
def test_shards_write_the_store_and_the_merge_copies_nothing(command, keys):
    write_sparse_stack()
    job = ["-i", "in.ome.tif", "-s", "median: {radius: 1, radius_z: 1}"]
    job += output_flags("tile=32", *keys)
    command.run(*job, "-o", "whole.zarr")
    mr.asarray(PLANE).save("a.zarr")
    on_every_shard(command, "run", [*job, "-o", "a.zarr"], 3)
    assert np.array_equal(zarr.open("a.zarr/0")[:], PLANE)
    (draft,) = Path("a.zarr.parts/shards-store").iterdir()
    written = {name: (draft / name).stat().st_ino for name in names_in(draft)}
    step(command, "merge", [*job, "-o", "a.zarr"])
    assert_same_stores("a.zarr", "whole.zarr")
    for name in names_in(Path("a.zarr/0")):
        if "zarr.json" not in name and not name.startswith(".z"):
            assert Path("a.zarr/0", name).stat().st_ino == written[f"0/{name}"]
    assert not Path("a.zarr.parts").exists()


def test_the_merge_notices_a_short_chunk(command):
    tifffile.imwrite("in.tif", PLANE)
    job = ["-i", "in.tif", "-o", "a.zarr", "-O", "tile=32"]
    on_every_shard(command, "run", job, 2)
    (chunk,) = Path("a.zarr.parts").glob("*/*/0/c/1/1")
    chunk.write_bytes(chunk.read_bytes()[:-1])
    assert "0/c/1/1 is not as a shard wrote it" in command.call("merge", *job).stderr
    assert not Path("a.zarr").exists()
    on_every_shard(command, "run", job, 2, "--resume")
    step(command, "merge", job)
    assert np.array_equal(zarr.open("a.zarr/0")[:], PLANE)


@pytest.mark.parametrize("keys", [[], ["tile_z=2", "shard=128"]], ids=" ".join)
def test_resume_goes_on_within_a_store(command, keys):
    command.device = "cpu"
    write_sparse_stack()
    job = ["-i", "in.ome.tif", "--chunk", "64x64", "--resume", *output_flags("tile=64", *keys)]
    whole = command.run(*job, "-o", "whole.zarr")["items"][0]["chunks"]
    mr.asarray(PLANE).save("a.zarr")
    with injected_fault(command, f"signal {signal.SIGKILL:d}", after=2 * whole):
        assert command.attempt(*job, "-o", "a.zarr").returncode == -signal.SIGKILL
    assert np.array_equal(zarr.open("a.zarr/0")[:], PLANE)
    (damaged,) = Path("a.zarr.parts").glob("*/*/0/c/0/0/0/0")
    damaged.write_bytes(bytes(damaged.stat().st_size))
    assert command.run(*job, "-o", "a.zarr")["items"][0]["chunks"] < 0.8 * whole
    assert_same_stores("a.zarr", "whole.zarr")
    assert not Path("a.zarr.parts").exists()


@pytest.mark.parametrize(
    ("sample_type", "bands", "tile"), [("uint8", 1, 16), ("uint16", 3, 160), ("float32", 2, 64)]
)
def test_the_device_writes_gzip(command, sample_type, bands, tile):
    samples = np.tile(as_planes(STACK)[0, ..., :bands], (5, 4, 1)).astype(sample_type)
    samples[:tile, :tile, 0] = 0
    mr.asarray(samples).save("in.tif")
    job = ["-i", "in.tif", *output_flags("compression=deflate", f"tile={tile}")]
    command.run(*job, "-o", "host.zarr", "-O", "encoder=host")
    report = command.run(*job, "-o", "a.zarr", "-O", "encoder=device")
    assert report["items"][0]["encoders"] == ["device"]
    assert_same_stores("a.zarr", "host.zarr")
    assert np.array_equal(read_by_tensorstore("a.zarr/0"), np.moveaxis(samples, -1, 0).squeeze())
