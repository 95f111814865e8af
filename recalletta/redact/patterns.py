"""What secrets look like, and what only resembles one."""

import re
from typing import Any

# The shortest start that identifies a credential. It runs to the end of the word.
VENDORS = {
    "age-key": r"AGE-SECRET-KEY-(?:PQ-)?1[A-Z0-9]{50}",
    "anthropic-key": r"sk-ant-[\w-]{20}",
    "aws-key": r"(?:AKIA|ASIA|ABIA|ACCA)[A-Z0-9]{16}\b|ABSK[\w+/]{60}[\w+/=]*",
    "azure-secret": r"[\w~.-]{3}[78]Q~[\w~.-]{31,34}",
    "github-token": r"gh[pousr]_[A-Za-z0-9]{20}|github_pat_\w{22}",
    "gitlab-token": r"gl(?:pat|dt|rt|rtr|cbt|ptt|ft|oas|soat|imt|agent|ffct)-[\w-]{20}"
    r"[\w-]*(?:\.[0-9a-z]{2}\.?[0-9a-z]{7})?",
    "google-key": r"AIza[\w-]{30}|GOCSPX-[\w-]{24}|ya29\.(?:c\.)?[\w-]{20}|1//0[\w-]{40}",
    "huggingface-token": r"hf_[A-Za-z0-9]{30}",
    "jwt": r"eyJ[\w-]{8,}\.[\w-]*\.[\w-]*(?:\.[\w-]{16,}){0,2}",
    "npm-token": r"npm_[A-Za-z0-9]{30}",
    "openai-key": r"sk-(?:proj|svcacct|admin)-[\w-]{20}|\bsk-[A-Za-z0-9]{20}",
    "pypi-token": r"pypi-Ag[\w-]{30}",
    "recalletta-key": r"rcl_[\w-]{16}",
    "sendgrid-key": r"SG\.[\w-]{16,32}\.[\w-]{16}",
    "slack-token": r"(?:xox[abcdeoprs]|xapp)-\d[\w-]{9}",
    "stripe-key": r"[sr]k_(?:live|test)_[A-Za-z0-9]{16}|whsec_[A-Za-z0-9+/]{24,}",
    "telegram-token": r"\d{8,10}:AA[\w-]{32}",
    "twilio-key": r"SK[0-9a-f]{32}\b",
    "vault-token": r"hv[sbr]\.[\w-]{24}",
    "api-key": r"(?:do[opr]_v1_|shp(?:at|ca|pa|ss)_|sbp_|dapi|sk-or-v1-|rubygems_)[0-9a-f]{32}"
    r"|(?:gsk_|xai-|pplx-|r8_|lin_api_|ntn_|nfp_|glsa_|sntryu_|dp\.pt\.)[A-Za-z0-9]{32}"
    r"|(?:dckr_pat_|sb_secret_|tskey-(?:auth|api|client)-|sq0(?:atp|csp)-|PMAK-|lsv2_)[\w-]{22}"
    r"|(?:ATATT3|sntrys_eyJ|ops_eyJ|glc_eyJ)[\w+/=-]{40,}",
}
LABELS = [*VENDORS, "password", "secret", "token", "cookie", "private-key", "custom", "forgotten"]
PLACEHOLDER = rf"\[REDACTED:(?:{'|'.join(LABELS)})\]"


class _Lazy:
    """A pattern over bytes that is compiled when first needed."""

    def __init__(self, source: str) -> None:
        self.source = source

    def __getattr__(self, name: str) -> Any:
        method = getattr(re.compile(self.source.encode()), name)
        setattr(self, name, method)
        return method


