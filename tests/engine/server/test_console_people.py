"""Conflicts, namesakes and renames in the console, in Chromium."""

import cv2
import pytest

from tests.browser import chromium, drop
from tests.engine.store.test_namesakes import add_hit
from tests.servers import PATIENCE

pytestmark = pytest.mark.browser


def test_conflict_choices_rename_and_hit_filter(empty, faces, serve):
    def enroll_image(image, list_name, expires=""):
        page.get_by_label("Name (optional)").fill("john  smith")
        page.get_by_label("Reason").fill("Reason")
        page.get_by_label("List", exact=True).fill(list_name)
        page.get_by_label("Expires (optional)").fill(expires)
        drop(page, {"a.png": cv2.imencode(".png", image)[1].tobytes()})

    def click_choice(label):
        page.get_by_role("button", name=label).click()
        page.get_by_text("1 file, 0 refused.").wait_for()

    serving, _ = serve()
    empty.accounts.add_user("admin", "correct horse", "administrator")
    with chromium() as browser:
        page, errors = browser.new_page(), []
        page.set_default_timeout(PATIENCE * 1000)
        page.on("pageerror", errors.append)
        page.goto(serving.url)
        page.get_by_label("Name").fill("admin")
        page.get_by_label("Password", exact=True).fill("correct horse")
        page.get_by_role("button", name="Log in").click()
        page.get_by_role("link", name="Put people on the list").click()

        enroll_image(faces.grace, "Barred", "2090-01-01")
        page.get_by_text("1 file, 0 refused.").wait_for()
        enroll_image(faces.eileen, "Staff")
        page.get_by_text(
            "face differs from that of john smith (id 1 on the list 'Barred')"
        ).wait_for()
        assert page.locator(".results button").all_inner_texts() == [
            "Add anyway",
            "Enrol as a namesake",
        ]
        click_choice("Enrol as a namesake")
        enroll_image(faces.grace, "Barred", "2091-01-01")
        page.get_by_text("expiry from '2090-01-01' to '2091-01-01'").wait_for()
        assert empty.person(1).expires.astimezone().year == 2090
        click_choice("Update the entry")
        assert [(p.list, p.expires and p.expires.astimezone().year) for p in empty.people()] == [
            ("Barred", 2091),
            ("Staff", None),
        ]

        for person_id in (1, 2):
            add_hit(empty, f"hit{person_id}", "john smith", person_id)
        page.get_by_role("link", name="Review").click()
        page.locator("button.case").nth(1).wait_for()

        page.goto(f"{serving.url.rstrip('/')}/#people/2")
        page.get_by_role("heading", name="Photos").wait_for()
        drop(page, {"b.png": cv2.imencode(".png", faces.driver)[1].tobytes()})
        click_choice("Add anyway")
        page.locator(".photos figure").nth(1).wait_for()
        page.get_by_label("Name").fill("Eileen Collins")
        page.get_by_role("button", name="Save").click()
        page.get_by_role("heading", name="Eileen Collins").wait_for()
        assert page.locator("tbody .who").all_inner_texts() == ["Eileen Collins"]

        page.get_by_role("link", name="Hits").click()
        page.get_by_label("Person (full name)").fill("jane")
        page.get_by_role("button", name="Filter").click()
        page.get_by_text("Nobody on the list is named 'jane'").wait_for()
        page.get_by_label("Person (full name)").fill("JOHN SMITH")
        page.get_by_role("button", name="Filter").click()
        page.locator("tbody .who").wait_for()
        assert page.locator("tbody .who").all_inner_texts() == ["john smith"]
        assert errors == []
