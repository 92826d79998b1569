"""Edits to `receivers` lose no hit, and send none to the wrong destination."""

import pytest

from sightlist import Receiver, reloading
from sightlist.delivery import backlog
from sightlist.store.outbox import Outbox
from tests.conftest import both_stores
from tests.engine.alerts.test_failures import locked
from tests.scenes import Actor, film
from tests.servers import PATIENCE, wait_for


@pytest.fixture(scope="module")
def clip(tmp_path_factory, faces):
    """One hit on each list."""
    actors = Actor(faces.grace, 0, 1), Actor(faces.eileen, 1, 2)
    return film(tmp_path_factory.mktemp("clip") / "door.mp4", actors, size=(480, 320), rate=6)


def get_hit_ids(site, list_name=None):
    return {hit.id for hit in site.hits() if list_name in (None, hit.list)}


def wait_for_new_hit(site, list_name=None):
    earlier = get_hit_ids(site, list_name)
    wait_for(lambda: get_hit_ids(site, list_name) - earlier)


def queue_hits(site, clip, *receivers):
    for hook, _ in receivers:
        hook.set_available(False)
    list(site.watch(clip, receivers=[Receiver(**settings) for _, settings in receivers]))
    for hook, _ in receivers:
        hook.set_available(True)


def test_typo_in_receiver_filter_is_rejected_and_loses_no_hit(site, config, door, hook):
    hook.set_available(False)
    correct = [hook.make_settings("desk", lists=["Barred"])]
    with site.watch(config=config.save([door], correct)) as run:
        wait_for_new_hit(site, "Barred")
        config.save([door], [hook.make_settings("desk", lists=["Bared"])])
        assert "Did you mean 'Barred'" in wait_for(lambda: run.summary.config_error)
        wait_for_new_hit(site, "Barred")
        hook.set_available(True)
        config.apply([door], correct)
    assert hook.get_hit_ids() == get_hit_ids(site, "Barred")


def test_queued_hits_are_delivered_after_filter_is_narrowed(site, config, clip, hook):
    queue_hits(site, clip, (hook, hook.make_settings("desk")))
    with site.serve(config=config.save([], [hook.make_settings("desk", lists="Staff")]), port=0):
        wait_for(lambda: len(hook.events()) == 2)


def test_backlog_follows_rename_during_run(site, config, door, hook):
    hook.set_available(False)
    with site.watch(config=config.save([door], [hook.make_settings("desk")])):
        wait_for_new_hit(site)
        config.apply([door], [hook.make_settings("front desk")])
        hook.set_available(True)
    assert hook.get_hit_ids() == get_hit_ids(site)


@both_stores
def test_backlogs_follow_names_swapped_between_runs(site, config, clip, hooks):
    barred, staff, _ = hooks
    queue_hits(
        *(site, clip),
        (barred, barred.make_settings("a", lists="Barred")),
        (staff, staff.make_settings("b", lists="Staff")),
    )
    swapped = [barred.make_settings("b", lists="Barred"), staff.make_settings("a", lists="Staff")]
    with site.serve(config=config.save([], swapped), port=0):
        wait_for(lambda: barred.events() and staff.events())
    assert barred.get_hit_ids() == get_hit_ids(site, "Barred")
    assert staff.get_hit_ids() == get_hit_ids(site, "Staff")


@both_stores
def test_new_url_with_new_filter_inherits_only_hits_that_it_selects(
    site, config, clip, hooks, monkeypatch
):
    monkeypatch.setattr(backlog, "HOLD_SECONDS", 0)
    old, new, _ = hooks
    queue_hits(site, clip, (old, old.make_settings("desk")))
    with site.serve(config=config.save([], [new.make_settings("desk", lists="Staff")]), port=0):
        wait_for(new.events)
    assert new.get_hit_ids() == get_hit_ids(site, "Staff")
    with site.serve(config=config.save([], [new.make_settings("desk")]), port=0):
        wait_for(lambda: new.get_hit_ids() == get_hit_ids(site))


def test_backlog_of_another_process_is_not_adopted(site, config, clip, hook):
    queue_hits(site, clip, (hook, hook.make_settings("other process")))
    lock = Outbox(site.runtime.database).create_lock("other process")
    assert lock.try_acquire()
    with site.serve(config=config.save([], [hook.make_settings("desk")]), port=0):
        assert Outbox(site.runtime.database).depths()["other process"] == 2
        lock.release()
        wait_for(lambda: len(hook.events()) == 2)


def test_save_cut_before_receivers_is_rejected(site, config, door, hook):
    with site.watch(config=config.save([door], [hook.make_settings("desk")])) as run:
        config.path.write_text(config.path.read_text().partition("receivers:")[0])
        assert "`receivers: []`" in wait_for(lambda: run.summary.config_error)
        wait_for_new_hit(site)
    assert hook.get_hit_ids() == get_hit_ids(site)


def test_slow_save_does_not_drop_the_last_filter(site, config, door, hook, monkeypatch):
    monkeypatch.setattr(reloading, "_PREFIX_DELAY_SECONDS", PATIENCE)
    with site.watch(config=config.save([door], [hook.make_settings("a") | {"lists": "Barred"}])):
        config.path.write_text(config.path.read_text().removesuffix("  lists: Barred\n"))
        wait_for_new_hit(site, "Staff")
    assert hook.get_hit_ids() == get_hit_ids(site, "Barred")


def test_removed_receiver_gets_missed_hits_only_once_restored(site, config, door, hook):
    receivers = [hook.make_settings("desk")]
    with site.watch(config=config.save([door], receivers)):
        config.apply([door], [])
        delivered = hook.get_hit_ids()
        wait_for_new_hit(site)
        assert hook.get_hit_ids() == delivered
        config.apply([door], receivers)
    assert hook.get_hit_ids() == get_hit_ids(site)


def test_held_hits_expire(site, config, door, hook, monkeypatch):
    outbox = Outbox(site.runtime.database)
    with site.watch(config=config.save([door], [hook.make_settings("desk")])):
        config.apply([door], [])
        wait_for(lambda: outbox.depths().keys() - {"desk"})
        monkeypatch.setattr(backlog, "HOLD_SECONDS", 0)
        wait_for(lambda: not outbox.depths().keys() - {"desk"})


def test_renames_while_the_store_is_locked_delay_and_strand_no_hit(
    site, config, door, hook, tmp_path
):
    hook.set_available(False)
    with site.watch(config=config.save([door], [hook.make_settings("a")])) as run:
        hit_ids = set()
        run.listeners.append(lambda hit: hit.stored or hit_ids.add(hit.id))
        with locked(tmp_path):
            for name in "bc":
                hit_count = len(hit_ids)
                wait_for(lambda count=hit_count: len(hit_ids) > count)
                config.apply([door], [hook.make_settings(name)])
            hook.set_available(True)
            expected_ids = set(hit_ids)
            wait_for(lambda: expected_ids <= hook.get_hit_ids())
        wait_for(lambda: not run.summary.unstored)
        wait_for(lambda: not Outbox(site.runtime.database).depths())
