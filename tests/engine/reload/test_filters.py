"""A `lists` or `streams` filter with an unmatched name is a fault."""

import pytest

from tests.conftest import both_stores
from tests.servers import wait_for


def get_filter_faults(hook):
    faults = hook.events("fault")
    return [(f["stream"], f["active"], f["detail"]) for f in faults if f["kind"] == "filter"]


@both_stores
def test_camera_is_misconfigured_until_its_list_has_a_member(site, config, door, hook):
    detail = "nobody is on the list 'Bared'. Did you mean 'Barred'?"
    config.save([door | {"lists": ["Bared"]}], [hook.make_settings("desk")])
    with site.watch(config=config.path) as run:
        wait_for(lambda: run.summary.streams[0].state == "misconfigured")
        assert run.summary.streams[0].error == detail
        assert wait_for(lambda: get_filter_faults(hook)) == [("door", True, detail)]
        site.edit("Grace", list="bared")
        wait_for(lambda: get_filter_faults(hook)[-1] == ("door", False, detail))
        assert (run.summary.streams[0].state, run.summary.filter_errors) == ("running", [])


def test_each_unmatched_name_of_a_receiver_is_announced(site, config, hook):
    with site.serve(config=config.save([], [hook.make_settings("a", streams="yard")]), port=0):
        assert wait_for(lambda: get_filter_faults(hook)) == [
            (None, True, "a: no stream is named 'yard'.")
        ]
        config.apply(
            [], [hook.make_settings("a", streams="yard", lists=["Barred", "Staff", "VIP"])]
        )
        wait_for(lambda: "nobody is on the list 'VIP'" in get_filter_faults(hook)[-1][2])


@pytest.mark.parametrize(
    ("settings", "expected"),
    [({"lists": ["Bared"]}, "select 'Barred'"), ({"name": "entrance"}, "select 'entrance'")],
)
def test_edit_that_breaks_a_working_filter_is_rejected(
    site, config, door, hook, settings, expected
):
    receivers = [hook.make_settings("desk", streams=["door"])]
    with site.watch(config=config.save([door | {"lists": ["Barred"]}], receivers)) as run:
        config.save([door | settings], receivers)
        assert expected in wait_for(lambda: run.summary.config_error)
        assert ([s.name for s in run.summary.streams], run.summary.filter_errors) == (["door"], [])


def test_rejected_edit_is_applied_once_its_list_has_a_member(site, config, door):
    with site.watch(config=config.save([door])) as run:
        config.save([door | {"lists": ["VIP"]}])
        wait_for(lambda: run.summary.config_error)
        site.edit("Grace", list="VIP")
        wait_for(lambda: config.count_reloads() and not run.summary.config_error)


def test_probe_fails_and_watch_exits_with_1(site, cli, config, footage, hook):
    cameras = [{"name": "a", "url": str(footage), "lists": ["default"], "min_face": 200}]
    config.save(cameras, [hook.make_settings("desk", lists=["Bared"])])
    assert [(result.stream, result.error) for result in site.probe(config=config.path)] == [
        ("a", "nobody is on the list 'default'."),
        ("desk", "nobody is on the list 'Bared'. Did you mean 'Barred'?"),
    ]
    summary = cli("watch", "--config", config.path, "--json", code=1).json[-1]
    assert summary["streams"][0]["state"] == "misconfigured"
    assert [error["name"] for error in summary["filter_errors"]] == ["default", "Bared"]
