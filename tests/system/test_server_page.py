"""The status page, and other sites' pages, in Chromium."""

import functools
import http.server
import json
import threading

import pytest

from serving import adding, endless, until

webdriver = pytest.importorskip("selenium.webdriver")


@pytest.fixture
def browser():
    options = webdriver.ChromeOptions()
    for argument in [
        "--headless",
        "--no-sandbox",
        "--no-proxy-server",
        "--disable-background-networking",
        "--host-resolver-rules=MAP other.test 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    ]:
        options.add_argument(argument)
    options.set_capability("goog:loggingPrefs", {"browser": "SEVERE"})
    with webdriver.Chrome(options=options) as driver:
        yield driver


def text_of(browser, selector):
    return browser.execute_script("return document.querySelector(arguments[0]).innerText", selector)


def test_the_page_shows_the_queue_and_cancels_a_job(server, browser):
    name = "<img src=x onerror=document.title='owned'>.tif"
    server.start("--device-memory", "64MiB").run(adding("a.tif", source=name), "failed")
    browser.get(server.url)
    until(lambda: f"{name}: cannot open" in text_of(browser, "#jobs"))
    assert browser.title == "Millrace"
    assert not browser.find_elements("css selector", "#jobs img")
    assert text_of(browser, "#device-memory").endswith("of 64 MiB")

    server.run({"stages": [{"mandelbrot": {"width": 2000, "height": 2000}}], "output": "b.tif"})
    until(lambda: float(text_of(browser, "#rate")) > 0)
    job_id = server.keep_busy(endless("c.tif"))
    until(lambda: "running" in text_of(browser, "#jobs"))
    counts = "queued 0 running 1 done 1 failed 1 cancelled 0"
    until(lambda: text_of(browser, "#counts").split() == counts.split())
    browser.find_element("css selector", "#jobs button").click()
    server.wait(job_id, "cancelled")
    until(lambda: "cancelled" in text_of(browser, "#jobs"))
    assert browser.get_log("browser") == []

    server.stop()
    until(lambda: "does not answer" in text_of(browser, "#notice"))


def test_the_page_asks_for_the_token(server, browser):
    server.start(*server.use_token("s3cret")).run(adding("private.tif"))
    browser.get(server.url)
    field = browser.find_element("id", "token")
    until(field.is_displayed)
    field.send_keys("wrong\n")
    until(lambda: "not the server's token" in text_of(browser, "#notice"))
    assert "private.tif" not in browser.page_source
    field.clear()
    field.send_keys("s3cret\n")
    until(lambda: "private.tif" in text_of(browser, "#jobs"))
    until(lambda: not field.is_displayed())


def test_no_other_page_submits_a_job(server, browser):
    server.start()
    post = """const [url, body, done] = arguments;
        fetch(url, {method: "POST", mode: "no-cors", body}).finally(done);"""
    body = json.dumps(adding("a.tif"))
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=server.presets)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as site:
        threading.Thread(target=site.serve_forever, daemon=True).start()
        for host in ("127.0.0.1", "other.test"):
            browser.get(f"http://{host}:{site.server_port}/")
            browser.execute_async_script(post, f"{server.url}/v1/jobs", body)
        site.shutdown()
    # A page whose name has come to mean this machine.
    browser.get(f"http://other.test:{server.port}/")
    browser.execute_async_script(post, "/v1/jobs", body)
    assert server.metric('requests_total{route="/v1/jobs",status="403"}') == 3
    assert server.ask("GET", "/v1/jobs").json()["jobs"] == []
