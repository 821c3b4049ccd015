"""Makes the pictures in this folder again, from the tests' sample installation.

    python -m docs.images.make

They look best with the Inter font installed (on Debian, `fonts-inter`).
"""

from pathlib import Path

from playwright.sync_api import expect

from tests.dashboard.browser import cell, chromium, logged_in, visit
from tests.dashboard.outside_pytest import django_in_a_scratch_home

FOLDER = Path(__file__).parent
SCREEN = {"viewport": {"width": 1440, "height": 820}, "device_scale_factor": 1.5}


def main():
    with django_in_a_scratch_home():
        from tests.dashboard import sample
        from tests.dashboard.stage import api_server_alone

        with api_server_alone() as site, chromium() as browser:
            sample.fill()
            for scheme in ("light", "dark"):
                with logged_in(browser, site, color_scheme=scheme, **SCREEN) as page:
                    visit(page, "/dags/orders_warehouse/")
                    cell(page, "check_totals").click()
                    expect(page.locator(".log")).to_contain_text("the ledger says")
                    page.screenshot(path=FOLDER / f"grid-{scheme}.png")


if __name__ == "__main__":
    main()
