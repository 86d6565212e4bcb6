import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from interperception.io import read_face

HEADER = "frame, timestamp, confidence, success, AU01_r\r\n"


@pytest.mark.parametrize(
    "name",
    [
        "openface1_pyfeat_test",
        "openface2_multiface_clip1",
        "openface2_nospaces",
        "openface_full_no_face_id",
    ],
)
def test_real_files_equal_pandas_without_the_bad_frames(shared, name):
    path = shared / f"formats/face/{name}.csv"
    raw, table = pd.read_csv(path, skipinitialspace=True), read_face(path)
    expected = raw.filter(regex="_r$").where((raw.success == 1) & (raw.confidence >= 0.8))
    assert table.shape == (len(raw), 5 + 17)
    assert_allclose(table[expected.columns], expected)
    assert_allclose(table[["frame", "timestamp"]], raw[["frame", "timestamp"]])


def test_one_face_can_be_chosen(shared):
    path = shared / "formats/face/openface2_multiface_clip1.csv"
    raw = pd.read_csv(path, skipinitialspace=True)
    assert_array_equal(read_face(path, face_id=1).frame, raw.frame[raw.face_id == 1])
    with pytest.raises(ValueError, match=r"no face 2.*\[0, 1\]"):
        read_face(path, face_id=2)


def test_files_without_openface_intensities_say_why(shared):
    gaze = shared / "formats/face/openface2_gaze_only_no_aus.csv"
    assert list(read_face(gaze, columns="gaze_angle"))[5:] == ["gaze_angle_x", "gaze_angle_y"]
    with pytest.raises(ValueError, match="no action-unit columns"):
        read_face(gaze)
    with pytest.raises(ValueError, match="py-feat"):
        read_face(shared / "formats/face/pyfeat_old_001.csv")
    with pytest.raises(ValueError, match="not OpenFace output"):
        read_face(shared / "formats/audio/sample_10s_video-mp4.mp4")


def test_windows_output_and_an_empty_video_are_read(tmp_path):
    path = tmp_path / "a.csv"
    path.write_text(HEADER + "1, 0.0, 0.9, 1, -nan(ind)\r\n2, 0.1, 0.9, 1, 2\r\n", newline="")
    assert read_face(path).AU01_r.fillna(-1).tolist() == [-1, 2]
    path.write_text(HEADER, newline="")
    assert read_face(path).empty


def test_a_file_that_was_cut_short_is_named(tmp_path):
    (tmp_path / "a.csv").write_text(HEADER + "1, 0.0, 0.9, 1, 2\n2, 0.")
    with pytest.raises(ValueError, match=r"a\.csv is cut short"):
        read_face(tmp_path / "a.csv")
