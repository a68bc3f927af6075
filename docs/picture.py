"""Photograph the first screen of a report: python docs/picture.py REPORT.html PICTURE.png"""

import argparse
import shutil
import sys
from pathlib import Path

from playwright.sync_api import sync_playwright


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("report", type=Path)
    parser.add_argument("picture", type=Path)
    arguments = parser.parse_args()
    chromium = shutil.which("chromium") or sys.exit("Install Chromium, so that `chromium` is on PATH.")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium)
        page = browser.new_page(viewport={"width": 1240, "height": 900}, device_scale_factor=1.5, offline=True)
        page.goto(arguments.report.resolve().as_uri())
        page.wait_for_selector("body[data-ready]")
        height = page.locator("#overview").bounding_box()["height"] + 11
        page.screenshot(path=arguments.picture, clip={"x": 0, "y": 0, "width": 1240, "height": height})


if __name__ == "__main__":
    main()
