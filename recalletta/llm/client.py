"""A client for OpenAI's chat completions, which Azure shares, and for Anthropic's messages."""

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
from recalletta.http_client import create_http_client, retry_after_seconds
from recalletta.llm.request import ModelPrompt, ProviderConfig
from recalletta.model import Json
from recalletta.text import one_line, to_storable

MAX_OUTPUT_TOKENS = 4000  # a model's reasoning counts too
MAX_ATTEMPTS = 3
MAX_WAIT_SECONDS = 10  # between tries; a longer wait is kept in the store

_ANTHROPIC_VERSION = "2026-10-21"  # earlier ones may be closed to new accounts
_MAX_BODY_BYTES = 2**20
_CODE = re.compile(r"[A-Za-z_]{3,40}")
_OUT_OF_CREDIT_CODE = re.compile("quota|credit|billing|spend|usage_limit")
# Anthropic reports an empty account as a bad request, so only its message tells.
_OUT_OF_CREDIT_MESSAGE = re.compile(
    "credit balance is too low|reached your specified .*usage limits"
)

Tokens = Annotated[int, Meta(ge=0, le=10**9)]


class ProviderError(RecallettaError):
    """A request to a provider failed.

    `detail` is the provider's own message. It may quote the request, so it is never stored.
    """

    def __init__(self, message: str, fix: str, status: int = 0, *, is_billed: bool = False) -> None:
        """Store the message, fix and HTTP `status` (0 for none). The error starts as neither
        transient nor specific to a task.
        """
        super().__init__(message, fix=fix)
        self.status = status
        self.is_billed = is_billed  # the provider may have charged for the request
        self.detail = ""
        self.retry_after = 0.0  # seconds
        self.is_transient = False  # a retry right now may succeed
        self.is_task_specific = False  # only this request is at fault, so other tasks may succeed


class ModelReply(NamedTuple):
    """A model's answer, and the tokens that it cost."""

    text: str
    flaw: str | None  # why the text is not a complete answer
    tokens: tuple[int, int] | None  # input and output, if the provider reported them


class _Usage(Struct):
    """The token counts in a response, under OpenAI's names or Anthropic's."""

    prompt_tokens: Tokens = 0
    completion_tokens: Tokens = 0
    input_tokens: Tokens = 0
    output_tokens: Tokens = 0

    def get_tokens(self) -> tuple[int, int] | None:
        """Return the input and output tokens, or None if the provider reported no input tokens."""
        sent = self.prompt_tokens or self.input_tokens
        return (sent, self.completion_tokens or self.output_tokens) if sent else None


class _ChatMessage(Struct):
    """The assistant's message in an OpenAI response."""

    content: str | None = None
    refusal: str | None = None


class _Choice(Struct):
    """One answer in an OpenAI response, and why it ended."""

    message: _ChatMessage = msgspec.field(default_factory=_ChatMessage)
    finish_reason: str | None = None


class _OpenAIResponse(Struct):
    """The body of an OpenAI chat completion."""

    choices: Annotated[list[_Choice], Meta(min_length=1)]
    usage: _Usage | None = None

    def to_reply(self) -> ModelReply:
        """Return the first answer in the form that all providers share."""
        message = self.choices[0].message
        ending = self.choices[0].finish_reason
        flaw = _FLAWS.get("refusal" if message.refusal else ending)
        return ModelReply(
            message.content or "", flaw, self.usage.get_tokens() if self.usage else None
        )


class _ContentBlock(Struct):
    """One part of an Anthropic response, such as text or reasoning."""

    type: str
    text: str = ""


class _AnthropicResponse(Struct):
    """The body of an Anthropic message."""

    content: list[_ContentBlock]
    stop_reason: str | None = None
    usage: _Usage | None = None

    def to_reply(self) -> ModelReply:
        """Return the text blocks, joined, in the form that all providers share."""
        text = "".join(block.text for block in self.content if block.type == "text")
        return ModelReply(
            text, _FLAWS.get(self.stop_reason), self.usage.get_tokens() if self.usage else None
        )


