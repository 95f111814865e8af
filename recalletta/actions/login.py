"""Logging in to a service and out of it."""

import math
import os
import re
import time
from collections.abc import Callable
from dataclasses import dataclass, field

from recalletta import daemon_client
from recalletta.actions import daemon_control, sync
from recalletta.actions.interaction import ShowProgress
from recalletta.config import Config
from recalletta.errors import RecallettaError
from recalletta.model import LocalOnly, PrivacyChoice, Project
from recalletta.store import outbox, projects, sharing, sync_state
from recalletta.store.database import Store
from recalletta.store.privacy import policy
from recalletta.store.projects import inheritance, local_only, local_only_hashes
from recalletta.store.replication import provenance
from recalletta.sync import account, privacy_choices, puller, service_client
from recalletta.sync.account import Account

KEY_VARIABLE = "RECALLETTA_KEY"

_KEY_PATTERN = re.compile(r"rcl_[A-Za-z0-9_-]{8,200}")
_GET_A_KEY = "get a key with `recalletta-service keys create NAME`"
_FIRST_PULL_SECONDS = 5.0  # unless RECALLETTA_LOGIN_PULL_DEADLINE says otherwise


@dataclass
class VerifiedKey:
    """A key that the service accepts, with its account and that account's privacy choices."""

    key: str = field(repr=False)
    account: Account
    choices: list[PrivacyChoice]


@dataclass
class LoginResult:
    """What a login queued for upload, what it kept on this machine, and what it pulled."""

    account: Account
    uploading: list[str]  # the names of projects
    local_only: list[str]  # likewise
    has_foreign_data: bool  # pulled from another account, and so not uploaded to this one
    queue: dict[str, int]  # the changes in the outbox, by state
    pulled: puller.PullReport


@dataclass
class LogoutResult:
    """What a logout ended and discarded."""

    account: Account | None  # None if nobody was logged in
    discarded: int  # changes that had not been uploaded
    erased_shares: bool


def parse_key(text: str) -> str:
    """Return the key without spaces or a byte order mark, or raise RecallettaError if it is no key."""
    key = text.strip().lstrip("\ufeff")
    if not _KEY_PATTERN.fullmatch(key):
        raise RecallettaError(
            "That is not a key: one starts with rcl_. Nothing was changed.", fix=_GET_A_KEY
        )
    return key


def verify_key(url: str, key: str) -> VerifiedKey:
    """Ask a service whose key this is, and fetch that account's privacy choices. Store nothing.

    Raise RecallettaError if the service refuses the key or cannot be reached.
    """
    try:
        with service_client.ServiceClient(url, key) as client:
            identity = client.whoami()
            choices = privacy_choices.fetch(client)
    except service_client.ServiceError as error:
        fix = _GET_A_KEY if error.status == 401 else error.fix
        raise RecallettaError(f"{error} Nothing was changed.", fix=fix) from None
    return VerifiedKey(
        key, Account(url, identity.user, identity.epoch, account.mask_key(key)), choices
    )


def log_in(
    store: Store,
    settings: Config,
    verified: VerifiedKey,
    *,
    with_pulled: bool,
    choose_local_only: Callable[[list[Project]], list[Project]] | None,
    progress: ShowProgress,
) -> LoginResult:
    """Store the login, exchange privacy choices with it, queue the history and make a first pull.

    Before anything is queued, `choose_local_only`, if given, gets the projects that would be
    uploaded, and those that it returns are made local-only. `with_pulled` also queues what was
    pulled from another account.
    """
    privacy = policy.load(store, settings)
    uploading = _list_uploadable_projects(store, privacy, verified.choices, with_pulled=with_pulled)
    if uploading and choose_local_only:
        chosen = choose_local_only(uploading)
        for project in chosen:
            local_only.enable(store, project)
        inheritance.refresh(store)
        uploading = [project for project in uploading if project not in chosen]
    login = account.log_in(store, verified.account, verified.key, with_pulled=with_pulled)
    privacy_choices.apply_fetched(store, login, verified.choices)
    privacy_choices.publish(store, login)
    outbox.apply_folder_lists(store, privacy)
    pulled = _run_first_pull(store, progress)
    local_names = [project.name for project in projects.select(store) if project.local_only]
    return LoginResult(
        login,
        uploading=[project.name for project in uploading if project.name not in local_names],
        local_only=local_names,
        has_foreign_data=bool(provenance.foreign_changes(store, login.id)),
        queue=outbox.count_by_state(store),
        pulled=pulled,
    )


def _list_uploadable_projects(
    store: Store, privacy: policy.Policy, choices: list[PrivacyChoice], *, with_pulled: bool
) -> list[Project]:
    """Return the projects that a login would upload.

    Those have a session outside excluded folders, and are local-only neither here nor by the
    account's `choices`. `with_pulled` also counts sessions that were pulled from another account.
    """
    remote_choices = [choice for choice in choices if isinstance(choice, LocalOnly)]
    uploadable = []
    for project in projects.select(store):
        if project.local_only:
            continue
        folders = sync_state.list_session_folders(store, project.id, with_pulled=with_pulled)
        has_allowed_folder = any(map(privacy.allows_folder, folders))
        if has_allowed_folder and not local_only_hashes.matching_choices(
            store, project, remote_choices
        ):
            uploadable.append(project)
    return uploadable


def _run_first_pull(store: Store, progress: ShowProgress) -> puller.PullReport:
    """Pull for a few seconds and leave the rest to the daemon, or pull all if no daemon may run.

    A complete pull is also indexed. The feed begins with rules and deletions, so a short pull
    brings what matters most.
    """
    seconds = daemon_client.read_timeout("RECALLETTA_LOGIN_PULL_DEADLINE", _FIRST_PULL_SECONDS)
    deadline = math.inf if daemon_client.is_disabled() else time.monotonic() + seconds
    report = sync.pull(store, progress, deadline)
    if report.is_complete:
        sync.process_pulled_changes(store, progress)
    return report


def start_background_sync() -> str | None:
    """Make sure that a daemon runs, and return None if one does, or else a sentence on why not.

    This starts no capture: a daemon that has no agent to watch only syncs.
    """
    if daemon_client.is_disabled():
        daemon_control.wake()
        return None if daemon_control.get_pid() else "RECALLETTA_NO_DAEMON is set."
    # The daemon gets this command's variables, since an exclusion may be set among them.
    environment = {name: value for name, value in os.environ.items() if name != KEY_VARIABLE}
    try:
        daemon_control.start(environment)
    except (RecallettaError, OSError):
        return "The daemon did not start: see `recalletta doctor`."
    return None


def log_out(progress: ShowProgress) -> LogoutResult:
    """Delete the key and the outbox, erase what teammates shared, and tell the daemon."""
    with Store() as store:
        result = LogoutResult(
            account.get_current(store),
            discarded=outbox.count_by_state(store)["pending"],
            erased_shares=bool(sharing.projects_by_share(store)),
        )
        account.log_out(store)
        if result.erased_shares:
            sync.process_pulled_changes(store, progress)
    daemon_control.wake()
    return result
