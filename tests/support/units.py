"""A stand-in for systemctl and launchctl, which runs what the unit says."""

MANAGER = """
import os, pathlib, plistlib, shlex, subprocess, sys
home, state = pathlib.Path.home(), pathlib.Path(__file__).parent
with open(state / "calls", "a") as calls:
    print(*sys.argv[1:], file=calls)
if "start" in sys.argv:
    text = (home / ".config/systemd/user" / sys.argv[-1]).read_text()
    command = shlex.split(text.split("ExecStart=")[1].splitlines()[0])
elif "bootstrap" in sys.argv:
    command = plistlib.loads(open(sys.argv[-1], "rb").read())["ProgramArguments"]
    (state / "loaded").touch()
else:
    if "bootout" in sys.argv:
        (state / "loaded").unlink()
    sys.exit("print" in sys.argv and not (state / "loaded").exists())
quiet = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
subprocess.Popen(command, cwd=home / "data", start_new_session=True, **quiet)
"""
