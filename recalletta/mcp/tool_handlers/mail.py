"""The tools for messages between sessions."""

from recalletta import agents, times
from recalletta.errors import RecallettaError, UsageError
from recalletta.mail import delivery, directory, send
from recalletta.mail.directory import Directory, Member
from recalletta.mail.send import Sender
from recalletta.mcp.caller import Call
from recalletta.mcp.tool_declarations.tool import EVERY_PROJECT
from recalletta.model import SHORT_ID
from recalletta.store import mail
from recalletta.text import block, one_line

_MOST_LISTED = 40


def live_sessions(call: Call, project: str = "") -> str:
    book, own = _opened(call)
    members = book.visible(_sender(call, book, own).project)
    if project.strip().lower() not in ("", EVERY_PROJECT):
        members = book.named(project, call.cwd, members)
    lines = [_line(member, own) for member in directory.current(members)[:_MOST_LISTED]]
    return block("\n".join(lines) or "No session is live there.")


def send_message(call: Call, text: str, to: str = "", project: str = "", own_id: str = "") -> str:
    book, own = _opened(call, own_id)
    if bool(to.strip()) == bool(project.strip()):
        raise UsageError("Give either `to` or `project`. Nothing was sent.")
    sender = _sender(call, book, own)
    visible = book.visible(sender.project)
    if to.strip():
        receivers = [directory.find(to, visible)]
    else:
        receivers = send.others(sender, book.named(project, call.cwd, visible))
    send.send(book, sender, receivers, text)
    lines = [send.outlook(book, member) for member in receivers]
    if not own:
        lines.append("Your session is not known, so nobody can reply. Next time, give `own_id`.")
    return block("\n".join(lines))


def read_inbox(call: Call, sent: bool = False, own_id: str = "") -> str:
    book, own = _opened(call, own_id)
    if not own:
        raise RecallettaError(
            "It is not known which session this is.", fix="call read_inbox again with `own_id`"
        )
    if sent:
        delivery.settle(call.store)
        lines = (
            f"{m.state}: to {m.recipient[:SHORT_ID]}, {times.ago(m.sent_at)}: {one_line(m.text, 80)}"
            for m in mail.list_sent(call.store, own.id)[-_MOST_LISTED:]
        )
        return block("\n".join(lines) or "This session has sent no messages.")
    text, call.receipt = delivery.take(book, own)
    return text or block("There are no new messages.")


def _opened(call: Call, claimed: str = "") -> tuple[Directory, Member | None]:
    directory.require_enabled(call.config)
    book = Directory(call.store, call.config)
    return book, book.caller(call.running[:1], call.caller.parent, claimed)


def _sender(call: Call, book: Directory, own: Member | None) -> Sender:
    if own:
        return Sender.of(own)
    agent = call.caller.agent if call.caller.agent in agents.AGENTS else "agent"
    return Sender(book.project_at(call.cwd), next(iter(call.running), None), agent)


def _line(member: Member, own: Member | None) -> str:
    state = "this session" if own and own.id == member.id else member.state_words
    facts = f"{member.presence.agent}, {one_line(member.project.name, 100)}, {state}"
    return f"{member.id[:SHORT_ID]} ({facts}) {one_line(member.title, 100)}".rstrip()
