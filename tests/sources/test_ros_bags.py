import shutil
import sqlite3
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest

from doorsill.sources import open_source
from helpers.counts import crossings, directions, door, refusal
from helpers.ros_bags import BagWriter, write_bag

RAW, COMPRESSED = "/camera/depth/image_raw", "/camera/depth/image_raw/compressedDepth"


def played(uri):
    with closing(open_source(str(uri))) as source:
        depths, times = zip(*source.frames(), strict=True)
        return source.camera, np.array(depths), times


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("a.bag", {}),
        ("a.bag", {"compression": "LZ4", "encoding": "32FC1", "big": True, "padding": 6}),
        ("a.bag", {"topic": COMPRESSED}),
        ("ros2", {"big": True, "padding": 3}),
        ("ros2", {"compression": "FILE", "encoding": "mono16"}),
        ("ros2", {"compression": "MESSAGE", "stamp_s": 0}),
        ("ros2", {"storage": "MCAP", "encoding": "32FC1"}),
        ("ros2", {"storage": "MCAP", "compression": "STORAGE", "topic": COMPRESSED}),
    ],
    ids=str,
)
def test_a_bag_gives_every_pixel_and_the_crossings_of_the_pngs(tmp_path, name, options):
    camera, frames, counted = door()
    bag = write_bag(tmp_path / name, camera, frames, **options)
    found, depths, times = played(bag)
    assert found == camera and np.array_equal(depths, [depth for depth, _ in frames])
    assert times == pytest.approx([t for _, t in frames], abs=1e-5) and crossings(bag) == counted


def test_compressed_floating_depth_is_turned_back_into_metres(tmp_path):
    camera, frames, _ = door()
    bag = write_bag(tmp_path / "a.bag", camera, frames, COMPRESSED, encoding="32FC1")
    true = np.where(frames[0][0] < 10_000, frames[0][0], 0)
    assert np.abs(played(bag)[1][0].astype(int) - true).max() <= 5 and directions(bag) == ["in", "in", "out"]


@pytest.mark.parametrize(("storage", "suffix"), [("SQLITE3", "db3"), ("MCAP", "mcap")])
def test_one_file_plays_under_any_name_and_in_a_folder_with_no_metadata(tmp_path, storage, suffix):
    camera, frames, _ = door()
    (file,) = write_bag(tmp_path / "ros2", camera, frames[:5], storage=storage).glob(f"*.{suffix}")
    (tmp_path / "ros2/metadata.yaml").unlink()
    for path in (tmp_path / "ros2", file, shutil.copy(file, tmp_path / "Tür #1? 100%.BAG")):
        assert len(played(path)[1]) == 5


def test_one_cameras_other_pictures_are_passed_over_but_a_second_camera_must_be_named(tmp_path):
    camera, ((depth, _), *_), _ = door()
    others = ["/front/ir/image_raw", "/front/aligned_depth_to_color/image_raw", "/front/depth/image/compressedDepth"]
    for name, topics in {"one.bag": others, "two.bag": [*others, "/back/depth/image"]}.items():
        with BagWriter(tmp_path / name) as bag:
            bag.camera_info("/front/color/camera_info", replace(camera, fx=300), "colour")
            bag.camera_info("/front/depth/camera_info", camera)
            bag.camera_info("/back/depth/camera_info", replace(camera, fx=99))
            for number, topic in enumerate(["/front/depth/image", *topics]):
                bag.image(topic, np.full_like(depth, number), 0)
    found, depths, _ = played(tmp_path / "one.bag")
    assert found.fx == camera.fx and not depths.any()
    assert "two.bag#/back/depth/image or " in refusal(tmp_path / "two.bag")
    found, depths, _ = played(f"{tmp_path}/two.bag#/back/depth/image")
    assert found.fx == 99 and (depths == 4).all()
    assert "no depth topic /side" in refusal(f"{tmp_path}/two.bag#/side")


def test_without_camera_info_the_optics_come_from_beside_the_bag(tmp_path):
    camera, frames, counted = door()
    with BagWriter(tmp_path / "a.bag") as bag:
        bag.camera_info("/camera/color/camera_info", camera, "colour")
        for depth, t in frames:
            bag.image(RAW, depth, t)
    assert f"no CameraInfo for {RAW}; give its optics in {tmp_path}/camera.json" in refusal(tmp_path / "a.bag")
    (tmp_path / "camera.json").write_text(camera.to_json())
    assert crossings(tmp_path / "a.bag") == crossings(tmp_path) == counted


