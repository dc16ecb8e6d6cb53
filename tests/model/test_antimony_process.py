import subprocess

from engine.model.load import load_model


def test_a_translation_that_is_killed_is_done_again(tmp_path, monkeypatch):
    run, doomed = subprocess.run, [["sh", "-c", "kill -9 $$"]]
    monkeypatch.setattr(
        subprocess, "run", lambda command, **options: run(doomed.pop() if doomed else command, **options)
    )
    (tmp_path / "model.ant").write_text("x' = -k * x; x = 1; k = 2")
    assert load_model(tmp_path / "model.ant").parameters == {"k": 2}
    assert not doomed