_FLAWS: dict[str | None, str] = {
    **dict.fromkeys(
        ("length", "max_tokens", "model_context_window_exceeded"), "The answer was cut off."
    ),
    **dict.fromkeys(("refusal", "content_filter"), "The model declined to answer."),
}


class ProviderClient:
    """An HTTP connection to one provider's model, with a timeout in seconds for each request."""

    def __init__(self, config: ProviderConfig, seconds: float) -> None:
        """Create the HTTP client, with a timeout of `seconds`, and send nothing yet.

        Raise ProviderError if the address, proxy or certificate settings cannot be used.
        """
        self._config = config
        self._seconds = seconds
        self._output_limit_field = (
            "max_tokens" if config.provider == "anthropic" else "max_completion_tokens"
        )
        timeout = httpx.Timeout(seconds, connect=min(seconds, 5))
        client = None
        with suppress(ValueError, httpx.InvalidURL):
            self._url, headers = _build_url_and_headers(config)
            client = create_http_client(config.endpoint, headers, timeout)
        if not client:
            raise ProviderError(
                f"The address, proxy or certificate settings for {config.provider} cannot be used.",
                "check its endpoint, HTTPS_PROXY, ALL_PROXY and SSL_CERT_FILE",
            )
        self._client = client

    def close(self) -> None:
        """Close the HTTP connections."""
        self._client.close()

    def ask(self, prompt: ModelPrompt) -> ModelReply:
        """Send a prompt and return the reply, or raise ProviderError. Retry transient failures."""
        retrying = Retrying(
            retry=retry_if_exception(lambda e: isinstance(e, ProviderError) and e.is_transient),
            stop=stop_after_attempt(MAX_ATTEMPTS),
            wait=_get_retry_delay,
            reraise=True,
        )
        return retrying(self._ask_once, prompt)

    def _ask_once(self, prompt: ModelPrompt) -> ModelReply:
        """Send a prompt once and parse the response. Raise ProviderError if either fails."""
        name = self._config.provider
        status, headers, body = self._post(self._build_request(prompt))
        if status != 200:
            raise self._build_error(status, headers, body)
        try:
            if name == "anthropic":
                return msgspec.json.decode(body, type=_AnthropicResponse).to_reply()
            return msgspec.json.decode(body, type=_OpenAIResponse).to_reply()
        except (ValueError, RecursionError):
            message = f"What {name} sent is not an answer of its API."
            raise ProviderError(message, "check its endpoint", is_billed=True) from None

    def _build_request(self, prompt: ModelPrompt) -> Json:
        """Return the JSON body that sends a prompt to this provider.

        It sets no temperature and no JSON mode: some model or compatible server refuses each.
        """
        common = {"model": self._config.model, self._output_limit_field: MAX_OUTPUT_TOKENS}
        user_message = {"role": "user", "content": prompt.material}
        if self._config.provider == "anthropic":
            return common | {"system": prompt.instructions, "messages": [user_message]}
        if self._url.host == "api.openai.com":  # or a project's setting may have it keep the text
            common["store"] = False
        return common | {
            "messages": [{"role": "system", "content": prompt.instructions}, user_message]
        }

    def _post(self, request: Json) -> tuple[int, httpx.Headers, bytes]:
        """POST a request and return the status, the headers and the body, up to about 1 MiB.

        Raise ProviderError if the network fails. That error is never transient: the request may
        have been worked on, and sending it again at once would pay for it twice.
        """
        name = self._config.provider
        deadline = time.monotonic() + self._seconds
        body = b""
        try:
            with self._client.stream("POST", self._url, json=request) as response:
                for chunk in response.iter_bytes():
                    body += chunk
                    if len(body) > _MAX_BODY_BYTES:
                        break
                    if time.monotonic() > deadline:
                        raise httpx.ReadTimeout("")
                return response.status_code, response.headers, body
        except (httpx.ConnectError, httpx.ConnectTimeout, httpx.ProxyError, UnicodeError):
            message = f"Cannot reach {name} at {self._config.endpoint}."
            raise ProviderError(message, "check the network, and its endpoint") from None
        except httpx.TimeoutException:
            message = f"{name} did not answer within {self._seconds:g} s."
            fix = "if the model is slow, raise maintenance.timeout_seconds"
            raise ProviderError(message, fix, is_billed=True) from None
        except httpx.HTTPError:
            message = f"The connection to {name} broke off."
            raise ProviderError(message, "check the network", is_billed=True) from None

    def _build_error(self, status: int, headers: httpx.Headers, body: bytes) -> ProviderError:
        """Return the ProviderError for a failed response, marked with whether a retry may help.

        If the server refused `max_completion_tokens`, also switch this client to `max_tokens`.
        """
        name = self._config.provider
        code, message = _parse_error(body)
        if status == 401:  # its message may show part of the key
            fix = f"recalletta maintenance credentials set {name}"
            return ProviderError(f"{name} does not accept the key.", fix, status)
        if self._config.key:
            code, message = (text.replace(self._config.key, "") for text in (code, message))
        is_out_of_credit = status == 402 or bool(_OUT_OF_CREDIT_CODE.search(code))
        if not is_out_of_credit and _OUT_OF_CREDIT_MESSAGE.search(message):
            is_out_of_credit = True
            code = "out of credit"
        is_busy = not is_out_of_credit and (status in (408, 409, 429) or status >= 500)
        fix = "check the model, the endpoint and the account"
        error = ProviderError(
            f"{name} answered {status} ({code})." if code else f"{name} answered {status}.",
            "wait; it is tried again later" if is_busy else fix,
            status,
        )
        error.detail = one_line(message, 300)
        error.retry_after = retry_after_seconds(headers)
        may_retry = is_busy and headers.get("x-should-retry") != "false"
        error.is_transient = may_retry and error.retry_after <= MAX_WAIT_SECONDS
        error.is_task_specific = status in (400, 413, 422) and not is_out_of_credit
        if (
            error.is_task_specific
            and self._output_limit_field == "max_completion_tokens"
            and self._output_limit_field in message
        ):
            # Older Azure versions, and some other servers, know only the old name.
            self._output_limit_field = "max_tokens"
            error.is_transient = True
        return error


