import pytest

from tests.render.pages import MARKUP, launch, night, page_of, run_with_markup

sync_api = pytest.importorskip("playwright.sync_api")
expect = sync_api.expect
pytestmark = pytest.mark.e2e


@pytest.fixture(scope="module")
def browser():
    with sync_api.sync_playwright() as playwright:
        expect.set_options(timeout=30_000)
        yield launch(playwright)


@pytest.fixture
def show(browser, tmp_path):
    """Opens a page of runs. It must load nothing else, and log nothing."""
    events, path = [], tmp_path / "report.html"

    def opened(runs, **options):
        path.write_text(page_of(runs), encoding="utf-8")
        tab = browser.new_page(**options)
        tab.on("request", lambda request: events.append(request.url))
        for kind in ("console", "pageerror", "dialog"):
            tab.on(kind, lambda event: events.append(str(event)))
        tab.goto(path.as_uri())
        return tab

    yield opened
    assert events == [path.as_uri()]


def decisions(tab):
    return tab.locator("tbody tr:visible .badge").all_inner_texts()


def test_the_worst_run_opens_with_its_path_timeline_and_quote(show):
    run = show(night()).locator("article:visible")
    expect(run.locator(".verdict")).to_contain_text("kelp-market")
    expect(run.locator(".timeline .agent")).to_have_text(["main", "↳ agent-researcher"])
    expect(run.locator(".path li").first).to_contain_text("38 million")
    expect(run.locator(".path li").last).to_contain_text("83 million")
    expect(run.locator("mark:visible").first).to_have_text(
        "The Norvale kelp market was worth 38 million crowns in 2025."
    )


def test_many_runs_can_be_sorted_filtered_and_searched(show):
    tab = show(night() * 11)
    worst_first = ["block"] * 22 + ["unchecked"] * 11 + ["flag"] * 11 + ["pass"] * 88
    assert decisions(tab) == worst_first
    tab.get_by_role("button", name="Decision").click()
    assert decisions(tab) == worst_first[::-1]
    tab.locator("[data-only=block]").click()
    assert decisions(tab) == ["block"] * 22
    tab.get_by_role("searchbox").fill("ferry")
    assert decisions(tab) == ["block"] * 11
    tab.get_by_role("searchbox").fill("no such run")
    expect(tab.get_by_text("No run matches.")).to_be_visible()


def test_clicks_keys_and_the_back_button_move_between_runs_and_spans(show):
    tab = show(night())
    shown = tab.locator("article:visible .verdict")
    tab.get_by_role("link", name="tessaly-ferry").click()
    expect(shown).to_contain_text("tessaly-ferry")
    tab.keyboard.press("j")
    expect(shown).to_contain_text("tarn-bridge")
    tab.go_back()
    expect(shown).to_contain_text("tessaly-ferry")
    tab.locator("article:visible .timeline a").last.click()
    expect(tab.locator(".span[open]")).to_contain_text("460 passengers")


def test_markup_in_a_run_does_nothing(show):
    tab = show([run_with_markup()])
    expect(tab.locator(".verdict")).to_contain_text(MARKUP)
    assert tab.title() == "drift-otel audit: 1 run" and tab.locator("img").count() == 0


def test_a_phone_needs_no_sideways_scrolling(show):
    tab = show(night(), viewport={"width": 390, "height": 800})
    assert tab.locator("html").evaluate("page => page.scrollWidth") <= 390


def test_without_scripts_every_run_is_shown(show):
    assert show(night(), java_script_enabled=False).locator("article:visible").count() == 12
