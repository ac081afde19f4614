import re
import wave

import pytest
import torch

import video_super_resolution as example

pytestmark = pytest.mark.any_isa
av = pytest.importorskip("av")


def write_video(path, video):
    with av.open(str(path), "w") as container:
        stream = container.add_stream("ffv1", rate=25)
        stream.height, stream.width, stream.pix_fmt = *video.shape[1:], "gray"
        for frame in (video * 255).byte().numpy():
            container.mux(stream.encode(av.VideoFrame.from_ndarray(frame, "gray")))
        container.mux(stream.encode())


def test_learns_from_a_video_file(tmp_path, capsys):
    write_video(tmp_path / "clip.mkv", example.generated_video(shots=4, side=64))
    example.main([str(tmp_path / "clip.mkv"), "--steps", "40", "--out", str(tmp_path)])
    bicubic, learned = map(float, re.findall(r"([\d.]+) dB PSNR", capsys.readouterr().out))
    assert learned > bicubic + 0.3
    assert (tmp_path / "video_super_resolution.png").stat().st_size > 10_000


def write_sound(path):
    with wave.open(str(path), "w") as sound:
        sound.setparams((1, 2, 8000, 0, "NONE", ""))
        sound.writeframes(bytes(1600))


@pytest.mark.parametrize(
    ("write", "reason"),
    [
        (lambda path: None, "No such file"),
        (lambda path: path.write_text("not a video"), "Invalid data"),
        (write_sound, "no video stream"),
        (lambda path: write_video(path, torch.rand(3, 48, 48)), "needs 20 frames, but has 3"),
        (lambda path: write_video(path, torch.rand(20, 16, 64)), "64x16"),
    ],
)
def test_a_broken_file_gets_one_line(tmp_path, write, reason):
    write(tmp_path / "clip.mkv")
    with pytest.raises(SystemExit, match=rf"^cannot use .*clip.mkv: .*{reason}.*$"):
        example.main([str(tmp_path / "clip.mkv"), "--out", str(tmp_path)])
