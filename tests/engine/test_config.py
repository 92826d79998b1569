from pathlib import Path
from urllib.parse import unquote

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sightlist import Camera, SettingsError, names
from sightlist.camera import cameras_of
from sightlist.config import load_config

text = st.text(st.characters(exclude_categories=["Cc", "Cs"]), min_size=1, max_size=20)


@pytest.fixture
def load(tmp_path):
    def run(content, encoding="utf-8"):
        (tmp_path / "streams.yaml").write_text(content, encoding)
        return load_config(tmp_path / "streams.yaml").streams

    return run


def test_the_example_is_valid_and_shows_every_key(monkeypatch):
    monkeypatch.setenv("FRONT_DOOR_PASSWORD", "a/b@c")
    example = Path(__file__).parents[2] / "streams.yaml"
    (camera,) = load_config(example).streams
    assert camera.url_with_login() == "rtsp://viewer:a%2Fb%40c@front-door.example:554/stream1"
    assert all(f" {key}:" in example.read_text() for key in Camera.model_fields)


def test_values_stay_as_typed(load):
    (camera,) = load("streams:\n- {name: no, url: 'rtsp://h/', username: 1e3, password: 0123}")
    assert (camera.name, camera.url_with_login()) == ("no", "rtsp://1e3:0123@h/")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_as_people_save_it(load, tmp_path, encoding):
    content = (
        "Streams:\r\n\r\n  - Name: Tür\r\n    URL: a.mp4\r\n    min-face: 50\r\n    zones:\r\n"
    )
    assert load(content, encoding) == [Camera(name="Tür", url=tmp_path / "a.mp4", min_face=50)]


def test_streams_can_share_settings(load):
    cameras = load("streams:\n- &a {url: a, rate: 3}\n- {<<: *a, url: b}")
    assert [(Path(camera.url).name, camera.rate) for camera in cameras] == [("a", 3), ("b", 3)]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("streams:\n- name: a\n  ulr: b", "line 3: unknown key 'ulr'. Did you mean 'url'"),
        ("stream:\n- url: b", "line 1: unknown key 'stream'. Did you mean 'streams'"),
        ("streams:\n- url: a\n- name: b", "line 3: 'url' is missing"),
        ("streams:\n- url: a\n  url: b", "line 3: 'url' is given twice"),
        ("streams:\n- url: a\n  rate: 0", "line 3: rate: should be greater"),
        ("streams:\n- url: a\n  rotation: 45", "line 3: rotation: use 0, 90"),
        ("streams:\n- url: a\n  zones: [[[0, 0], [640, 480]]]", "line 3: zones: .*not pixels"),
        ("streams:\n- url: ${NOT_SET_ANYWHERE}", "line 2: .*NOT_SET_ANYWHERE is not set"),
        ("streams:\n- rtsp://a:hunter2@h/", "line 2: each stream needs its keys"),
        ("streams:\n- url: rtsp://a:12#hunter2@h/", "line 2: url: cannot tell the host"),
        ("streams:\n- url: ftp://a:hunter2@h/", "ftp:// is not supported"),
        ("streams:\n- url: a\n  password: 'hunter2", "not valid YAML"),
        ("streams:\n- url: a\n  password: *hunter2", "line 3: .*quotes"),
        ("streams:\n- url: a\n  password: !hunter2", "line 3: .*quotes"),
        ("streams:\n- url: a\n  password: &hunter2", "line 3: .*quotes"),
        ("streams:\n- url: a\n  password: @hunter2", "line 3: .*quotes"),
        ("streams:\n- url: a\n  password:hunter2: x", "line 3: unknown key 'password:"),
        ("streams:\n\t- url: a", "line 2: .*not tabs"),
        ("streams:\n- name:\u00a0a\n  url: b", "non-breaking spaces"),
        ("streams:\n- url: rtsp//a:hunter2@h/", "starts with rtsp://"),
        ("streams:\n- url: rtsp:/h/?password=hunter2", "starts with rtsp://"),
        ("streams:\n- url: rtsp;//a:hunter2@h/", "line 2: url: .*starts with rtsp://"),
        ('streams:\n- url: "a\\0"', "line 2: url: .*NUL"),
        ("streams:\n- url: rstp;//a:hunter2@h/", "starts with rtsp://"),
        ("streams:\n- url: a:hunter2@h", "starts with rtsp://"),
        ("streams:\n- url: a\n  zones: [[0, 0], [1, 1]]", "list of zones"),
        ("streams:\n- url: 10.0.0.2/user=a&password=hunter2", "starts with rtsp://"),
        ("streams:\n- url: rstp:/h/hunter2", "starts with rtsp://"),
        ("streams:\n- url: cam:554/hunter2", "starts with rtsp://"),
        ("streams:\n- url: a\n  password: #hunter2", "line 3: .*quotes"),
        ("streams:\n- {url: a, password: ab,hunter2}", "line 2: .*quotes"),
        ("streams:\n- url: a\n  password hunter2: x", "line 3: .*Put a colon"),
        ("streams:\n- url: a\n  zone:", "line 3: .*Did you mean 'zones'"),
        ('streams:\n- url: "\\UFFFFFFFF"', "quotes"),
        ("streams:\n- {url: a, name: x}\n- {url: b, name: X}", "line 3: .*already used in line 2"),
        ("streams:\n- url: a\n  recorder: http://h/{when}", "line 3: .*placeholders"),
        ("streams: []\nreceivers:\n- {name: a, url: 'http://h/hunter2'}", "line 3: .*`secret`"),
        ("streams: []\nreceivers:\n- {name: a, url: 'mqtt://u:hunter2@h'}", "`password`"),
        ("streams: []\nreceivers:\n- {name: a, url: 'mqtt://h', topic: a/+}", "topic: use"),
        ("streams: []\nreceivers:\n- {name: a, url: 'mqtt://h', list: b}", "mean 'lists'"),
        ("```yaml\nstreams: []\n```", "line 1: .*Markdown code fence"),
        ("", "expected `streams:`"),
        ("streams: &a [*a]", "levels"),
        pytest.param("streams: " + "[" * 5000, "levels", id="deep"),
    ],
)
def test_mistakes_name_their_line_and_no_secret(load, content, message):
    with pytest.raises(SettingsError, match=message) as error:
        load(content)
    assert "hunter2" not in str(error.value)


