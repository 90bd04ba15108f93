"""The explorer in headless Chromium, which must be on the PATH.

Run: pip install ".[dev,explorer]" playwright && python -m pytest browser_tests
"""

import re
import shutil
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

import kernelopt as ko

EXPLORER = Path(__file__).parent.parent / "problems" / "explorer.py"


@pytest.fixture
def address():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = [
        sys.executable,
        "-m",
        "marimo",
        "run",
        EXPLORER,
        "--headless",
        "--host",
        "127.0.0.1",
        "--port",
        str(port),
    ]
    with subprocess.Popen(command) as server:
        while server.poll() is None:
            with socket.socket() as client:
                if client.connect_ex(("127.0.0.1", port)) == 0:
                    break
            time.sleep(0.2)
        yield f"http://127.0.0.1:{port}"
        server.terminate()


def objective(preset, C):
    value = preset(*ko.datasets.moons(), kernel=ko.kernels.Gaussian(0.7), C=C).solve().objective
    return re.compile(re.escape(f"{value:.8f}"[:5]))


def test_moving_a_control_changes_the_figure_the_program_and_the_solution(address, tmp_path):
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1400, "height": 950})
        page.goto(address)
        shown, figure = page.locator("tr", has_text="objective"), page.locator("img").last
        expect(shown).to_contain_text(objective(ko.svm, 3), timeout=60_000)
        before = figure.screenshot()
        page.get_by_role("slider").nth(1).press("ArrowRight")
        expect(shown).to_contain_text(objective(ko.svm, 10))
        assert figure.screenshot() != before
        page.get_by_role("combobox").nth(1).select_option("Logistic")
        expect(shown).to_contain_text(objective(ko.kernel_logistic, 10))
        expect(page.locator(".katex-html").first).to_contain_text("log")
        assert page.locator(".katex-error").count() == 0
        page.screenshot(path=tmp_path / "explorer.png")
