import re
import shutil
import signal
import subprocess
import time

import pytest

from benchmarks.terminal_session import EDEN, TerminalSession

LEAVE_ALTERNATE_SCREEN = b"\x1b[?1049l"


@pytest.fixture
def attach(lab):
    lab.order()
    lab.propose(description="Grow it at 37 °C with β-estradiol, 漢")
    return [*EDEN, "attach", str(lab.run.path)]


def tour(session):
    """Through the pages and dialogs."""
    session.expect("detach")
    stops = [
        ("2", "Tree search"),
        ("3", "Findings"),
        ("4", "Observables"),
        ("5", "order p4"),
        ("6", "Fitted"),
    ]
    stops += [("a", "estradiol"), ("o", "30 of 30"), ("\x1b", "runner-up"), ("\x1b", "detach")]
    stops += [("?", "The engine"), ("\x1b", "detach"), ("\x10", "Change the budget")]
    for key, text in stops:
        session.expect(text, key.encode())


@pytest.mark.parametrize("prefix", [("setsid", "--ctty"), ("setsid",)], ids=["with SIGHUP", "without"])
def test_the_dashboard_exits_when_the_link_drops(attach, prefix):
    with TerminalSession(attach, prefix=prefix) as session:
        session.expect("detach")
        session.hang_up()
        assert session.process.wait(30) in (-signal.SIGHUP, 128 + signal.SIGHUP)


def test_legacy_mouse_bytes_are_ignored_and_an_idle_dashboard_is_silent(attach):
    with TerminalSession(attach) as session:
        session.expect("detach")
        session.expect("Tree search", bytes.fromhex("1b5b4d208021") + b"2")
        while session.read(1):
            pass
        assert session.read(2.5) == b""
        session.expect("To come back: eden attach", b"q")
        assert session.process.wait(30) == 0
        assert LEAVE_ALTERNATE_SCREEN in session.output


def test_sigterm_leaves_the_terminal_as_it_was(attach):
    with TerminalSession(attach) as session:
        session.expect("detach")
        session.process.terminate()
        session.expect(LEAVE_ALTERNATE_SCREEN.decode())


def test_ascii_means_only_ascii_bytes(attach):
    with TerminalSession([*attach, "--ascii"]) as session:
        tour(session)
    assert session.output.isascii()
    assert b"37 ?C with ?-estradiol" in session.output


def test_no_color_means_no_colour_codes(attach):
    with TerminalSession(attach, env={"NO_COLOR": "1"}) as session:
        tour(session)
    codes = {code for style in re.findall(rb"\x1b\[([\d;]*)m", session.output) for code in style.split(b";")}
    assert b"7" in codes  # the cursor is in reverse video
    assert codes <= {b"", b"0", b"1", b"2", b"3", b"4", b"7", b"39", b"49"}


@pytest.mark.skipif(not shutil.which("tmux"), reason="needs tmux")
def test_in_tmux_it_fills_the_window_and_follows_its_size(attach, tmp_path):
    def tmux(*arguments):
        command = ["tmux", "-u", "-f", "/dev/null", "-S", "socket", *arguments]
        return subprocess.run(command, cwd=tmp_path, check=True, capture_output=True, encoding="utf-8").stdout

    def wait_for(text, last_line):
        for _ in range(300):
            lines = tmux("capture-pane", "-p").splitlines()
            if text in "".join(lines) and "q detach" in lines[last_line]:
                return lines
            time.sleep(0.1)
        pytest.fail("\n".join(lines))

    tmux("new-session", "-d", "-x", "80", "-y", "24", *attach)
    try:
        small = wait_for("version space's spread", 23)
        assert max(map(len, small)) == 80 and "Tree search" not in "".join(small)
        tmux("resize-window", "-x", "200", "-y", "50")
        assert max(map(len, wait_for("Tree search", 49))) == 200
    finally:
        tmux("kill-server")
