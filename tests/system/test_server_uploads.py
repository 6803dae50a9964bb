"""/v1/process: image bytes in, image bytes out."""

import io
import json

import numpy as np
import PIL.Image
import tifffile

from pictures import noise
from serving import GRANTED, SAMPLES, added, endless, until


def opened(answer):
    assert answer.status == 200, answer.body
    return PIL.Image.open(io.BytesIO(answer.body))


def test_an_image_comes_back_in_the_format_that_is_asked_for(server):
    png = server.start().upload("add?format=png&set.amount=7")
    assert png.headers["Content-Type"] == "image/png"
    assert np.array_equal(opened(png), added(7))
    tiff = server.upload("add?format=tif&set.amount=-7", png.body)
    assert tiff.headers["Content-Type"] == "image/tiff"
    assert np.array_equal(tiff.tiff(), added(-7, added(7)))
    assert opened(server.upload("add")).format == "PNG"
    assert opened(server.upload("add?format=JPG")).format == "JPEG"
    assert not list((server.state / "millrace-uploads").iterdir())


def test_the_output_keys_apply_where_the_format_has_them(server):
    keys = {"compression": "lzw", "tile": 16, "layout": "pyramid", "quality": 10}
    server.add_preset("keys", {"input": "unused/*.tif", "output": {"path": "{stem}.tif", **keys}})
    server.add_preset("level", {"output": {"compression": "zstd", "compression_level": 19}})
    server.start()
    with tifffile.TiffFile(io.BytesIO(server.upload("keys?format=tif").body)) as tiff:
        first = tiff.pages.first
        assert (first.compression.name, first.tilewidth, len(tiff.pages)) == ("LZW", 16, 4)
    assert (
        len(server.upload("keys?format=jpg").body) < len(server.upload("add?format=jpg").body) / 3
    )
    assert np.array_equal(opened(server.upload("keys?format=png")), SAMPLES)
    assert np.array_equal(opened(server.upload("level?format=png")), SAMPLES)


def test_what_the_format_loses_is_told(server):
    server.add_preset("holes", {"output": {"nodata": 0}})
    warning = json.loads(server.start().upload("holes").headers["Millrace-Warning"])
    assert warning.startswith("output.png: PNG cannot hold the image's nodata")


def test_a_wrong_upload_names_its_cause(server):
    server.add_preset("float", {"stages": ["linearize"]})
    server.start()
    server.upload("add", b"").assert_error(400, "input: the file is empty")
    message = server.upload("add", (server.root / "in.tif").read_bytes()[:999]).json(400)["error"]
    assert message.startswith("input: ")
    server.upload("add?set.amont=1").assert_error(400, '"amont"')
    server.upload("add?amount=1").assert_error(400, '"amount"', "set.")
    server.upload("add?format=bmp").assert_error(400, "must be one of .tif")
    server.upload("add?format=png/../../a.png").assert_error(400, "format must be an extension")
    server.upload("float").assert_error(400, "output.png: PNG cannot hold float32")
    form = {"Content-Type": "multipart/form-data; boundary=x"}
    server.ask("POST", "/v1/process/add", b"--x", form).assert_error(400, "--data-binary")
    server.upload("nothing").assert_error(404, "has add, float")
    server.upload("..%2Fpresets%2Fadd").assert_error(404)
    assert not list((server.state / "millrace-uploads").iterdir())


def test_bodies_and_images_past_the_limits_are_refused(server):
    server.add_preset("grow", {"stages": [{"resize": {"width": 20_000, "height": 20_000}}]})
    server.start("--max-upload", "100KiB")
    # This client sends all of a body before it reads the answer.
    server.upload("add", bytes(20_000_000)).assert_error(413, "at most 100 KiB")
    server.upload("add", iter([bytes(60_000)] * 9)).assert_error(413, "at most 100 KiB")
    server.post(bytes(2**20 + 1)).assert_error(413, "at most 1 MiB")
    unsent = server.ask("POST", "/v1/process/add", headers={"Content-Length": str(10**12)})
    unsent.assert_error(413)
    server.upload("grow").assert_error(413, "256 megapixels")
    assert np.array_equal(opened(server.upload("add")), added(1))


def test_an_upload_that_can_never_fit_is_too_large(server):
    server.start("--host-memory", "4MiB")
    body = io.BytesIO()
    tifffile.imwrite(body, noise(900, 900))
    server.upload("add?format=webp", body.getvalue()).assert_error(413, "does not fit in 4 MiB")


def test_an_upload_stops_when_its_client_hangs_up(server):
    server.add_preset("endless", endless("unused.tif"))
    connection = server.start().connect()
    connection.request(
        "POST", "/v1/process/endless?format=tif", (server.root / "in.tif").read_bytes()
    )
    until(lambda: server.metric(GRANTED) > 0)
    connection.close()
    until(lambda: server.metric(GRANTED) == 0)
    until(lambda: not list((server.state / "millrace-uploads").iterdir()))


def test_too_many_uploads_at_once_are_told_to_come_back(server):
    server.start()
    connections = [server.connect() for _ in range(128)]
    for connection in connections:
        connection.request("POST", "/v1/process/add", headers={"Content-Length": "9"})
    until(lambda: len(list((server.state / "millrace-uploads").glob("*/input"))) == 128)
    until(lambda: server.upload("add").status == 429)
    for connection in connections:
        connection.close()
    until(lambda: server.upload("add").status == 200)
