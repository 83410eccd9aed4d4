"""The page in the real Chromium, with no network."""

import shutil

import numpy as np
import pytest
from playwright.sync_api import expect

from probes.report import page as page_module
from tests.browser import DESKTOP, PHONE, chromium, overflows, serious_violations
from tests.helpers import ROOT, SAMPLES, write_results

pytestmark = pytest.mark.sims

AUDIT, RECORDED = (SAMPLES / "format_1" / name for name in ("audit", "recorded"))
MARKUP = "</script><img src=x onerror=document.title=1><!-- &amp; {{7*7}}"


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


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


def test_it_fits_a_desktop_a_phone_and_a_sheet_and_axe_finds_nothing_serious(show):
    page = show(SAMPLES / "format_1")
    assert str(SAMPLES) not in page.content()
    for size in (DESKTOP, {"width": 780, "height": 1000}, PHONE):
        page.set_viewport_size(size)
        assert (overflows(page), serious_violations(page)) == ([], [])
    page.locator("button.cell").first.click()
    assert not serious_violations(page)
    page.keyboard.press("Escape")
    page.emulate_media(media="print")
    page.set_viewport_size({"width": 680, "height": 960})  # A4, within its margins.
    assert not overflows(page)
    expect(page.locator("#table-scores th").last).to_be_visible()


def test_each_card_leads_to_a_section_and_each_link_somewhere(show):
    page = show(AUDIT)
    for card in page.locator("article").all():
        section = page.locator(card.locator("a").get_attribute("href"))
        expect(section.locator(".verdict")).to_have_text(card.locator(".verdict").inner_text())
        expect(section.locator(".question")).to_contain_text("?")
        expect(section).to_contain_text("Rule and limits")
    links = page.locator("a").evaluate_all("all => all.map(link => link.hash)")
    assert [link for link in links if not page.locator(link).count()] == []
    link = page.locator("#figure-drops a").last
    link.click()
    grid = page.locator("details.grid", has_text=link.inner_text())
    expect(grid.locator("button.cell").first).to_be_in_viewport()
    expect(grid.locator("summary")).to_be_focused()
    for key in ("Tab", "ArrowRight", "Enter", "Escape"):
        page.keyboard.press(key)
    page.wait_for_url(f"**/report.html{link.get_attribute('href')}")
    expect(grid.locator("button.cell").nth(1)).to_be_focused()
    grid.locator("summary").click()
    link.click()
    expect(grid.locator("button.cell").first).to_be_in_viewport()


def test_a_grid_is_one_tab_stop_and_back_closes_an_episode(show, tmp_path):
    page = show(write_results(tmp_path / "a.csv", np.eye(3, 40, dtype=int)))
    expect(page.locator("button.cell")).to_have_count(120)
    assert page.locator('button.cell[tabindex="0"]').count() == 1
    page.locator("details.grid summary").focus()
    for key in ("Tab", "ArrowRight", "ArrowRight", "ArrowDown", "Enter"):
        page.keyboard.press(key)
    dialog, cell = page.locator("dialog"), page.locator("button.cell").nth(42)
    expect(dialog).to_contain_text("episode 2")
    page.go_back()
    expect(dialog).to_be_hidden()
    expect(cell).to_be_focused()
    page.go_forward()
    expect(dialog).to_be_visible()
    page.keyboard.press("Escape")
    page.wait_for_url("**/report.html")
    expect(page.locator('button.cell[tabindex="0"]')).to_be_focused()


def test_failures_can_be_watched_and_loop(show):
    page = show(RECORDED)
    page.locator("#failures a").first.scroll_into_view_if_needed()
    expect(page.locator("#failures video").first).to_have_js_property("paused", False)
    page.locator("#failures a").first.click()
    expect(page.locator("dialog")).to_contain_text("failed")
    expect(page.locator("dialog video")).to_have_js_property("loop", True)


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


def test_the_example_is_a_small_libero_audit_with_failures_to_watch(browser):
    example = ROOT / "docs" / "example-report.html"
    assert example.stat().st_size < 5_000_000
    with browser.new_page(offline=True) as page:
        page.goto(example.as_uri())
        expect(page.locator("h1")).to_contain_text("libero_goal")
        expect(page.locator("#failures video").first).to_have_js_property("videoWidth", 256)
