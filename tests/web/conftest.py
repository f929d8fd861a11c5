import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.web.site import Site


@pytest.fixture
def site(tmp_path):
    with Site(tmp_path) as made:
        yield made


@pytest.fixture(scope="module")
def browser():
    if not (path := shutil.which("chromium")):
        pytest.skip("Chromium is not installed: run scripts/tools/debian")
    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


@pytest.fixture
def page(browser):
    """A tab that fails its test on any script error, or any breach of the content security policy."""
    faults = []
    with browser.new_context(viewport={"width": 1400, "height": 860}) as context:
        tab = context.new_page()
        tab.on("pageerror", faults.append)
        tab.on("console", lambda said: "Failed to load resource" in said.text or faults.append(said.text))
        yield tab
    assert faults == []
