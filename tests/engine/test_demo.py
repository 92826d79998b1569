from sightlist import demo


def test_unlisted_portrait_is_a_usable_face_that_matches_nobody(listed):
    (result,) = listed.identify(demo.UNLISTED.cut_out())
    (face,) = result.faces
    assert face.usable
    assert face.person is None
    assert face.score < face.threshold - 0.1
