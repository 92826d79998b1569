import json
import re

import pytest

from tests.browser import chromium, create_administrator, drop
from tests.scenes import Actor, film
from tests.servers import PATIENCE, MediaMtx, wait_for

pytestmark = [pytest.mark.browser, pytest.mark.services]

NAME = '=<img src=x onerror="alert(1)"> a/b #+'


def test_from_the_first_start_through_enrolment_and_a_hit_to_its_review(
    cli, empty, photos, faces, tmp_path
):
    clip = film(tmp_path / "a.mp4", [Actor(faces.grace, 0, 1, to=(330, 180))])
    with MediaMtx(tmp_path) as server, server.camera("cam", clip) as url, chromium() as browser:
        camera = {"url": url, "scene": True, "cooldown": PATIENCE}
        streams = [{"name": name, **camera} for name in ("door", NAME)]
        (tmp_path / "s.yaml").write_text(json.dumps({"streams": streams}))
        process = cli.start("serve", "--config", "s.yaml", "--port", 0)
        setup = next(m[0] for line in process.stderr if (m := re.search(r"http\S+setup=\S+", line)))
        home, problems, requests = setup.partition("login")[0], [], []
        page = browser.new_page()
        page.set_default_timeout(PATIENCE * 1000)
        page.on("console", lambda m: m.type == "error" and problems.append(m.text))
        page.on("pageerror", problems.append)
        page.on("request", lambda request: requests.append(request.url))

        create_administrator(page, setup)
        page.get_by_role("link", name="Put people on the list").click()
        page.get_by_label("Name (optional)").fill(NAME)
        drop(page, {"a.jpg": (photos / "Grace.jpg").read_bytes(), "b.jpg": b"junk"})
        page.get_by_label("Reason").fill("<script>alert(1)</script>")
        page.get_by_role("button", name="Enrol 2 files").click()
        page.get_by_text("b.jpg: not a photo in a known format").wait_for()

        page.get_by_role("link", name="Live").click()
        page.locator(".mark.listed").get_by_text(NAME).first.wait_for()
        page.get_by_role("link", name="Review").click()
        page.get_by_role("button", name="Confirm all 2").wait_for()
        assert page.locator("h2").inner_text() == NAME
        assert "%" not in page.locator("main").inner_text()
        wait_for(lambda: page.evaluate("[...document.images].every(image => image.naturalWidth)"))
        page.keyboard.press("r")
        page.get_by_role("button", name="Confirm all 2").wait_for(state="hidden")
        page.keyboard.press("u")
        page.get_by_role("button", name="Confirm all 2").wait_for()
        shown = page.locator(".pair img").first.get_attribute("src").split("/")[3]
        empty.review("rejected", shown)
        page.get_by_text("That hit has left the queue").wait_for()
        page.keyboard.press("c")  # there is no face on the screen to confirm
        empty.review("pending", shown)
        page.keyboard.press("ArrowRight")
        page.get_by_role("button", name="Confirm all 2").wait_for()
        page.keyboard.press("Shift+C")
        page.get_by_text("Nothing to review").wait_for()
        assert [(h.review, h.reviewer) for h in empty.hits()] == [("confirmed", "user:admin")] * 2

        page.set_viewport_size({"width": 375, "height": 700})
        pages = {"hits": "confirmed", "people/1": "Photos", "health": "Per 1,000 faces"}
        for path, text in (pages | {"search": "logged", "settings": "reviewed"}).items():
            page.goto(f"{home}#{path}")
            page.locator("main :not(option)", has_text=text).last.wait_for()
            assert page.evaluate("document.documentElement.scrollWidth") == 375
            assert page.locator("img[src=x], main script").count() == 0
        assert problems == []
        assert all(url.startswith((home, "data:")) for url in requests)

        page.get_by_role("button", name="Log out").click()
        page.wait_for_url("**/login")
        page.get_by_label("Name").fill("admin")
        page.get_by_label("Password", exact=True).fill("wrong")
        page.get_by_role("button", name="Log in").click()
        page.get_by_text("The name or password is wrong.").wait_for()
