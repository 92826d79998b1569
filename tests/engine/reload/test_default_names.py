"""Unnamed cameras on one host, and the calibrations that are stored under their names."""

import numpy as np
import pytest

from sightlist import InputError
from sightlist.gallery.margins import Crowd
from tests.servers import refusing_port


@pytest.fixture
def host():
    with refusing_port() as port:
        yield f"127.0.0.1:{port}"


def test_renamed_camera_reports_calibration_of_its_former_name(site, config, host, caplog):
    site.runtime.calibrations.add({(host, False): Crowd(np.zeros(128), 100)})
    with site.watch(config=config.save([{"url": f"rtsp://{host}/1"}])):
        assert "no calibration" not in caplog.text
        config.apply([{"url": f"rtsp://{host}/1"}, {"url": f"rtsp://{host}/2"}])
    assert f"{host}-c8e1db has no calibration. To use one of {host}, set it" in caplog.text


def test_calibrate_accepts_default_name_with_suffix(site, config, host, footage):
    config.save([{"url": f"rtsp://{host}/1"}, {"url": f"rtsp://{host}/2"}])
    with pytest.raises(InputError, match="5 people"):  # the check that follows the name's lookup
        site.calibrate(footage, config=config.path, camera=f"{host}-9b84e9")