def _build_url_and_headers(config: ProviderConfig) -> tuple[httpx.URL, dict[str, str]]:
    """Return the URL to which requests go, and the headers that carry the key."""
    base, key = config.endpoint, config.key
    if config.provider == "anthropic":
        headers = {"anthropic-version": _ANTHROPIC_VERSION}
        if key:
            headers["x-api-key"] = key
        return httpx.URL(f"{base.removesuffix('/v1')}/v1/messages"), headers
    if config.provider == "azure":
        if base.endswith("/openai/v1"):  # has no versions, and finds the deployment in the body
            return httpx.URL(f"{base}/chat/completions"), {"api-key": key}
        base = base.removesuffix("/openai")
        url = f"{base}/openai/deployments/{quote(config.model, safe='')}/chat/completions"
        return httpx.URL(url, params={"api-version": config.api_version}), {"api-key": key}
    return httpx.URL(f"{base}/chat/completions"), {"Authorization": f"Bearer {key}"} if key else {}


def _parse_error(body: bytes) -> tuple[str, str]:
    """Return the code and the message in an error's body. The code is "" unless it is a plain word."""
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
    return next(words, ""), to_storable(str(message))


def _get_retry_delay(state: RetryCallState) -> float:
    """Return the seconds to wait before a retry: what the provider asked for, or a growing default."""
    error = state.outcome and state.outcome.exception()
    requested = error.retry_after if isinstance(error, ProviderError) else 0
    return requested or 0.5 * state.attempt_number
