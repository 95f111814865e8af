"""Asking a model: OpenAI's chat completions, which Azure shares, and Anthropic's messages."""

import re
import time
from contextlib import suppress
from typing import Annotated, NamedTuple
from urllib.parse import quote

import httpx
import msgspec
from msgspec import Meta, Struct
from tenacity import RetryCallState, Retrying, retry_if_exception, stop_after_attempt

from recalletta.errors import RecallettaError
from recalletta.http_client import http_client, retry_after
from recalletta.llm.request import ModelPrompt, ProviderConfig
from recalletta.model import Json
from recalletta.text import one_line, storable

MOST_OUTPUT_TOKENS = 4000  # a model's reasoning counts too
TRIES = 3
LONGEST_WAIT_SECONDS = 10  # between tries; a longer wait is kept in the store

_ANTHROPIC_VERSION = "2026-10-21"  # earlier ones may be closed to new accounts
_BODY_LIMIT = 2**20
_CODE = re.compile(r"[A-Za-z_]{3,40}")
_OUT_OF_MONEY = re.compile("quota|credit|billing|spend|usage_limit")
# Anthropic says so with the status and the code of a bad request.
_OUT_OF_MONEY_SAID = re.compile("credit balance is too low|reached your specified .*usage limits")

Tokens = Annotated[int, Meta(ge=0, le=10**9)]


class ProviderError(RecallettaError):
    """`detail` is the provider's own message. It may quote the request, so it is never stored."""

    def __init__(self, message: str, fix: str, status: int = 0, *, is_billed: bool = False) -> None:
        super().__init__(message, fix=fix)
        self.status, self.is_billed = status, is_billed
        self.detail, self.retry_after, self.is_passing = "", 0.0, False
        self.is_of_task = False  # so other tasks may fare better


class Reply(NamedTuple):
    text: str
    flaw: str | None  # why the text is no whole answer
    tokens: tuple[int, int] | None  # sent and received


class _Usage(Struct):
    """OpenAI's names, then Anthropic's."""

    prompt_tokens: Tokens = 0
    completion_tokens: Tokens = 0
    input_tokens: Tokens = 0
    output_tokens: Tokens = 0

    def tokens(self) -> tuple[int, int] | None:
        sent = self.prompt_tokens or self.input_tokens
        return (sent, self.completion_tokens or self.output_tokens) if sent else None


class _Said(Struct):
    content: str | None = None
    refusal: str | None = None


class _Choice(Struct):
    message: _Said = msgspec.field(default_factory=_Said)
    finish_reason: str | None = None


class _Completion(Struct):
    choices: Annotated[list[_Choice], Meta(min_length=1)]
    usage: _Usage | None = None

    def reply(self) -> Reply:
        said, ending = self.choices[0].message, self.choices[0].finish_reason
        flaw = _FLAWS.get("refusal" if said.refusal else ending)
        return Reply(said.content or "", flaw, self.usage.tokens() if self.usage else None)


class _Block(Struct):
    type: str
    text: str = ""


class _Message(Struct):
    content: list[_Block]
    stop_reason: str | None = None
    usage: _Usage | None = None

    def reply(self) -> Reply:
        text = "".join(block.text for block in self.content if block.type == "text")
        return Reply(
            text, _FLAWS.get(self.stop_reason), self.usage.tokens() if self.usage else None
        )


_FLAWS: dict[str | None, str] = {
    **dict.fromkeys(
        ("length", "max_tokens", "model_context_window_exceeded"), "The answer was cut off."
    ),
    **dict.fromkeys(("refusal", "content_filter"), "The model declined to answer."),
}


