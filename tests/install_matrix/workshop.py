"""What the cells share: pipx and uv, download caches, and two builds of the working tree."""

import os
import re
import shutil
from pathlib import Path

from tests.agents.real.wheel import PROJECT
from tests.install_matrix.user import User
from tests.support.machine import git

SOURCES = ("wheel", "git")
INSTALLERS = ("pip", "pipx", "uv")
MARK = "daemon-of-second-build"  # a file in HOME, to which such a daemon writes its pid

_REGISTRY_VARIABLES = (
    *("SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE", "PIP_CERT"),
    *("PIP_INDEX_URL", "PIP_EXTRA_INDEX_URL", "UV_DEFAULT_INDEX", "UV_INDEX"),
)
_MARKING = f'\nfrom pathlib import Path\n(Path.home() / "{MARK}").write_text(str(os.getpid()))\n'


class Workshop:
    """The second wheel has a higher version. The second commit has the same one, as most do."""

    def __init__(self, folder, uid, python):
        self.folder, self.uid = folder, uid
        self.runner = folder / "run_agent.py"  # the user may not be able to read the checkout
        for name in ("run_agent.py", "model_server.py"):
            shutil.copy(PROJECT / "tests/agents/real" / name, folder)
        self._tools, self._origin = folder / "tools/bin", folder / "origin"
        self._commit_builds()
        (folder / "maker").mkdir()
        maker = self._online(User(uid, folder / "maker"))
        maker.own(folder)
        maker.run(python, "-m", "venv", self._tools.parent)
        maker.run(self._tools / "pip", "install", "pipx", "uv")
        self.versions = {
            name: maker.run(self._tools / name, "--version")[0].removeprefix(name).split()[0]
            for name in ("pipx", "uv")
        }
        for build in ("first", "higher"):
            maker.run("git", "-C", self._origin, "checkout", "-q", build)
            wheel = ["build", "--wheel", "--python", python, "--out-dir", folder / build]
            maker.run(self._tools / "uv", *wheel, self._origin)

    def install(self, user, installer, source, python, *, again=False):
        """Install as its manual says, or put the second build in its place. Returns the program."""
        user = self._online(user)
        wanted = self._wheel(again) if source == "wheel" else self._url(user, again)
        programs = user.home / ".local/bin"
        if installer == "pip":
            programs = user.home / ".local/my tools/bin"
            if not again:
                user.run(python, "-m", "venv", programs.parent)
            flags = ["--force-reinstall", "--no-deps"] * again
            user.run(programs / "pip", "install", *flags, wanted)
        elif installer == "pipx":
            pipx = self._tools / "pipx"
            if again and source == "git":  # which removes the whole environment first
                user.run(pipx, "reinstall", "--python", python, "recalletta")
            else:
                how = ["--force"] if again else ["--python", python]
                user.run(pipx, "install", *how, wanted)
        else:
            flags = ["--force", "--reinstall"] * again
            user.run(self._tools / "uv", "tool", "install", "--python", python, *flags, wanted)
        return programs / "recalletta"

    def _online(self, user):
        passed = {name: os.environ[name] for name in _REGISTRY_VARIABLES if name in os.environ}
        caches = {f"{name}_CACHE_DIR": self.folder / "cache" / name for name in ("PIP", "UV")}
        return user.having(**passed, **caches)

    def _wheel(self, again):
        return next((self.folder / ("higher" if again else "first")).glob("*.whl"))

    def _url(self, user, again):
        remote = user.home / "recalletta.git"
        if again:
            user.run("git", "-C", remote, "fetch", "-q", self._origin, "second:first")
        else:
            user.run("git", "clone", "-q", "--bare", "--branch=first", self._origin, remote)
        return f"git+{remote.as_uri()}"

    def _commit_builds(self):
        listed = git(PROJECT, "ls-files", "-z", "--cached", "--others", "--exclude-standard")
        for name in listed.split("\0"):
            if (PROJECT / name).is_file():
                (self._origin / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(PROJECT / name, self._origin / name)
        git(self._origin, "init", "-q")
        self._commit("first")
        self._edit("daemon/main.py", lambda text: text + _MARKING)
        self._commit("second")
        self._edit("__init__.py", lambda text: re.sub(r'(__version__ = ")', r"\g<1>1", text))
        self._commit("higher")

    def _edit(self, name, change):
        path = Path(self._origin, "recalletta", name)
        path.write_text(change(path.read_text()))

    def _commit(self, branch):
        git(self._origin, "checkout", "-q", "-b", branch)
        git(self._origin, "add", ".")
        git(self._origin, "commit", "-qm", f"The {branch} build")
