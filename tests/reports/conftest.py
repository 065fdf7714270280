"""Figures are drawn coarsely, in a scratch folder."""

import pytest

from fastvb.reports import page


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(page, "DOTS_PER_INCH", 30)
