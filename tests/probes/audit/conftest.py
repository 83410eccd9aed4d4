from importlib import import_module

import pytest


@pytest.fixture
def report(cli, tmp_path, monkeypatch):
    """`manipaudit report`, without drawing the page, which takes most of its time."""
    monkeypatch.setattr(import_module("probes.audit.report"), "write_page", lambda *_: [])
    return lambda *given: cli("report", *given, "--output", tmp_path / "report.html", "--json")


@pytest.fixture
def card(report):
    return lambda *given: report(*given).json["scorecards"][0]
