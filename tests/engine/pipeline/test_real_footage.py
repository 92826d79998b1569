import pytest

from benchmarks import accuracy

pytestmark = pytest.mark.datasets


@pytest.fixture(scope="module")
def stage(tmp_path_factory):
    return accuracy.Stage(tmp_path_factory.mktemp("stage"))


def test_the_portal_with_a_thousand_listed(stage):
    for result in accuracy.portal(stage).values():
        assert result["hits"] == result["named"] == 12
        assert result["wrong"] == 0


def test_each_signer_is_named_in_their_other_clip_only(stage):
    assert accuracy.signers(stage) == {"clips": 10, "named": 10, "wrong_or_repeated": 0}


def test_takeovers(stage):
    for result in accuracy.takeovers(stage).values():
        assert result["found"] >= result["named_in_the_still"] - 1
        assert result["wrong_or_repeated"] == 0
        assert result["slowest_s"] <= 1
