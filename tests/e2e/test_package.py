"""What the package holds beside the programs: manual pages, completion, units and settings."""

import re
import tempfile
from pathlib import Path

from harness import Case
from sandbox import BUILD_DIR, SOURCE_DIR, run

PACKAGING = SOURCE_DIR / "packaging"
PAGES = {"rocectl": "rocectl.1.gz", "rocetop": "rocetop.1.gz", "roced": "roced.8.gz"}


def program(name: str) -> Path:
    return BUILD_DIR / "bin" / name


def complete(*words: str) -> list[str]:
    script = ('source "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); '
              '_rocetop "$1" "${@: -1}" "${@: -2:1}"; printf "%s\\n" "${COMPREPLY[@]}"')
    return run("bash", "-c", script, PACKAGING / "completion.bash",
               program(words[0]), *words[1:]).stdout.split()


class Package(Case):
    def test_each_program_has_a_version_and_examples(self) -> None:
        for name in PAGES:
            self.assertRegex(run(program(name), "--version").stdout, rf"\A{name} \d+\.\d+\.\d+\n")
            self.assertRegex(run(program(name), "--help").stdout, r"\nExamples?:\n")

    def test_the_units_allow_for_a_hyphen_and_for_a_verbs_module_that_comes_late(self) -> None:
        # systemd puts the escaped name in place of %i, and the name itself in place of %I.
        unit = (PACKAGING / "rocetop-attach@.service").read_text()
        unit = unit.replace("%i", r"br\x2drdma").replace("%I", "br-rdma")
        self.assertRegex(unit, r"(?m)^After=.*-devices-br\\x2drdma\.device")
        self.assertEqual(re.findall(r"(?m)^Exec.* (\S+)$", unit), ["br-rdma"] * 2)
        # A group of devices is looked up by name at the start, but their numbers need no module.
        numbers = re.findall(r"(?m)^DeviceAllow=/dev/char/231:(\d+) rw",
                             (PACKAGING / "roced.service").read_text())
        self.assertEqual(list(map(int, numbers)), list(range(192, 224)))

    def test_the_unit_lets_roced_see_a_host_name_that_comes_late(self) -> None:
        self.assertNotRegex((PACKAGING / "roced.service").read_text(), r"(?m)^ProtectHostname")

    def test_the_manual_pages_have_every_command_and_option(self) -> None:
        for name, file in PAGES.items():
            page = run("env", "MANWIDTH=500", "man", "--warnings", "-l",
                       BUILD_DIR / "packaging" / file)
            self.assertEqual(page.stderr, "")
            commands = complete(name, "")
            for command in commands:
                self.assertIn(f"{name} {command}", page.stdout)
            for path in [[], *([command] for command in commands)]:
                options = complete(name, *path, "--")
                self.assertIn("--version", options)
                for option in options:
                    self.assertIn(option, page.stdout)

    def test_completion(self) -> None:
        for words, expected in [
            (("rocectl", "sta"), ["status", "statistics"]),
            (("rocectl", "--format", "json", "config", "s"), ["show", "set"]),
            (("rocectl", "config", "set", "inact"), ["inactive-timeout"]),
            (("rocectl", "config", "set", "mode", ""), []),
            (("rocectl", "cache", "--sou"), ["--source"]),
            (("rocectl", "cache", "--reverse", "--for"), ["--format"]),
            (("rocectl", "cache", "--format", "j"), ["json"]),
            (("rocectl", "cache", "--sort", "retr"), ["retransmitted_packets"]),
            (("rocectl", "attach", "--hook", "x"), ["xdp", "xdp-generic"]),
            (("rocetop", "-g", "p"), ["pair", "process"]),
        ]:
            with self.subTest(words):
                self.assertEqual(complete(*words), expected)
        self.assertIn("lo", complete("rocectl", "attach", "l"))
        self.assertIn("lo", complete("rocetop", "-i", ""))

    def test_the_shipped_settings_are_all_there_and_at_their_defaults(self) -> None:
        folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

        def settings() -> list[str]:
            return run("env", f"ROCETOP_CONFIG_DIR={folder}", f"ROCETOP_RUN_DIR={folder}",
                       program("rocectl"), "config", "show", "--format", "csv").stdout.splitlines()

        defaults = settings()
        text = re.sub(r"^#(?=\w)", "", (PACKAGING / "rocetop.toml").read_text(), flags=re.M)
        (folder / "rocetop.toml").write_text(text)
        self.assertEqual(settings(), defaults)
        self.assertCountEqual(re.findall(r"^([\w-]+) = ", text, flags=re.M),
                              ["version", *(row.split(",")[0] for row in defaults[1:])])

    def test_the_deb_holds_it_all(self) -> None:
        folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        run("cpack", "--config", BUILD_DIR / "CPackConfig.cmake", "-B", folder)
        (deb,) = folder.glob("rocetop_*.deb")
        listing = run("dpkg-deb", "--contents", deb).stdout
        for path in ["bin/roced", "bin/rocectl", "bin/rocetop", "lib/systemd/system/roced.service",
                     "share/man/man8/roced.8.gz", "share/bash-completion/completions/rocectl",
                     "share/rocetop/rocetop.toml", "share/rocetop/grafana/rocetop.json",
                     "share/doc/rocetop/docs/daemon.md"]:
            self.assertIn(f" ./usr/{path}\n", listing)
        self.assertIn("libbpf1", run("dpkg-deb", "--field", deb, "Depends").stdout)
