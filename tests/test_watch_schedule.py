"""Schedules. The schedulers' programs are stand-ins, and the only ones on the path."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import xml.etree.ElementTree as ET
from pathlib import Path

import pytest

from tests.support import cellcal, codes
from tests.watch_support import Watched, require

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="the stand-ins are shell scripts")

HOSTILE = "a b 'c' \"d\" %h %PATH% $HOME $(Arg0) `id` ; & <Ü> #\\%\\\\n\\"
STAND_INS = {
    "systemctl": 'echo "$@" >> "$HOME/asked"; test ! -e "$HOME/broken"',
    "schtasks": """case $1 in
        /Create) cp "$6" "$HOME/$4";; /Query) test -e "$HOME/$3";; /Delete) rm "$HOME/$4";; esac""",
    "crontab": """if [ "$1" = - ]; then cat > "$HOME/table"
        elif [ -e "$HOME/broken" ]; then echo "Permission denied" >&2; exit 1
        elif [ -e "$HOME/table" ]; then cat "$HOME/table"
        else echo "no crontab for you" >&2; exit 1; fi""",
    "date": 'test "$1" = +%u && echo $WEEKDAY',
}
TASK = "{http://schemas.microsoft.com/windows/2004/02/mit/task}"


def script(path, body):
    path.write_text(f"#!/bin/sh\nPATH=/usr/bin:/bin\n{body}\n")
    path.chmod(0o755)


@pytest.fixture
def analyze():
    return shutil.which(require("systemd-analyze"))


@pytest.fixture
def home(tmp_path, monkeypatch):
    (tmp_path / "bin").mkdir()
    for name, body in STAND_INS.items():
        script(tmp_path / "bin" / name, body)
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
    return tmp_path


@pytest.fixture
def watched(home):
    watched = Watched(home / HOSTILE)
    watched.set(window=["Mon-Fri 02:00-04:00", "Sun 08:00-12:00"], cell_clear_input=0)
    return watched


def write(watched, scheduler, *options):
    result = watched("schedule", "write", "--scheduler", scheduler, *options)
    assert result["exit_code"] == 0, result["said"]
    return [Path(path) for path in result["files"]]


def installed(watched):
    return [(job["scope"], job["installed"]) for job in watched("schedule")["schedules"]]


def arguments(watched, *scope):
    return ["-P", "-m", "cellcal", "check", "--scheduled", *scope, "--cell", str(watched.folder)]


@pytest.mark.parametrize("folder", ["100% $plain", HOSTILE])
def test_systemd_accepts_the_units_and_reads_the_paths_as_they_are(
    analyze, watched, home, monkeypatch, folder
):
    (home / folder).mkdir(exist_ok=True)
    script(python := home / folder / "python", "true")
    monkeypatch.setattr(sys, "executable", str(python))
    units = [shutil.copy(path, home) for path in write(watched, "systemd", "--full", "--monthly")]

    quiet = subprocess.run([analyze, "verify", *units], capture_output=True, text=True)
    debug = os.environ | {"SYSTEMD_LOG_LEVEL": "debug"}
    dump = subprocess.run([analyze, "verify", *units], env=debug, capture_output=True, text=True)

    assert (quiet.returncode, quiet.stderr) == (0, "")
    # It prints the words as a shell would need them.
    words = shlex.split(re.search("Command Line: (.*)", dump.stdout)[1])
    words = [word.replace("\\$", "$").replace("\\`", "`") for word in words]
    assert words[-9:] == [str(python), *arguments(watched, "--full")]
    assert "OnCalendar: Fri *-*-01..07 02:10:00" in dump.stdout


@pytest.mark.parametrize("unescaped", [r"\\(%)", r"\\([%\\])", "(?!)()"], ids=range(3))
def test_each_kind_of_cron_hands_the_shell_the_paths_as_they_are(watched, monkeypatch, unescaped):
    script(python := watched.folder / "python", r'printf "%s\n" "$@"')
    monkeypatch.setattr(sys, "executable", str(python))

    def run(*options, weekday):
        *times, command = write(watched, "cron", *options)[0].read_text().split(" ", 5)
        assert not re.search(r"(?<!\\)%", command)
        shell = ["/bin/sh", "-c", re.sub(unescaped, r"\1", command)]
        said = subprocess.check_output(shell, env=os.environ | {"WEEKDAY": weekday}, text=True)
        return " ".join(times), said.splitlines()

    alone = arguments(watched, "--camera-only")
    assert run("--camera-only", weekday="1") == ("0 2 * * 1,2,3,4,5", alone)
    assert run("--days", "sun", weekday="7") == ("0 8 * * 0", arguments(watched))
    monthly = "--full", "--monthly", "--days", "Sun", "--at", "9:05"
    assert run(*monthly, weekday="7") == ("5 9 1-7 * *", arguments(watched, "--full"))
    assert run(*monthly, weekday="6")[1] == []


def test_a_windows_task_is_never_late_nor_killed_and_holds_no_variable(watched):
    task = ET.parse(write(watched, "windows", "--days", "Tue,Thu", "--at", "03:15")[0])

    def find(name):
        return task.find(f".//{TASK}{name}")

    assert [day.tag for day in find("DaysOfWeek")] == [f"{TASK}Tuesday", f"{TASK}Thursday"]
    assert find("StartBoundary").text.endswith("T03:15:00")
    for name in ("StartWhenAvailable", "WakeToRun", "AllowHardTerminate", "StopIfGoingOnBatteries"):
        assert find(name).text == "false"
    assert not {"%", "$"} & set(find("Arguments").text)

    # Within double quotes, and with no backslash before one, both systems split alike.
    code = find("Arguments").text.removeprefix('-P -c "').removesuffix('"').replace('\\"', '"')
    code = code.replace("from cellcal.cli.main import main", "import json")
    code = code.replace("main()", "print(json.dumps(sys.argv[1:]))")
    said = subprocess.check_output([sys.executable, "-S", "-c", code])
    assert json.loads(said) == arguments(watched)[3:]


@pytest.mark.parametrize("scheduler", ["systemd", "cron", "windows"])
def test_nothing_is_installed_unasked_and_nothing_is_left_after_removal(watched, home, scheduler):
    before = set(home.iterdir())
    write(watched, scheduler)
    assert (installed(watched), set(home.iterdir())) == ([("quick", False)], before)
    write(watched, scheduler, "--install")
    write(watched, scheduler, "--install", "--at", "02:30")
    write(watched, scheduler, "--install", "--full", "--days", "Sun")
    assert installed(watched) == [("quick", True), ("full", True)]
    assert codes(watched("schedule", "write", "--scheduler", scheduler)) == ["schedule-installed"]

    watched("schedule", "remove", "--full")
    assert installed(watched) == [("quick", True)]
    (watched.folder / "cell.toml").write_text("broken")
    assert watched("schedule", "remove")["exit_code"] == 0
    assert installed(watched) == []
    assert not list(home.rglob("cellcal-*"))
    if scheduler == "systemd":
        asked = (home / "asked").read_text()
        assert (asked.count("--user enable --now"), asked.count("--user disable --now")) == (3, 2)


def test_the_users_own_crontab_is_kept_to_the_byte_or_left_alone(watched, home):
    (table := home / "table").write_bytes(own := b"MAILTO=me\n\n# caf\xe9\r\n1 1 * * * backup\n")
    for minute in ("02:10", "02:20"):
        line = write(watched, "cron", "--install", "--at", minute)[0].read_bytes()
        assert table.read_bytes() == own + line
    write(watched, "systemd", "--install")
    assert table.read_bytes() == own

    (home / "broken").touch()
    assert codes(watched("schedule", "remove")) == ["scheduler-failed"]
    result = watched("schedule", "write", "--scheduler", "cron", "--install", "--full")
    assert (codes(result), table.read_bytes()) == (["scheduler-failed"], own)
    assert installed(watched) == [("quick", True), ("full", None)]


def test_a_timer_that_systemd_refused_does_not_pass_for_installed(watched, home):
    (home / "broken").touch()
    result = watched("schedule", "write", "--scheduler", "systemd", "--install")
    assert (codes(result), installed(watched)) == (["scheduler-failed"], [("quick", False)])


def test_a_moved_cell_can_remove_its_schedule_but_a_copy_cannot(watched, home):
    write(watched, "cron", "--install")
    copy = shutil.copytree(watched.folder, home / "copy")
    cellcal("schedule", "remove", "--cell", copy)
    assert installed(watched) == [("quick", True)]

    moved = watched.folder.rename(home / "moved")
    assert codes(cellcal("schedule", "--cell", moved)) == ["schedule-moved"]
    cellcal("schedule", "remove", "--cell", moved)
    assert (home / "table").read_bytes() == b""


def test_a_schedule_that_could_never_run_is_refused(watched, home):
    for options, code in [
        (["write", "--at", "04:00"], "outside-window"),
        (["write", "--days", "Fri-Sat"], "outside-window"),
        (["write", "--at", "2pm"], "usage"),
        (["write", "--days", ""], "usage"),
        (["write", "--full", "--camera-only"], "usage"),
        (["--install"], "usage"),
    ]:
        assert codes(watched("schedule", *options)) == [code]
    assert codes(Watched(home / "new")("schedule", "write")) == ["no-window"]
    broken = watched.folder.rename(home / "two\nlines")
    assert codes(cellcal("schedule", "write", "--cell", broken)) == ["unusable-path"]
    assert not list(home.glob("*/schedule"))


def test_a_schedule_that_would_disappoint_is_warned_of(home):
    watched = Watched(home / "cell")
    watched.set(window="02:00-04:00")
    write(watched, "cron", "--days", "Sun")
    write(watched, "cron", "--days", "Sun", "--full", "--at", "02:05")
    watched.set(window="02:03-04:00")
    doubts = ["outside-window", "cell-not-guarded", "checks-too-rare", "checks-overlap"]
    assert codes(watched("schedule")) == doubts
