"""The patterns of API keys and tokens that their vendor's prefix identifies."""

# For each label, the shortest start that identifies a credential. The scanner extends a match to
# the end of the word. `api-key` collects the vendors that have no label of their own.
VENDOR_KEYS = {
    "age-key": r"AGE-SECRET-KEY-(?:PQ-)?1[A-Z0-9]{50}",
    "anthropic-key": r"sk-ant-[\w-]{20}",
    "aws-key": r"(?:AKIA|ASIA|ABIA|ACCA)[A-Z0-9]{16}\b"
    r"|(?:ABSK|bedrock-api-key-|IQoJb3Jp|FwoGZXIv)[\w+/]{60}[\w+/=]*",
    "azure-secret": r"[\w~.-]{3}[78]Q~[\w~.-]{31,34}",
    "github-token": r"gh[pousr]_[A-Za-z0-9]{20}|github_pat_\w{22}",
    "gitlab-token": r"gl(?:pat|dt|rt|rtr|cbt|ptt|ft|oas|soat|imt|agent|ffct)-[\w-]{20}"
    r"[\w-]*(?:\.[0-9a-z]{2}\.?[0-9a-z]{7})?|GR1348941[\w-]{20}",
    "google-key": r"AIza[\w-]{30}|GOCSPX-[\w-]{24}|ya29\.(?:c\.)?[\w-]{20}|1//0[\w-]{40}",
    "huggingface-token": r"(?:hf|api_org)_[A-Za-z0-9]{30}",
    "jwt": r"eyJ[\w-]{8,}\.[\w-]*\.[\w-]*(?:\.[\w-]{16,}){0,2}",
    "npm-token": r"npm_[A-Za-z0-9]{30}",
    "openai-key": r"sk-(?:proj|svcacct|admin)-[\w-]{20}|\bsk-[A-Za-z0-9]{20}",
    "pypi-token": r"pypi-Ag[\w-]{30}",
    "recalletta-key": r"rcl_[\w-]{16}",
    "sendgrid-key": r"SG\.[\w-]{16,32}\.[\w-]{16}",
    "slack-token": r"(?:xox[abcdeoprs]|xapp)-\d[\w-]{9}",
    "stripe-key": r"[sr]k_(?:live|test|prod)_[A-Za-z0-9]{16}|whsec_[A-Za-z0-9+/]{24,}",
    "telegram-token": r"\d{8,10}:AA[\w-]{32}",
    "twilio-key": r"SK[0-9a-f]{32}\b",
    "vault-token": r"hv[sbr]\.[\w-]{24}",
    "api-key": r"(?:do[opr]_v1_|shp(?:at|ca|pa|ss)_|sbp_|dapi|sk-or-v1-|rubygems_)[0-9a-f]{32}"
    r"|(?:gsk_|xai-|pplx-|r8_|lin_api_|ntn_|nfp_|glsa_|sntryu_|dp\.pt\.)[A-Za-z0-9]{32}"
    r"|(?:dckr_pat_|sb_secret_|tskey-(?:auth|api|client)-|sq0(?:atp|csp)-|PMAK-|lsv2_)[\w-]{22}"
    r"|(?:ATATT3|sntrys_eyJ|ops_eyJ|glc_eyJ)[\w+/=-]{40,}"
    r"|(?:xkeysib-|xsmtpsib-|pul-|shippo_(?:live|test)_|s-s4t2(?:ud|af)-|sq[pua]_|bkua_|sgp_)"
    r"[0-9a-f]{40}|sgp_\w{5,16}_[0-9a-f]{40}|v1\.0-[0-9a-f]{24}-[0-9a-f]{40}"
    r"|(?:pscale_(?:tkn|pw|oauth)_|duffel_(?:test|live)_|fio-u-|fo1_|HRKU-|CFPAT-|figd_|nvapi-"
    r"|sha256~|tk-us-|dp\.(?:st|sa|ct|scim|audit)\.(?:[\w-]{2,35}\.)?|FLWSECK(?:_TEST)?-"
    r"|pat-(?:na|eu)\d-|sk-lf-|CCIPAT_|wandb_v1_|sl\.u\.)[\w-]{32}"
    r"|(?:AKCp|cmVmdGtu|CLOJARS_|EZ[AT]K|rdme_|pnu_|ATBB|dt0[cs]\d\d\.\w{8,24}\.)[A-Za-z0-9]{28}"
    r"|(?:fm1[ar]_|fm2_|eyJrIjoi|ATCTT3|\bEAA[A-Z][A-Za-z0-9]{56})[\w+/=-]{40,}"
    r"|NR(?:AK|AA|II|IQ)-[\w-]{27}|LTAI[A-Za-z0-9]{20}\b|\bAPI-[A-Z0-9]{26,32}\b"
    r"|A3-[A-Z0-9]{6}-[A-Z0-9-]{11,12}(?:-[A-Z0-9]{5}){3}|sm_[aps]at_[A-Za-z0-9]{16}"
    r"|pat[A-Za-z0-9]{14}\.[0-9a-f]{64}|[ps]at\.[\w-]{22}\.\w{24}\.\w{20}"
    r"|\b[MNO][DTjz][A-Za-z0-9]{22,24}\.[\w-]{6}\.[\w-]{27,38}\b|\bAAAA[\w-]{7}:APA91b[\w-]{60}",
}

# Prefixes that names in code have too, so the rest must look random. Group 1 is the whole key,
# and group 2 the part after the prefix.
AMBIGUOUS_PREFIX_KEY = (
    r"(?:^|[^\w-]|\\[nrt]|\B-)"
    r"((?:key-|secret_|rnd_|re_[A-Za-z0-9]{8}_|tvly-(?:dev-|prod-)?|pcsk_(?:\w{5,6}_)?|ph[xs]_|p8e-"
    r"|ico-|csk-|fw_|sk_|jina_|vc[pkia]_|napi_|rpa_|oy2|AQVN)([A-Za-z0-9]{24,}[\w-]*))"
)

# Keys known by their middle or end: Terraform Cloud's, MaxMind's and Mailchimp's. The scanner
# looks for `INFIXES`, which is quick, and `KEY_WITH_INFIX` then matches the key around one.
INFIXES = r"\.atlasv1\.|_mmk\b|-us\d\d?\b"
KEY_WITH_INFIX = r"\b(?:\w{14}\.atlasv1\.[\w=-]{60,}|\w{6}_\w{29}_mmk|[0-9a-f]{32}-us\d\d?)\b"
