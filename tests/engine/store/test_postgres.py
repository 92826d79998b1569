"""What only PostgreSQL does. The tests marked `both_stores` cover the rest."""

import json
from contextlib import closing

import pytest
import sqlalchemy as sa

from sightlist import Receiver, SettingsError, Sightlist, StoreError
from sightlist.store import schema
from sightlist.store.location import Location
from sightlist.store.revisions import upgrade
from tests.servers import Hook, wait_for

pytestmark = pytest.mark.cluster


def test_a_site_moves_whole_and_goes_on(empty, cli, postgres, photos, footage):
    def everything(sightlist):
        return (
            sightlist.people(),
            sightlist.hits(),
            sightlist.accounts.tokens(),
            sightlist.retention(),
        )

    empty.enroll(photos, reason="why")
    empty.enroll(photos / "Grace.jpg", name="Erased")
    empty.remove("Erased")
    empty.review("confirmed", next(iter(empty.watch(footage))).id)
    empty.accounts.add_token("monitor", "viewer")
    empty.retention(90)
    cli("migrate", url := postgres.new_database())
    assert "not empty" in cli("migrate", url, code=1).err
    with Sightlist(url) as moved:
        assert everything(moved) == everything(empty)
        assert moved.log()[1:] == empty.log()
        moved.enroll(photos / "Grace.jpg", name="New")
        assert moved.person("New").id > 3
        assert moved.identify(photos / "Eileen.jpg")[0].faces[0].person == "Eileen"


def test_an_upgrade_keeps_a_copy_until_someone_is_erased(postgres, photos):
    url = postgres.new_database()
    engine = sa.create_engine(Location.of(url).url, poolclass=sa.NullPool)
    with engine.begin() as connection:
        upgrade(connection, "0002")
        connection.exec_driver_sql("INSERT INTO people (name, enrolled) VALUES ('Grace', now())")
    with Sightlist(url) as sightlist:
        assert sightlist.person("Grace").list == "default"
        (copy,) = (s for s in sa.inspect(engine).get_schema_names() if schema.REVISION in s)
        assert "people" in sa.inspect(engine).get_table_names(copy)
        sightlist.remove("Grace")
        sightlist.retention(rewrite=True)
    assert copy not in sa.inspect(engine).get_schema_names()


def test_errors_name_the_server_and_no_password(postgres):
    right = postgres.url("none")
    for url in (right, right.replace("hunter2", "xhunter2"), right.replace("hunter2", "a@hunter2")):
        with pytest.raises((StoreError, SettingsError)) as caught, Sightlist(url) as sightlist:
            sightlist.people()
        assert "hunter2" not in str(caught.value) + repr(sightlist.runtime.settings)
    with pytest.raises(SettingsError, match="starts with postgresql://"):
        Sightlist("mysql://user:hunter2@host/name")


def test_one_process_at_a_time_holds_a_lock(postgres):
    location = Location.of(postgres.new_database())
    with closing(location.open()) as one, closing(location.open()) as other:
        first, second = one.lock("a"), other.lock("a")
        assert [lock.try_acquire() for lock in (first, second, first)] == [True, False, True]
        first.release()
        wait_for(second.try_acquire)
        second.release()


def test_two_watches_share_it_and_its_restart_loses_no_hit(postgres, cli, photos, turns, tmp_path):
    url = cli.environment["SIGHTLIST_DATA"] = postgres.new_database()
    with Sightlist(url) as site, Hook() as hook:
        site.enroll(photos)
        receiver = {"name": "hook", "url": hook.url, "secret": hook.SECRET, "events": ["hit"]}
        stream = {"name": "other", "url": turns.url, "realtime": True, "cooldown": 0}
        (tmp_path / "s.yaml").write_text(json.dumps({"streams": [stream], "receivers": [receiver]}))
        other = cli.start("watch", "--config", "s.yaml", "--json")
        with site.watch(turns, receivers=[Receiver(**receiver)]) as run:
            wait_for(lambda: len({event["stream"] for event in hook.events()}) == 2)
            postgres.stop()
            try:
                wait_for(lambda: len({e["stream"] for e in hook.events() if not e["stored"]}) == 2)
            finally:
                postgres.start()
            wait_for(lambda: len({e["stream"] for e in hook.events()[-2:] if e["stored"]}) == 2)
            other.terminate()
            summary = json.loads(other.communicate(timeout=30)[0].splitlines()[-1])
        assert (other.returncode, run.summary.unstored) == (0, 0)
        assert len(site.hits()) == run.summary.hits + summary["hits"]
        assert {event["id"] for event in hook.events()} == {hit.id for hit in site.hits()}
