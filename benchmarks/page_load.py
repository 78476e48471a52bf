"""`python -m benchmarks.page_load PAGE.html [LOADS]`: the seconds until a page of runs answers, in Chromium."""

import statistics
import sys
import time
from pathlib import Path

from playwright.sync_api import sync_playwright

from e2e.browser import launch


def once(browser, page):
    tab = browser.new_page()
    tab.set_default_timeout(0)
    session = tab.context.new_cdp_session(tab)
    session.send("Performance.enable")
    actions = {
        "load, and open a run": lambda: (
            tab.goto(page.as_uri()),
            tab.keyboard.press("j"),
            tab.wait_for_selector("article"),
        ),
        "open the next": lambda: tab.keyboard.press("j"),
        "first search": lambda: tab.get_by_role("searchbox").fill("the year"),
    }
    seconds = {}
    for name, action in actions.items():
        start = time.perf_counter()
        action()
        tab.evaluate("new Promise((painted) => requestAnimationFrame(() => setTimeout(painted)))")
        seconds[name] = time.perf_counter() - start
        metrics = {one["name"]: one["value"] for one in session.send("Performance.getMetrics")["metrics"]}
        seconds[f"  the tab's processor time after '{name}'"] = metrics["ProcessTime"]
    tab.close()
    return seconds


if __name__ == "__main__":
    with sync_playwright() as playwright:
        chromium, path = launch(playwright), Path(sys.argv[1]).resolve()
        rounds = [once(chromium, path) for _ in range(int(sys.argv[2]) if sys.argv[2:] else 5)]
    print(f"{path.stat().st_size / 1e6:.1f} MB; the median of {len(rounds)} loads")
    for step in rounds[0]:
        print(f"{step}: {statistics.median(one[step] for one in rounds):.2f} s")
