"""The page in a real browser, which is driven through its debugging pipe."""

import json
import os
import select
import shutil
import subprocess

import pytest

CHROMIUM = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
FLAGS = [
    *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update", "--remote-debugging-pipe"),
    *(["--no-sandbox"] if os.geteuid() == 0 else []),  # it does not start as root otherwise
]
MISFITS = """[...document.querySelectorAll("figure text")].filter(text => {
    const own = text.getBoundingClientRect(), frame = text.closest("svg").getBoundingClientRect();
    const beyond = Math.max(frame.left - own.left, own.right - frame.right, own.bottom - frame.bottom);
    return own.width && beyond > 1;
}).map(text => text.textContent)
  .concat(document.documentElement.scrollWidth > innerWidth ? ["the page"] : [])"""

pytestmark = [pytest.mark.browser, pytest.mark.skipif(CHROMIUM is None, reason="there is no Chromium")]


class Tab:
    def __init__(self, process):
        self._process, self._unread, self._session, self.events = process, b"", {}, []
        target = self.call("Target.createTarget", url="about:blank")
        self._session = self.call("Target.attachToTarget", **target, flatten=True)
        for domain in ("Page", "Network", "Log", "Runtime"):
            self.call(f"{domain}.enable")

    def _next(self):
        while b"\0" not in self._unread:
            assert select.select([self._process.stdout], [], [], 60)[0], "the browser is silent"
            self._unread += (more := self._process.stdout.read(1 << 16))
            assert more, "the browser has ended"
        message, _, self._unread = self._unread.partition(b"\0")
        self.events.append(json.loads(message))
        return self.events[-1]

    def call(self, method, **params):
        message = {"id": 1, "method": method, "params": params, **self._session}
        self._process.stdin.write(json.dumps(message).encode() + b"\0")
        while "id" not in (reply := self._next()):
            pass
        return reply["result"]

    def value(self, script):
        return self.call("Runtime.evaluate", expression=script, returnByValue=True)["result"]["value"]

    def seen(self, *methods):
        return [event["params"] for event in self.events if event.get("method") in methods]

    def open(self, path, width):
        """Return all that a page asks for but inline data, and all that the browser complains of."""
        size = {"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": False}
        self.call("Emulation.setDeviceMetricsOverride", **size)
        self.events.clear()
        self.call("Page.navigate", url=path.as_uri())
        while not self.seen("Page.loadEventFired"):
            self._next()
        assert self.value("location.href") == path.as_uri()
        asked = [each["request"]["url"] for each in self.seen("Network.requestWillBeSent")]
        complaints = self.seen("Log.entryAdded", "Runtime.exceptionThrown", "Network.loadingFailed")
        return [url for url in asked if not url.startswith("data:")], complaints


@pytest.fixture(scope="module")
def tab(tmp_path_factory):
    command = [CHROMIUM, *FLAGS, f"--user-data-dir={tmp_path_factory.mktemp('chromium')}"]
    # The browser takes commands on descriptor 3, and answers on 4.
    shell = ["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1', "sh"]
    with subprocess.Popen(
        [*shell, *command], stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0
    ) as process:
        try:
            yield Tab(process)
        finally:
            process.terminate()


@pytest.mark.parametrize("width", [1280, 360])
@pytest.mark.parametrize("kind", ["traced", "profile", "reduced", "mapped"])
def test_the_page_loads_without_error_asks_for_nothing_and_fits_its_window(tab, request, kind, width):
    page = request.getfixturevalue(kind).folder / "report.html"
    assert tab.open(page, width) == ([page.as_uri()], [])
    assert tab.value("document.querySelectorAll('figure > svg').length") >= 5
    assert tab.value(MISFITS) == []


def test_a_page_that_asks_for_more_would_be_caught(tab, tmp_path):
    (tmp_path / "page.html").write_text('<img src="absent.png"><p style="width: 900px">wide</p>')
    asked, complaints = tab.open(tmp_path / "page.html", 360)
    assert (asked[-1], bool(complaints)) == ((tmp_path / "absent.png").as_uri(), True)
    assert tab.value(MISFITS) == ["the page"]
