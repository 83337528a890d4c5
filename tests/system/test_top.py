"""`leakline top` on a real terminal."""

import re
import shlex

import pytest

from harness import LEAKLINE, ci, line_of, wait_until

pytestmark = ci

SOURCE = "native/stepper.c"


class Terminal:
    """A tmux server of the test's own, whose one pane stays when its command ends."""

    def __init__(self, tracer, *command):
        self._tracer = tracer
        epilogue = 'echo "status $?"; stty -a; echo all printed; exec cat'
        script = f"{shlex.join(map(str, command))}; {epilogue}"
        self.tmux("new-session", "-d", "-x", 120, "-y", 36, "sh", "-c", script)

    def tmux(self, *words):
        # A relative path, because that of a socket must be short.
        server = ["tmux", "-S", "tmux.socket", "-f", "/dev/null"]
        return self._tracer.untraced(*server, *words, env={"TMUX": None}).expect(0).stdout

    def wait_for(self, pattern):
        """Returns the screen once it matches. Gives up at once if the command has ended.

        A screen may be half drawn, so the pattern has to cover all that the test relies on.
        """

        def matching_screen():
            screen = self.tmux("capture-pane", "-p")
            found = re.search(pattern, screen, re.M)
            assert found or "all printed" not in screen, screen
            return found and screen

        return wait_until(matching_screen, pattern)


@pytest.fixture
def job(tracer, build):
    job = tracer.start_preloaded(build(SOURCE), env={"LEAKLINE_QUIET": None})
    job.ask("open")
    return job


@pytest.fixture(params=["folder", "pid"])
def terminal(request, tracer, job):
    terminal = Terminal(tracer, LEAKLINE, "top", getattr(job, request.param), "--interval", 0.1)
    yield terminal
    terminal.tmux("kill-server")


def test_shows_the_line_and_a_rising_count(job, terminal):
    line = re.escape(str(line_of(SOURCE, "open")))
    terminal.wait_for("1 process running")
    for count in (11, 21):
        for _ in range(10):
            job.ask("open")
        terminal.wait_for(rf'^Fastest-growing lines\nfd +{count} .*\n.*{line}\b.*open\("/dev/null"')
    terminal.wait_for(r"^fd +21 .*\+[\d.,]+/s")

    job.finish().expect(0)
    terminal.wait_for("the job has ended")


def test_keys_take_a_snapshot_and_quit(job, terminal):
    terminal.wait_for("s: snapshot")
    terminal.tmux("send-keys", "s")
    terminal.wait_for("snapshot 1 saved")
    terminal.tmux("send-keys", "q")
    screen = terminal.wait_for(r"^status 0$[\s\S]*all printed")
    assert {"echo", "icanon"} <= set(screen.split()), "the terminal's settings are restored"

    job.ask("open")
    assert job.kill().stderr == "", "a signal would have printed the totals"
    assert job.report().at(line_of(SOURCE, "open"), "fd").count == 2
    assert job.report("--at", 1).at(line_of(SOURCE, "open"), "fd").count == 1


def test_needs_a_terminal(tracer, job):
    assert "terminal" in tracer.cli("top", job.folder).expect(2).stderr
