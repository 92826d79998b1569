"""Real Chromium, for the console."""

import base64
import shutil
from contextlib import contextmanager

_QUIET = "quic", "background-networking", "component-update", "sync", "gpu"
_DROP = """(zone, files) => {
    const dataTransfer = new DataTransfer();
    for (const [name, content] of files) {
        const bytes = Uint8Array.from(atob(content), letter => letter.charCodeAt(0));
        dataTransfer.items.add(new File([bytes], name));
    }
    zone.dispatchEvent(new DragEvent("drop", {dataTransfer, bubbles: true, cancelable: true}));
}"""


@contextmanager
def chromium():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        flags = [f"--disable-{feature}" for feature in _QUIET]
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=flags)
        try:
            yield browser
        finally:
            browser.close()


def drop(page, files):
    """Drag files, given as contents by name, onto the page's drop zone."""
    encoded = [(name, base64.b64encode(content).decode()) for name, content in files.items()]
    page.locator(".drop").evaluate(_DROP, encoded)


def create_administrator(page, setup_url, name="admin", password="correct horse"):
    page.goto(setup_url)
    page.get_by_label("Name").fill(name)
    page.get_by_label("Password", exact=True).fill(password)
    page.get_by_label("Password again").fill(password)
    page.get_by_role("button", name="Create and log in").click()
    page.get_by_role("heading", name="Review", exact=True).wait_for()