@given(st.lists(st.sampled_from(["a", "A", "x/a", "a-2", "a-3", "b"]), min_size=1, max_size=12))
def test_streams_are_named_apart(stems):
    streams = [camera.stream for camera in cameras_of(f"{stem}.mp4" for stem in stems)]
    assert len({name.casefold() for name in streams}) == len(stems)
    assert streams[stems.index(min(stems))] == Path(min(stems)).name


_SOURCES = [
    *("rtsp://nvr/1", "rtsp://nvr/2", "rtsp://nvr/live?channel=3", "rtsp://nvr:8554/1"),
    *("monday/door.mp4", "tuesday/door.mp4", "rtsp_door.mkv"),
]


def get_names_by_url(urls):
    return {camera.url: camera.stream for camera in cameras_of(urls)}


@given(st.permutations(_SOURCES))
def test_default_names_do_not_depend_on_order(urls):
    # Hits and calibrations are stored under these names, so they must never change.
    expected = [
        *("nvr:554-c8e1db", "nvr:554-9b84e9", "nvr:554-67bead", "nvr:8554"),
        *("door", "door-2", "rtsp_door"),
    ]
    assert get_names_by_url(urls) == dict(zip(_SOURCES, expected, strict=True))


@pytest.mark.parametrize(
    "template",
    [
        "rtsp://viewer:{password}@nvr/{channel}",
        "http://nvr/video.cgi?user=a&pwd={password}&channel={channel}",
        "rtsp://nvr/user=a_password={password}_channel={channel}_stream=0.sdp",
    ],
)
def test_default_names_do_not_depend_on_password(template):
    before, after = (
        [c.stream for c in cameras_of(template.format(password=p, channel=n) for n in (1, 2))]
        for p in ("hunter2", "correct_horse")
    )
    assert before == after
    assert not before[1].startswith(before[0])


def test_a_name_given_twice_is_refused():
    with pytest.raises(SettingsError, match="2 streams are named 'door'"):
        cameras_of([Camera(url="a", name="door"), Camera(url="b", name="Door")])


@given(text)
def test_a_name_stays_one_file_in_its_folder(name):
    file = names.file_name(name, ".txt")
    assert Path("folder", file).parent == Path("folder")
    assert unquote(file) == f"{name}.txt"
