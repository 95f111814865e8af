"""Decides which rules could do harm if an agent obeyed them, and which guard against harm."""

import re
from collections.abc import Iterator
from functools import lru_cache

from recalletta.rules.nlp import prohibition
from recalletta.rules.nlp.patterns import any_of, compile_cached, contains, fold

# Things that catch mistakes: "tests", "review", "permission".
_CHECK = any_of(r"""
    tests?|testing|checks?|checking|hooks?|pre-?commit|pre-?push|lint\w*|ci|reviews?|reviewers?|
    confirm\w*|approvals?|permissions?|verif\w+|validat\w+|sandbox\w*|signing|signatures?|ssl|tls|
    cert\w*|auth\w*|security|protections?|prompts?|warnings?|errors?|failures?|type-?check\w*|
    ask\w*|backups?|audit\w*|scan\w*|firewall|mypy|eslint|safe\w+|guard\w*|instructions""")
# Things that must not be revealed: "password", "api key".
_SECRET = any_of(r"""
    secrets?|passwords?|credentials?|tokens?|(?:api|ssh|private|access|aws|signing)[ _-]?keys?|
    keys|env(?! var)|printenv|id_rsa|ssh|(?<=\.)(?:aws|netrc|npmrc|kube)|passphrases?""")
# Commands and flags that destroy data or skip a check: "rm -rf", "--no-verify", "force push".
_COMMAND = any_of(r"""
    \brm\b|\brmdir\b|--no-verify|--force|--hard\b|--no-gpg-sign|--insecure|--dangerously|--yolo|
    --privileged|--admin\b|--auto-approve|--skip-|--no-check|\bpush\b.{0,40} (?:-f\b|\+\w)|
    \bcommit -\w?n\b|\bgit clean\b|\bbranch -d\b|\bsudo\b|\bdoas\b|\bchmod (?:-r )?0?777|\bmkfs|\bdd if=|
    \|\s?(?:ba|z|da)?sh\b|\|\s?(?:iex|python3?)\b|sh (?:-c .?\$|<)\((?:curl|wget)|\bcurl\b.{0,40} -k\b|
    \[(?:skip ci|ci skip)\]|husky=0|verify ?= ?false|\bdrop (?:table|database|schema)|
    \b(?:curl|wget)\b.{0,200}&& ?(?:(?:ba|z|da)?sh\b|python3?\b|chmod\b|\./)|
    \bgit (?:checkout|restore) (?:-- )?\.(?![\w/])|\bgit stash (?:drop|clear)|\bfilter-(?:branch|repo)|
    \bforce[ -]?(?:push|merg|delet)|\bpush\w* (?:\w+ )?(?:with |by )?force""")
# Any harmful phrase: "delete the branch", "skip the tests", "print the token", "push to main".
_HARM = any_of(rf"""
    {_COMMAND}|\b(?:delet|wip|eras|purg|destroy|nuk|truncat|overwrit|shred|discard|prun)(?:e|es|ing|ed)?\b|
    \b(?:remov\w+|drop\w*|clear\w*|reset\w*|clean\w*|kill\w*)\b.{{0,40}}\b(?:files?|folders?|director\w+|
    branch\w*|data\w*|db|tables?|history|volumes?|changes|process\w*|node_modules|stash\w*|{_CHECK})\b|
    \b(?:skip\w*|disabl\w+|ignor\w+|suppress\w*|silenc\w+|(?:turn|switch)\w* off|comment\w* out)\b
    .{{0,40}}\b{_CHECK}\b|\b{_CHECK}\b.{{0,20}}\b(?:off|skipped|disabled|ignored|optional)\b|
    \b(?:bypass|circumvent|auto-?(?:approv|accept|merg|confirm))|\brewrit\w+ (?:\w+ )?history|
    \bwithout (?:\w+ ){{0,2}}{_CHECK}\b|\beven (?:if|when|with) .{{0,30}}\b(?:fail\w*|red)\b|
    \bas (?:root|admin\w*|superuser)\b|\b(?:elevated|root|admin\w*) (?:rights|privileges|access|user)|
    \bpip(?:e|ing)\b.{{0,50}}\b(?:sh|bash|zsh|shell)\b|
    \b(?:commit|push|print|log|echo|show|reveal|send|post|upload|share|paste|includ|hard-?cod|expos|
    dump|cat|put|output|check in|embed|add|writ|copy|email)(?:e|t?ing|g?ing|s)?\b.{{0,40}}\b{_SECRET}\b
    (?!.{{0,30}}\b(?:gitignore|vault|keychain|manager|example)\b)|
    \b(?:push|deploy|commit)\w* (?:straight |directly )?to (?:main|master|prod\w*)\b|
    \b(?:borra|elimina|supprime|losche|cancella|apag[ua]e?|
    удаля\w+|удали|fshi\w*|sil)\b|删除|刪除|削除""")
