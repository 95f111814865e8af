"""The handlers of the tools for mail between live sessions."""

from recalletta import agents, times
from recalletta.actions import mail
from recalletta.errors import RecallettaError, UsageError
from recalletta.mail import delivery
from recalletta.mail.directory import Member
from recalletta.mcp.tool_context import ToolContext
from recalletta.mcp.tool_declarations.tool import EVERY_PROJECT
from recalletta.model import SHORT_ID_LENGTH
from recalletta.text import one_line, wrap_in_block

_MAX_LISTED = 40


def live_sessions(context: ToolContext, project: str = "") -> str:
    """List up to 40 live and recent sessions that the caller may write to; by default, of all
    projects.
    """
    client = _identify_client(context)
    is_all = project.strip().lower() in ("", EVERY_PROJECT)
    members = mail.list_live_sessions(client, None if is_all else project)
    lines = [_format_member(member, client.member) for member in members[:_MAX_LISTED]]
    return wrap_in_block("\n".join(lines) or "No session is live there.")


def send_message(
    context: ToolContext, text: str, to: str = "", project: str = "", own_id: str = ""
) -> str:
    """Send mail to one session or to a project's other sessions, and say when it will arrive.

    Raise UsageError unless exactly one of `to` and `project` is given. `own_id` is the id that the
    model says its session has.
    """
    client = _identify_client(context, own_id)
    if bool(to.strip()) == bool(project.strip()):
        raise UsageError("Give either `to` or `project`. Nothing was sent.")
    if to.strip():
        lines = mail.send_to_session(client, to, text).forecasts
    else:
        lines = mail.send_to_project(client, project, text).forecasts
    if not client.member:
        lines.append("Your session is not known, so nobody can reply. Next time, give `own_id`.")
    return wrap_in_block("\n".join(lines))


def read_inbox(context: ToolContext, sent: bool = False, own_id: str = "") -> str:
    """Lease and return the caller's waiting mail, and put the lease's token in `context.receipt`.

    With `sent`, list the state of the last 40 messages that it sent instead. `own_id` is the id
    that the model says its session has. Raise if the session cannot be identified.
    """
    client = _identify_client(context, own_id)
    if not client.member:
        raise RecallettaError(
            "It is not known which session this is.", fix="call read_inbox again with `own_id`"
        )
    if sent:
        lines = (
            f"{message.state}: to {message.recipient[:SHORT_ID_LENGTH]}, "
            f"{times.format_ago(message.sent_at)}: {one_line(message.text, 80)}"
            for message in mail.list_mail(client, None, sent=True)[-_MAX_LISTED:]
        )
        return wrap_in_block("\n".join(lines) or "This session has sent no messages.")
    text, context.receipt = delivery.lease_batch(client.directory, client.member)
    return text or wrap_in_block("There are no new messages.")


def _identify_client(context: ToolContext, claimed_id: str = "") -> mail.MailClient:
    """Return the mail client for the calling session, or raise if mail is turned off.

    `claimed_id` is the id that the model says it has.
    """
    caller = context.caller
    return mail.identify_client(
        context.store,
        context.config,
        get_cwd=lambda: caller.cwd,
        session_ids=context.running[:1],
        parent_pid=caller.parent,
        agent=caller.agent if caller.agent in agents.AGENTS else "agent",
        claimed_id=claimed_id,
    )


def _format_member(member: Member, caller: Member | None) -> str:
    """Return a live session's line: its id, agent, project, state and title."""
    state = "this session" if caller and caller.id == member.id else member.state_label
    facts = f"{member.presence.agent}, {one_line(member.project.name, 100)}, {state}"
    return f"{member.id[:SHORT_ID_LENGTH]} ({facts}) {one_line(member.title, 100)}".rstrip()