def test_optics_follow_a_shrunken_picture_and_a_crop_that_is_not_noted_is_refused(tmp_path):
    camera, ((depth, _), *_), _ = door()
    assert played(write_bag(tmp_path / "half.bag", camera, [(depth[::2, ::2].copy(), 0)]))[0].fx == camera.fx / 2
    assert "frames are 212x60" in refusal(write_bag(tmp_path / "cropped.bag", camera, [(depth[:60], 0)]))


@pytest.mark.parametrize("name", ["a.bag", "ros2"])
@pytest.mark.parametrize("binning", [0, 1, 2])
def test_a_cropped_picture_keeps_its_focal_length_and_moves_its_centre(tmp_path, name, binning):
    camera, ((depth, _), *_), _ = door()
    left, top, height, width, step = 40, 20, camera.height // 2, camera.width // 2, binning or 1
    with BagWriter(tmp_path / name) as bag:
        bag.camera_info("/camera/depth/camera_info", camera, crop=(left, top, height, width), binning=binning)
        bag.image(RAW, depth[top : top + height : step, left : left + width : step].copy(), 0)
    found = played(tmp_path / name)[0]
    whole = (camera.fx, camera.fy, camera.cx - left, camera.cy - top)
    assert (found.fx, found.fy, found.cx, found.cy) == pytest.approx(np.array(whole) / step)


def test_a_crop_that_the_optics_allow_for_already_is_not_applied_twice(tmp_path):
    camera, ((depth, _), *_), _ = door()
    with BagWriter(tmp_path / "a.bag") as bag:
        bag.camera_info("/camera/depth/camera_info", camera, crop=(40, 20, camera.height, camera.width))
        bag.image(RAW, depth, 0)
    assert played(tmp_path / "a.bag")[0].cx == camera.cx


@pytest.mark.parametrize(("encoding", "schema"), [(b"jsonschema", b"{ }"), (b"protobuf", b"\xff\x00\xfe\x01\x02")])
def test_channels_that_are_not_ross_are_passed_over(tmp_path, encoding, schema):
    camera, frames, counted = door()
    with BagWriter(tmp_path / "ros2", "MCAP") as bag:
        bag.foreign("/notes")
        bag.camera_info("/camera/depth/camera_info", camera)
        for depth, t in frames:
            bag.image(RAW, depth, t)
    (file,) = (tmp_path / "ros2").glob("*.mcap")
    placeholder, foreign = (
        b"".join(len(text).to_bytes(4, "little") + text for text in texts)
        for texts in ((b"ros2msg", b"SCHEMA"), (encoding, schema))
    )
    assert placeholder in file.read_bytes()
    file.write_bytes(file.read_bytes().replace(placeholder, foreign))
    assert crossings(file) == crossings(tmp_path / "ros2") == counted


def test_pictures_that_are_no_depth_are_named(tmp_path):
    camera, ((depth, _), *_), _ = door()
    assert "a.bag has no depth topic" in refusal(write_bag(tmp_path / "a.bag", camera, [(depth, 0)], encoding="yuv422"))
    assert "frame 1 of" in refusal(write_bag(tmp_path / "b.bag", camera, [(depth, 0), (depth[:60], 0.1)]))


@pytest.mark.parametrize("keep", [0, 0.5, 0.999])
@pytest.mark.parametrize(("name", "storage"), [("a.bag", ""), ("ros2", "SQLITE3"), ("ros2", "MCAP")])
def test_a_file_that_is_cut_off_is_never_counted_in_part(tmp_path, name, storage, keep):
    camera, frames, _ = door()
    bag = write_bag(tmp_path / name, camera, frames[:30], storage=storage)
    file = max(bag.iterdir(), key=lambda path: path.stat().st_size) if bag.is_dir() else bag
    file.write_bytes(file.read_bytes()[: int(file.stat().st_size * keep)])
    for path in {bag, file}:
        said = refusal(path)
        assert said.startswith(str(path)) and "cut off" in said


def test_an_mcap_of_other_messages_is_not_called_damaged(tmp_path):
    camera, frames, _ = door()
    (file,) = write_bag(tmp_path / "ros2", camera, frames[:1], storage="MCAP").glob("*.mcap")
    file.write_bytes(file.read_bytes().replace(b"ros2", b"ros1", 1))
    assert "Convert it" in refusal(file)


def test_frames_that_the_metadata_promises_must_be_there(tmp_path):
    camera, frames, _ = door()
    (file,) = write_bag(tmp_path / "ros2", camera, frames[:30]).glob("*.db3")
    with closing(sqlite3.connect(file)) as database, database:
        database.execute("DELETE FROM messages WHERE id > 21")
    assert "20 of its 30 frames" in refusal(tmp_path / "ros2")
