"""The page in the real Chromium, with no network."""

import os
import shutil

import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright

from probes.report import page as page_module
from tests.helpers import SAMPLES, write_results

pytestmark = pytest.mark.sims

AUDIT, RECORDED = (SAMPLES / "format_1" / name for name in ("audit", "recorded"))
QUIET = ["gpu", "quic", "background-networking", "component-update", "sync"]
MARKUP = "</script><img src=x onerror=document.title=1><!-- &amp; {{7*7}}"


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs chromium on the PATH")
    flags = [*(f"--disable-{name}" for name in QUIET), "--host-resolver-rules=MAP * ~NOTFOUND"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=flags)


@pytest.fixture
def show(browser, cli, tmp_path):
    """Opens a report. The test fails if the page logs anything, or asks for any other file."""
    path, noise = tmp_path / "report.html", []
    page = browser.new_page(offline=True)
    page.on("console", lambda message: noise.append(message.text))
    page.on("pageerror", lambda error: noise.append(str(error)))
    page.on("request", lambda request: noise.append(request.url))

    def open_report(*arguments):
        assert cli("report", *arguments, "--output", path).status == 0
        page.goto(path.as_uri())
        return page

    yield open_report
    page.close()
    assert [text for text in noise if not text.startswith("data:")] == [path.as_uri()]


def test_an_audit_shows_its_verdicts_and_figures(show):
    page = show(AUDIT)
    verdicts = ["Not tested", "Flagged", "Inconclusive", "Not tested"]
    expect(page.locator("article .verdict")).to_have_text(verdicts)
    widths = page.locator("img.plot").evaluate_all("all => all.map(img => img.naturalWidth)")
    assert [width > 0 for width in widths] == [True] * 2


def test_an_episode_opens_with_its_video_and_interactions(show):
    page = show(RECORDED)
    expect(page.locator("#table-errors")).to_contain_text("met a fault")
    page.locator("button.recorded").first.click()
    dialog = page.locator("dialog")
    expect(dialog).to_contain_text("reach-v3, episode 0")
    expect(dialog.locator("video")).to_have_js_property("videoWidth", 16)
    expect(dialog.locator(".turns img").first).to_have_js_property("naturalWidth", 16)
    page.keyboard.press("Escape")
    expect(dialog).to_be_hidden()


def test_it_fits_a_phone_and_names_no_folder_above_its_inputs(show):
    page = show(SAMPLES / "format_1")
    page.set_viewport_size({"width": 360, "height": 740})
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    assert str(SAMPLES) not in page.content()


def test_names_and_instructions_stay_text(show, tmp_path):
    run = shutil.copytree(RECORDED, tmp_path / "<b>run")
    for path in run.rglob("*.json*"):
        text = (
            path.read_text().replace("reach the marker", MARKUP).replace('"Nudge"', f'"{MARKUP}"')
        )
        path.write_text(text)
    page = show(run, write_results(tmp_path / "a.csv", [1, 0], task=MARKUP))
    expect(page.locator("#table-scores")).to_contain_text("<b>run")
    page.locator("button.recorded").first.click()
    expect(page.locator("dialog q")).to_contain_text(MARKUP)
    expect(page.locator("dialog .turns")).to_contain_text(MARKUP)
    page.keyboard.press("Escape")
    page.locator("details.grid summary").last.click()
    expect(page.locator("details.grid").last).to_contain_text(MARKUP)
    assert page.locator("img[src=x]").count() == 0


def test_ten_thousand_episodes_each_have_their_cell(show, tmp_path):
    scores = np.random.default_rng(0).integers(2, size=(50, 200))
    page = show(write_results(tmp_path / "many.csv", scores))
    expect(page.locator("button.cell")).to_have_count(10_000)
    expect(page.locator("button.solved")).to_have_count(int(scores.sum()))
    assert (tmp_path / "report.html").stat().st_size < 2_000_000


def test_recordings_that_do_not_fit_are_left_out_with_a_note(show, cli, tmp_path, monkeypatch):
    cli("report", RECORDED, "--output", whole := tmp_path / "whole.html")
    monkeypatch.setattr(page_module, "ROOM", room := whole.stat().st_size - 2000)
    expect(show(RECORDED).locator("main")).to_contain_text("left out")
    assert (tmp_path / "report.html").stat().st_size < room + 500
