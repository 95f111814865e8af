"""The one privacy policy. Where it cannot tell, it takes the private side.

Each question has one module that answers it:

- May this session, folder or file be captured? `policy.py`, from the pause and the folder lists.
  `workspaces.py` knows the folders that a session has had open, and `capture/pauses.py` applies
  the policies of the past, so that a rescan skips the same messages.
- May this tool call be stored? `policy.py` decides for each path, and for text from a more private
  project. `capture/tool_paths.py` finds a call's paths, and `capture/tool_filter.py` asks.
- Which projects and sessions may this agent see? `visibility.py`.
- May this row be uploaded? `upload_filter.py`. The outbox asks it, and applies the same policy to
  sessions and their messages.
- Does this change of a setting loosen privacy, so that only the user may make it? `policy.py`.

The flags that the policy reads are set in `store/projects/`: `local_only.py`, and `inheritance.py`
for nested, moved and cloned projects. `account_choices.py` stores the choices that follow the
account to other machines. Secrets are removed by `redact/` and `store/redaction.py`, and forgotten
data by `store/erasure.py`.
"""
