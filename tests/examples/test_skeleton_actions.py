import pytest

import skeleton_actions


@pytest.mark.any_isa
def test_skeleton_actions_learns_the_order_of_frames(tmp_path, capsys):
    accuracy = skeleton_actions.main(["--steps", "80", "--channels", "16", "--out", str(tmp_path)])
    assert accuracy > 0.8
    assert "chance is 12.5%" in capsys.readouterr().out
    assert {path.name for path in tmp_path.iterdir()} == {"actions.png", "model.pt"}