class Provider:
    def __init__(self, access: ProviderConfig, seconds: float) -> None:
        self._access, self._seconds = access, seconds
        self._limit = "max_tokens" if access.provider == "anthropic" else "max_completion_tokens"
        client, timeout = None, httpx.Timeout(seconds, connect=min(seconds, 5))
        with suppress(ValueError, httpx.InvalidURL):
            self._url, headers = _route(access)
            client = http_client(access.endpoint, headers, timeout)
        if not client:
            raise ProviderError(
                f"The address, proxy or certificate settings for {access.provider} cannot be used.",
                "check its endpoint, HTTPS_PROXY, ALL_PROXY and SSL_CERT_FILE",
            )
        self._client = client

    def close(self) -> None:
        self._client.close()

    def ask(self, brief: ModelPrompt) -> Reply:
        retrying = Retrying(
            retry=retry_if_exception(lambda e: isinstance(e, ProviderError) and e.is_passing),
            stop=stop_after_attempt(TRIES),
            wait=_pause,
            reraise=True,
        )
        return retrying(self._try, brief)

    def _try(self, brief: ModelPrompt) -> Reply:
        name = self._access.provider
        status, headers, body = self._post(self._request(brief))
        if status != 200:
            raise self._refusal(status, headers, body)
        try:
            if name == "anthropic":
                return msgspec.json.decode(body, type=_Message).reply()
            return msgspec.json.decode(body, type=_Completion).reply()
        except (ValueError, RecursionError):
            message = f"What {name} sent is not an answer of its API."
            raise ProviderError(message, "check its endpoint", is_billed=True) from None

    def _request(self, brief: ModelPrompt) -> Json:
        """No temperature and no JSON mode: some model or compatible server refuses each."""
        common = {"model": self._access.model, self._limit: MOST_OUTPUT_TOKENS}
        asked = {"role": "user", "content": brief.material}
        if self._access.provider == "anthropic":
            return common | {"system": brief.instructions, "messages": [asked]}
        if self._url.host == "api.openai.com":  # or a project's setting may have it keep the text
            common["store"] = False
        return common | {"messages": [{"role": "system", "content": brief.instructions}, asked]}

    def _post(self, request: Json) -> tuple[int, httpx.Headers, bytes]:
        """A request that may have been worked on is not sent again at once: it would be paid twice."""
        name, body, deadline = self._access.provider, b"", time.monotonic() + self._seconds
        try:
            with self._client.stream("POST", self._url, json=request) as response:
                for chunk in response.iter_bytes():
                    if len(body := body + chunk) > _BODY_LIMIT:
                        break
                    if time.monotonic() > deadline:
                        raise httpx.ReadTimeout("")
                return response.status_code, response.headers, body
        except (httpx.ConnectError, httpx.ConnectTimeout, httpx.ProxyError, UnicodeError):
            message = f"Cannot reach {name} at {self._access.endpoint}."
            raise ProviderError(message, "check the network, and its endpoint") from None
        except httpx.TimeoutException:
            message = f"{name} did not answer within {self._seconds:g} s."
            fix = "if the model is slow, raise maintenance.timeout_seconds"
            raise ProviderError(message, fix, is_billed=True) from None
        except httpx.HTTPError:
            message = f"The connection to {name} broke off."
            raise ProviderError(message, "check the network", is_billed=True) from None

    def _refusal(self, status: int, headers: httpx.Headers, body: bytes) -> ProviderError:
        name, (code, said) = self._access.provider, _explanation(body)
        if status == 401:  # its message may show part of the key
            fix = f"recalletta maintenance credentials set {name}"
            return ProviderError(f"{name} does not accept the key.", fix, status)
        if self._access.key:
            code, said = (text.replace(self._access.key, "") for text in (code, said))
        is_spent = status == 402 or bool(_OUT_OF_MONEY.search(code))
        if not is_spent and _OUT_OF_MONEY_SAID.search(said):
            is_spent, code = True, "out of credit"
        is_busy = not is_spent and (status in (408, 409, 429) or status >= 500)
        fix = "check the model, the endpoint and the account"
        error = ProviderError(
            f"{name} answered {status}{f' ({code})' * bool(code)}.",
            "wait; it is tried again later" if is_busy else fix,
            status,
        )
        error.detail, error.retry_after = one_line(said, 300), retry_after(headers)
        is_worth_it = is_busy and headers.get("x-should-retry") != "false"
        error.is_passing = is_worth_it and error.retry_after <= LONGEST_WAIT_SECONDS
        error.is_of_task = status in (400, 413, 422) and not is_spent
        if error.is_of_task and self._limit == "max_completion_tokens" and self._limit in said:
            self._limit, error.is_passing = "max_tokens", True  # older Azure versions, and others
        return error


def _route(access: ProviderConfig) -> tuple[httpx.URL, dict[str, str]]:
    base, key = access.endpoint, access.key
    if access.provider == "anthropic":
        headers = {"anthropic-version": _ANTHROPIC_VERSION} | ({"x-api-key": key} if key else {})
        return httpx.URL(f"{base.removesuffix('/v1')}/v1/messages"), headers
    if access.provider == "azure":
        if base.endswith("/openai/v1"):  # has no versions, and finds the deployment in the body
            return httpx.URL(f"{base}/chat/completions"), {"api-key": key}
        base = base.removesuffix("/openai")
        url = f"{base}/openai/deployments/{quote(access.model, safe='')}/chat/completions"
        return httpx.URL(url, params={"api-version": access.api_version}), {"api-key": key}
    return httpx.URL(f"{base}/chat/completions"), {"Authorization": f"Bearer {key}"} if key else {}


def _explanation(body: bytes) -> tuple[str, str]:
    """An error's code, if it is a plain word, and its message."""
    try:
        found = msgspec.json.decode(body)
    except (ValueError, RecursionError):
        return "", ""
    match found:
        case {"error": {"details": {"error_code": code}, "message": message}}:
            codes = [code]
        case {"error": {"message": message, **rest}}:
            codes = [rest.get("code"), rest.get("type")]
        case {"error": message} | message:
            codes = []
    words = (code for code in codes if isinstance(code, str) and _CODE.fullmatch(code))
    return next(words, ""), storable(str(message))


def _pause(state: RetryCallState) -> float:
    error = state.outcome and state.outcome.exception()
    asked = error.retry_after if isinstance(error, ProviderError) else 0
    return asked or 0.5 * state.attempt_number