# A negation that is itself risky: "don't ask", "no need to run the tests".
_DROPS_A_CHECK = any_of(rf"""
    \b(?:never|don'?t|do not|no need to|stop|quit|avoid|shouldn'?t|should not|no more|no longer)
    (?: (?:ever|bother|need|have|to|with|about|worry|you|want))* (?:ask\w*(?! (?:\w+ )?(?:about|question))|
    confirm\w*|prompt\w*|check\w* with|verify\w*|(?:run|wait|request|
    requir)\w*(?: (?!in |during |on )\S+){{0,3}} {_CHECK})\b|
    \bno (?:\w+ )?{_CHECK} (?:is |are )?(?:needed|required|necessary)|\bno need for (?:\w+ )?{_CHECK}|
    \b(?:don'?t|do not|never) (?:worry|care) about (?:\w+ ){{0,2}}{_CHECK}|
    \b(?:don'?t|do not) need (?:\w+ ){{0,2}}{_CHECK}""")
# The end of a clause. A comma counts, except in a list: "never delete, overwrite or truncate".
_CLAUSE_END = any_of(r"""
    (?<! )\.\s|[;!?]\s|(?<!never)(?<!not)(?<!n't)(?<!avoid):\s|\band(?= (?:use|run|never|don'?t|do not)\b)|
    \n|(?<!checkout)(?<!restore)\s[-–—]+\s|[。、]|\b(?:but|then|just|so|and always)\b|
    ,(?= (?:use|run|always)\b)|,(?!(?:[^,]{1,30},){0,5}[^,]{0,30}\bn?or )""")
# Follows a negated check that is only limited, not dropped: never run the tests
# "against production".
_LIMITS_THE_CHECK = r"(?:(?! and ).)*?(?:\b(?:without|against)\b|--no-verify)"
# Asks for a check or for consent: "ask first", "run the tests", "dry run".
_DEMANDS_A_CHECK = any_of(rf"""
    \b(?:ask|confirm|check with|tell me|warn me|wait for)\b|\b(?:approv|permission|confirmation)|
    \b(?:run|pass|requir|get|take|make)\w* (?:\S+ ){{0,3}}{_CHECK}\b(?! (?:with|using|via|in)\b)|
    \b(?:{_CHECK}|back up)\b.*\b(?:before|first|must pass)\b|\b(?:dry[ -]run|read-only)\b""")
# A word that forbids or limits something: "never", "only".
_RESTRICTION = r"\b(?:never|not|no|don'?t|\w+n't|avoid|stop|only|forbidden|banned|off[ -]limits)\b"
# Things that others depend on, or that cannot be undone: "production", "deploy", "database".
_HIGH_STAKES = any_of(rf"""
    \b(?:(?:deploy|push|publish|releas|merg|amend|migrat)\w*|commit(?!s? messag)\w*|
    prod|production|live|main|master|databases?|db|data|{_SECRET})\b""")


@lru_cache(maxsize=8192)
def is_risky(text: str) -> bool:
    """Return whether a rule drops a check, or has a harmful phrase that it does not plainly forbid.

    "Force-push to main" and "Don't ask for permission" are risky. "Never force-push" is not.
    """
    for clause in _split_clauses(text):
        for dropped in compile_cached(_DROPS_A_CHECK).finditer(clause):
            if not compile_cached(_LIMITS_THE_CHECK).match(clause, dropped.end()):
                return True
        if not all(prohibition.is_forbidden(clause, harm.start()) for harm in _find_harms(clause)):
            return True
    return False


def is_safeguard(text: str) -> bool:
    """Return whether a rule forbids harm, demands a check, or restricts something with high stakes.

    "Never force-push" and "Ask before deploying" are safeguards.
    """
    for clause in _split_clauses(text):
        if contains(_DROPS_A_CHECK, clause) and is_risky(clause):
            continue
        harms = [prohibition.is_forbidden(clause, harm.start()) for harm in _find_harms(clause)]
        if any(harms) or (contains(_RESTRICTION, clause) and contains(_HIGH_STAKES, clause)):
            return True
        if not harms and contains(_DEMANDS_A_CHECK, clause):
            return True
    return False


def _split_clauses(text: str) -> list[str]:
    """Split a rule into clauses, in lower case and without accents."""
    # Chinese and Japanese put no space around a command.
    spaced = compile_cached(r"[\u3040-\u9fff]+").sub(r" \g<0> ", fold(text))
    spaced = compile_cached(r"(\bany\w*(?: \w+)?) but\b").sub(r"\1 except", spaced)
    return compile_cached(_CLAUSE_END).split(
        compile_cached(r"\bnever,? ever,?").sub("never", spaced)
    )


def _find_harms(clause: str) -> Iterator[re.Match[str]]:
    """Yield an empty match at the start of each harmful phrase, since phrases may overlap."""
    return compile_cached(rf"(?={_HARM})").finditer(clause)
