"""A real terminal for a program under test: a tmux server of its own, with one pane."""

import os
import shlex
import subprocess
import tempfile
from pathlib import Path

from sandbox import wait_for


class Terminal:
    """Runs `command` in a shell, which prints its exit code if the modes are restored."""

    def __init__(self, test, command, environment=None, size=(80, 24)):
        self.test = test
        directory = tempfile.TemporaryDirectory(prefix="rocetop-tmux-")
        test.addCleanup(directory.cleanup)
        self.socket = Path(directory.name, "socket")
        self.pid_file = Path(directory.name, "pid")
        inherited = {name: value for name, value in os.environ.items()
                     if name not in ("NO_COLOR", "TMUX")}
        self.environment = {**inherited, "LC_ALL": "C.UTF-8", "SHELL": "/bin/sh",
                            **(environment or {})}
        program = shlex.join(["sh", "-c", f'echo $$ >{self.pid_file}; exec "$@"', "-",
                              *map(str, command)])
        script = (f'ulimit -c 0; trap : INT; modes=$(stty -g); {program}; code=$?; '
                  '[ "$modes" = "$(stty -g)" ] && echo "exit $code, modes restored"; read line')
        self.tmux("new-session", "-d", "-x", size[0], "-y", size[1], script)
        test.addCleanup(self.tmux, "kill-server")

    def tmux(self, *arguments):
        command = ["tmux", "-u", "-f", "/dev/null", "-S", self.socket, *map(str, arguments)]
        return subprocess.run(command, env=self.environment, check=True, stdout=subprocess.PIPE,
                              encoding="utf-8").stdout

    def screen(self, with_attributes=False):
        return self.tmux("capture-pane", "-p", *(["-e"] if with_attributes else []))

    def press(self, *keys):
        self.tmux("send-keys", *keys)

    def type(self, text):
        self.tmux("send-keys", "-l", text)

    def resize(self, columns, lines):
        self.tmux("resize-window", "-x", columns, "-y", lines)

    def signal(self, number):
        os.kill(int(self.pid_file.read_text()), number)

    def wait_until(self, condition, what):
        try:
            return wait_for(lambda: condition(screen := self.screen()) and screen, what, timeout=20)
        except AssertionError as error:
            raise AssertionError(f"{error}; the screen is:\n{self.screen()}") from None

    def wait_for(self, *texts, without=()):
        return self.wait_until(lambda screen: all(text in screen for text in texts)
                               and not any(text in screen for text in without),
                               f"it shows {texts} without {without}")

    def wait_for_exit(self, code):
        self.wait_for(f"exit {code}, modes restored")
        self.test.assertEqual(self.tmux("display", "-p", "#{alternate_on} #{cursor_flag}").split(),
                              ["0", "1"])
