"""The demo's trace in Chromium. Set SCREENSHOT to a path to save the picture for the docs.

Jaeger v2's Go module has no web UI. So the page comes from Jaeger 1.31, and its API calls go to Jaeger v2.
"""

import os
import re

import pytest

from e2e.programs import CONFIG, Program, free_address, http, installed

pytestmark = pytest.mark.e2e

WIDTH = 1500


@pytest.fixture(scope="module")
def ui(tmp_path_factory):
    address = free_address()
    command = [
        installed("jaeger-query"),
        f"--query.http-server.host-port={address}",
        f"--query.grpc-server.host-port={free_address()}",
        f"--admin.http.host-port={free_address()}",
        f"--query.ui-config={CONFIG / 'jaeger-ui.json'}",
    ]
    env = {"SPAN_STORAGE_TYPE": "memory", "JAEGER_DISABLED": "true"}
    with Program(command, address, tmp_path_factory.mktemp("ui"), env) as started:
        yield started


@pytest.fixture
def page(ui, jaeger):
    from playwright.sync_api import sync_playwright

    def answer(route):
        if route.request.url.startswith(f"{ui.url}/api/"):
            reply = http(route.request.url.replace(ui.url, jaeger.url))
            route.fulfill(status=reply.status, body=reply.body, content_type="application/json")
        elif route.request.url.startswith(f"{ui.url}/"):
            route.continue_()
        else:
            route.abort()

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=installed("chromium"), args=["--disable-quic"])
        opened = browser.new_page(base_url=ui.url, viewport={"width": WIDTH, "height": 1700})
        opened.set_default_timeout(120_000)
        opened.route("**", answer)
        yield opened
        browser.close()


def save_picture(page, path):
    """With the column of names widened and the minimap folded, as a reader would have them."""
    page.locator(".TracePageHeader--detailToggle").click()
    page.locator("[class*=Resizer--dragger]").hover()
    page.mouse.down()
    page.mouse.move(WIDTH * 0.45, 300, steps=3)
    page.mouse.up()
    last = page.locator(".detail-row tr", has_text="drift.reason").bounding_box()
    shown = {"x": 0, "y": 0, "width": WIDTH, "height": last["y"] + last["height"]}
    page.screenshot(path=path, clip=shown, style=".anticon { visibility: hidden }")  # Its icon font is on the web.


def test_a_search_leads_to_the_blocked_trace_and_its_findings(page, demo, query):
    page.goto("/search?service=drift-otel-demo")
    page.get_by_placeholder("error=true").fill("drift.decision=block")
    page.get_by_role("button", name="Find Traces").click()
    page.get_by_role("heading", name=re.compile(r"^1 Trace$")).wait_for()
    page.locator(".ResultItemTitle--title").click()
    page.wait_for_url(f"**/trace/{demo[1]}")

    rows = page.locator(".span-row")
    for text in ("[first error", "checkpoint", "weak: ", "conflicting: ", "[block]"):
        rows.filter(has_text=text).first.wait_for()
    spans = query.trace(demo[1])
    assert page.locator(".SpanBarRow--errorIcon").count() == sum(s.get("status", {}).get("code") == 2 for s in spans)

    finding = next(span["tags"] for span in spans if span["tags"].get("drift.support") == "conflicting")
    rows.filter(has_text="conflicting: ").last.locator(".span-name").click()
    detail = page.locator(".detail-row")
    detail.get_by_text("Tags", exact=False).first.click()
    for tag in ("drift.claim.text", "drift.evidence.quote", "drift.reason"):
        assert finding[tag] in detail.locator("tr", has_text=tag).inner_text()
    detail.get_by_text("References").click()
    detail.locator(".ReferencesList--Item", has_text="execute_tool").first.wait_for()
    if path := os.environ.get("SCREENSHOT"):
        save_picture(page, path)
