"""Chromium, kept off the network."""

import shutil

_QUIET = ["--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"]
_QUIET += ["--disable-background-networking", "--disable-component-update"]


def launch(playwright):
    """The system's Chromium if there is one, else Playwright's own."""
    return playwright.chromium.launch(executable_path=shutil.which("chromium"), args=_QUIET)
