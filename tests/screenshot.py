"""Renew the README's picture of the console, from the demo: `python -m tests.screenshot`."""

from pathlib import Path
from tempfile import TemporaryDirectory

from sightlist import Camera, Sightlist, demo
from tests import model_files
from tests.browser import chromium, create_administrator


def main():
    with TemporaryDirectory() as scratch, Sightlist(scratch, model_files.folder()) as sightlist:
        people, clips = demo.compose(Path(scratch, "scene"))
        sightlist.enroll(people, list="Guests", reason="Meet her at reception")
        cameras = [Camera(url=clip, realtime=True) for clip in clips]
        with sightlist.serve(*cameras, port=0) as serving, chromium() as browser:
            page = browser.new_page(viewport={"width": 1320, "height": 640}, color_scheme="dark")
            create_administrator(page, serving.setup_url)
            page.get_by_role("button", name="Confirm all 2").wait_for()
            page.wait_for_function("() => [...document.images].every(image => image.complete)")
            page.screenshot(path=Path(__file__).parents[1] / "docs/console.png")


if __name__ == "__main__":
    main()