PLACEHOLDERS = _Lazy(f"(?:{PLACEHOLDER})+")
VENDOR = _Lazy("|".join(rf"({pattern})[\w-]*" for pattern in VENDORS.values()))
NAME_PART = _Lazy(r"[\w.-]*")
QUOTED = _Lazy(
    r"""[bru]?(?:\"{3}(?P<a>[^"\n]+)|(?P<q>\\+["'])(?P<b>(?>(?!(?P=q)).)*+)"""
    r"""|(?P<r>["'`])(?P<c>(?>\\.|(?!(?P=r)).)*+))"""
)
BARE = _Lazy(  # up to a space, a quote, or the next pair of a query or connection string
    r"(?>[\w+/=.-]++|(?!&[a-z_][\w.-]{0,30}=|[;,][\w .-]{1,30}[=:]|&&[a-z ]|</|\xe2\x80)"
    r"[^\s\x22\x27`\\\x1b]|\\[^nrt\x22\x27\\\s])*+"
)
SYMBOL_INSIDE = _Lazy(r"\w[#^@$!%][\w#^@$%&*]")
STAND_IN = _Lazy(  # a variable, template, path or example, or what follows a closing quote
    r"\$[{(]|\$\w+->|\$[A-Za-z_:]+$|\$[A-Z_0-9]+\b|[#%]?\{(?:\W|[\w.]*(?:[}\[(:!]|$))|<[\w |-]*(?:>|$)"
    r"|%(?:\(|[sdvq]\b|\w+%)|\[[A-Za-z .]*[]:]|\W*$|-----|[A-Z]+(?:_[A-Z]+\d{0,2})+$"
    r"|(?:~|\.\.?)/|/[a-z]+(?:/|$)|/Users/|[A-Z]:\\|\w+://|\S{0,16}\.\.\.$|[)\],;]+[ .:;]|\+[A-Za-z_.]+\W*$"
    r"|(?i:your[a-z _-]*$|[a-z_-]*(?:x{3,}|\*{3,}|placeholder|redacted|[_-]here)$|env[:(]|arn:)"
)
CODE = _Lazy(r"[-+*&!@:]*(?:(?:[A-Za-z_$]\w*(?:\??\.|::|->))*[A-Za-z_]\w*!?)?[(\[<]|[=>|]\W*$")
ATTRIBUTE = _Lazy(r"[*&!]*[A-Za-z_$]\w*(?:(?:\??\.|::|->)[A-Za-z_]\w*)+!?")
IDENTIFIER = _Lazy(r"[-*&!:@\\]*[A-Za-z_]+(?:[-|/][A-Za-z_]+)*[?!]?|[A-Z]\w+(?:Key|Types?)")
COMMON_WORD = _Lazy(
    r"(?i)n(?:one|ull|il|o|ot|ew)|undefined|true|false|yes|o(?:n|ff|k|r|f|mit|ptions?|ptional)"
    r"|str(?:ing)?|bytes?|bool(?:ean)?|[uif]\d\d|u?int\d*|number|any|text|object|unknown|value"
    r"|required|include|same-origin|inherit|read|write|empty|(?:un)?set|hidden|missing|flags?"
    r"|arg(?:ument)?s?|headers?|tokens?|and|from|with|when|instead|bearer|basic|await|lambda"
    r"|(?:utf|sha|base|md|aes|argon|oauth|pbkdf|[ehr]s)-?\d{1,3}(?:id)?(?:-[a-z]+)?|\d+-[a-z]+"
)
PASSWORD_NAME = _Lazy(r"(?i:pass(?:word|wd|phrase|code)|[_.-](?:pwd?|pass\b)|^pwd)|[a-z]Pass$")
SECRET_NAME = _Lazy(
    r"(?i)secret|(?:api|access|auth|private|master|account|signing|encryption|license)[ _-]?key"
    r"|(?:api|access|auth|refresh|bearer|session|bot|private)[_-]?token|(?-i:TOKEN)|^--token"
)
HARMLESS_NAME = _Lazy(
    r"(?i)_(?:id|name|path|file|dir|ur[il]|type|hash|sha\d*|arn|ref|env|var|prefix|header)$"
    r"|public_?key|pub_?key|(?:cache|idempotency)[_-]?key|page_?token|(?:by|com|first_|second_)pass$"
)
SECRET_WORD = _Lazy(r"(?i)pass|pw|secret|token|key|cred|auth")
LINE_END = _Lazy(r"[ \t]*(?:$|[\r\n#]|\\[nr])")
PIECE = _Lazy(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+")
COOKIE = _Lazy(r"""[ ]?([\w.-]+)=(?:"(?=[\w+/=.-]+"))?([^\s;"'`\\]*)"?;?""")
KEY_MARK = _Lazy(r"-{4,5} ?(BEGIN|END)[ A-Z0-9]{0,40}-{4,5}|PuTTY-")
KEY_RUN = _Lazy(r"[A-Za-z0-9+/=]{20,}")
KEY_LINE = _Lazy(  # line numbers, quoting and diff signs, then a header, key data or the end
    r"""(?>[\s"',>#*|+]|-(?!--+ ?END)|\\+[nrt"]|\d{1,7}(?:[\t :|-]|\\+t|\xe2\x86\x92)"""
    r"|[\w./-]{1,200}?[:-]\d+[:-])*+"
    r"(?:(?:Proc-Type|DEK-Info|Version|Comment|Encryption|P\w+-Lines|Key-\w+|Argon2-\w+):[^\n\\]*"
    r"|((?:Private-MAC: )?(?:[A-Za-z0-9+/=]|\\/){20,}|-+ ?END[ A-Z0-9]+-{4,5}"
    r"""|(?![A-Z]?[a-z]*\b(?![=\w]))[A-Za-z0-9+/=]{4,}(?=$|[\r\n"'\\]| ?-----)))"""
)
_ARGUMENTS = r"(?:[^\n|;&]|\\\n)*?\s"
PASSWORD_FLAG = _Lazy(  # short flags mean a password only to certain programs
    rf"""curl{_ARGUMENTS}(?:-[a-zA-Z]*u ?|--(?:proxy-)?user[ =])["']?[\w.@+${{}}-]*:"""
    rf"|(?:mysql|mariadb){_ARGUMENTS}-p|redis-cli{_ARGUMENTS}-a "
    rf"|(?:sshpass|docker login|mongo){_ARGUMENTS}-p ?"
)
