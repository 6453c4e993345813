import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from deepcli.features.web import PAGE_CHARS
from deepcli.questions import Decision
from deepcli.testing import call

ALLOW_HOST = ["WebFetch(domain:127.0.0.1)"]


class Site(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append(self.path)
        status, body, headers = {
            "/long": (200, "x" * PAGE_CHARS + "the-end", {}),
            "/gone": (404, "", {}),
            "/zip": (200, "PK", {"Content-Type": "application/zip"}),
            "/near": (302, "", {"Location": "/page"}),
            "/away": (302, "", {"Location": f"http://localhost:{self.server.server_port}/elsewhere"}),
        }.get(self.path, (200, "<title>Tides</title><script>noise()</script><p>At <b>noon</b>", {}))
        self.send_response(status)
        for name, value in {"Content-Type": "text/html", **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def site():
    with ThreadingHTTPServer(("127.0.0.1", 0), Site) as server:
        server.asked, server.base = [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        yield server
        server.shutdown()


async def browse(project, *calls, **flags):
    ran = await project.turn([call("load_tools", name="web"), *calls], **flags)
    assert "web_fetch" not in ran.requests[0].prompt
    return ran.results[1:]


async def test_pages_come_as_markdown_and_failures_as_results(project, site):
    calls = [call("web_fetch", url=site.base + path) for path in ("/near", "/gone", "/zip", "/long")]
    rest = call("web_fetch", url=f"{site.base}/long", offset=PAGE_CHARS)
    page, gone, binary, start, end = await browse(project, *calls, rest, allow=ALLOW_HOST)
    assert "# Tides" in page and "At **noon**" in page and "noise" not in page
    assert "404" in gone and "application/zip" in binary
    assert f"offset={PAGE_CHARS}" in start and end == "the-end"


@pytest.mark.parametrize("allow", [[], ["web_fetch"]])
async def test_a_private_address_needs_its_own_rule(project, site, allow):
    [result] = await browse(project, call("web_fetch", url=site.base), allow=allow)
    assert site.asked == [] and ("web_fetch(127.0.0.1)" in result or not allow)


async def test_the_user_can_approve_a_private_address(project, site):
    class Agreeable:
        async def approve(self, approval):
            return Decision(allow=True)

    assert "noon" in (await browse(project, call("web_fetch", url=site.base), user=Agreeable()))[0]


async def test_a_redirect_to_another_host_is_not_followed(project, site):
    [result] = await browse(project, call("web_fetch", url=f"{site.base}/away"), allow=ALLOW_HOST)
    assert site.asked == ["/away"] and "localhost" in result


async def test_search_asks_and_uses_the_configured_engine(project, site):
    search, engine = call("web_search", query="tide & time"), site.base + "/s?q={query}"
    await browse(project, search, search_url=engine)
    assert site.asked == []
    assert "noon" in (await browse(project, search, search_url=engine, allow=["WebSearch"]))[0]
    assert site.asked == ["/s?q=tide+%26+time"]
