"""A model behind a provider's API, or behind any OpenAI-compatible address, through litellm."""

import base64
import contextlib
import io
import logging
import os
import re
import sys
import time
import warnings
from email.utils import parsedate_to_datetime
from typing import Any

from PIL import Image

from probes.envs import InputError, SetupError
from probes.judges.base import Answer, CallError, Model, Question
from probes.judges.prices import Price

KEY_VARIABLE = "MANIPAUDIT_JUDGE_KEY"

_TOKENS, _TOKENS_WITH_REASONING = 512, 8192  # Hidden reasoning counts against the limit.
_VIDEO_PROVIDERS = ("gemini", "vertex_ai")
_MAX_VIDEO_BYTES = 14 * 2**20  # In base64, within Gemini's 20 MB for a request.
_TRANSIENT_STATUSES = (408, 409, 429)


class HostedModel(Model):
    def __init__(
        self, name: str, api_base: str | None, max_tokens: int | None, timeout: float
    ) -> None:
        self._litellm = _import_litellm()
        self._name = name
        self._options: dict[str, Any] = {"model": name, "timeout": timeout, "temperature": 0}
        if re.search(r"gemini-([3-9]|\d\d)", name):  # Google warns that a lower one causes loops.
            del self._options["temperature"]
        info: dict[str, Any] = {}
        if api_base is not None:
            if not re.fullmatch(r"https?://([^/@]*@)?([\w.-]+|\[[\w:]+\])(:\d+)?(/\S*)?", api_base):
                raise InputError("--api-base must be a URL that begins with http:// or https://.")
            # Always pass a key, or litellm would send OPENAI_API_KEY to this address.
            key = os.environ.get(KEY_VARIABLE) or "none"
            self._options |= {"model": f"openai/{name}", "api_base": api_base, "api_key": key}
            self._provider = "openai-compatible"
        else:
            self._provider = self._find_provider()
            with contextlib.suppress(Exception):  # litellm raises that for an unknown model.
                info = dict(self._litellm.get_model_info(name))
        if info.get("input_cost_per_token"):
            costs = (info[f"{side}_cost_per_token"] for side in ("input", "output"))
            self.price = Price(*(round(cost * 1e6, 6) for cost in costs))
        default = _TOKENS if info and not info.get("supports_reasoning") else _TOKENS_WITH_REASONING
        default = 1024 if api_base else default  # Such servers often have a small context.
        self.max_tokens = min(max_tokens or default, info.get("max_output_tokens") or sys.maxsize)
        self.takes_video = self._provider in _VIDEO_PROVIDERS and "gemini" in name.split("/")[-1]

    def describe(self) -> dict[str, Any]:
        return {"model": self._name, "provider": self._provider}

    def open(self) -> None:
        if "api_base" not in self._options:
            keys = self._litellm.validate_environment(self._name)
            if not keys["keys_in_environment"] and keys["missing_keys"]:
                raise InputError(f"{self._name} needs {' or '.join(keys['missing_keys'])} set.")

    def answer(self, question: Question) -> Answer:
        messages, options = [{"role": "user", "content": _content(question)}], dict(self._options)
        try:
            # `drop_params` leaves out a temperature that litellm knows the model not to take.
            response = self._litellm.completion(
                messages=messages,
                max_tokens=self.max_tokens,
                drop_params=True,
                num_retries=0,
                max_retries=0,
                **options,
            )
        except self._litellm.ContentPolicyViolationError as error:
            return Answer(_redacted(str(error)), 0, 0, refused=True)
        except Exception as error:  # litellm's errors have no common base class.
            raise self._classify(error, "temperature" in options) from None
        usage, choice = getattr(response, "usage", None), next(iter(response.choices), None)
        message, finish = getattr(choice, "message", None), getattr(choice, "finish_reason", None)
        refusal = getattr(message, "refusal", None)
        reported = bool(usage and usage.prompt_tokens)  # Absent usage comes back as zeros.
        return Answer(
            _redacted(getattr(message, "content", None) or refusal or ""),
            usage.prompt_tokens if usage and reported else None,
            usage.completion_tokens if usage and reported else None,
            refused=bool(refusal) or finish in ("content_filter", "refusal"),
            cut_off=finish == "length",
        )

    def _find_provider(self) -> str:
        try:
            return str(self._litellm.get_llm_provider(self._name)[1])
        except self._litellm.BadRequestError:
            raise InputError(
                f"litellm knows no provider of {self._name!r}. Write it as PROVIDER/MODEL, or give "
                "--api-base URL or --local."
            ) from None

    def _classify(self, error: Exception, sent_temperature: bool) -> Exception:
        status = getattr(error, "status_code", None) or 500
        message = f"{type(error).__name__}: {' '.join(_redacted(str(error)).split()):.500}"
        if status in (401, 402, 403, 404):
            return InputError(f"{self._name} cannot be used. Check its name and key. {message}")
        if status == 429 and "insufficient_quota" in str(error):
            return InputError(f"The account for {self._name} has no credit left. {message}")
        if status == 400 and sent_temperature and "temperature" in str(error):
            self._options.pop("temperature", None)  # litellm did not know that it is refused.
            return CallError(message, transient=True, wait=0)
        headers = getattr(error, "litellm_response_headers", None)
        headers = headers or getattr(getattr(error, "response", None), "headers", {})
        return CallError(
            message,
            transient=status in _TRANSIENT_STATUSES or status >= 500,
            billed=isinstance(error, self._litellm.Timeout) or _was_lost(error),
            wait=_asked_wait(headers.get("retry-after") or "", str(error)),
        )


def _asked_wait(retry_after: str, body: str) -> float | None:
    """In seconds. Gemini gives it in the body, and the others in a header."""
    if match := re.fullmatch(r"(\d+(?:\.\d+)?)", retry_after) or re.search(
        r"retryDelay\W+(\d+(?:\.\d+)?)s", body
    ):
        return float(match[1])
    with contextlib.suppress(ValueError):
        return max(0.0, parsedate_to_datetime(retry_after).timestamp() - time.time())
    return None


def _was_lost(error: BaseException | None) -> bool:
    """Whether the connection broke after the request was sent. litellm reports that as a 500."""
    causes = []
    while error is not None and error not in causes:
        causes.append(error)
        error = error.__cause__ or error.__context__
    return any(type(cause).__name__ in ("ReadError", "RemoteProtocolError") for cause in causes)


def _content(question: Question) -> list[dict[str, Any]]:
    """Providers advise putting the pictures before the question."""
    parts: list[dict[str, Any]] = []
    for frame in question.frames:
        Image.fromarray(frame).save(jpeg := io.BytesIO(), "JPEG", quality=90)
        url = _data_url("image/jpeg", jpeg.getvalue())
        parts.append({"type": "image_url", "image_url": {"url": url}})
    if question.video is not None:
        if question.video.stat().st_size > _MAX_VIDEO_BYTES:
            raise CallError(f"The clip is over {_MAX_VIDEO_BYTES >> 20} MiB.", transient=False)
        url = _data_url("video/mp4", question.video.read_bytes())
        parts.append({"type": "file", "file": {"file_data": url}})
    return [*parts, {"type": "text", "text": question.text}]


def _data_url(kind: str, data: bytes) -> str:
    return f"data:{kind};base64,{base64.b64encode(data).decode()}"


def _redacted(text: str) -> str:
    """Remove API keys and passwords, which providers echo in their errors."""
    for name, value in os.environ.items():
        if len(value) >= 8 and re.search("KEY|TOKEN|SECRET|PASSWORD", name):
            text = text.replace(value, f"[{name}]")
    return re.sub(r"(?<=://)[^/\s@]+@|(?<=key=)[^&\s]+", "", text)


def _import_litellm() -> Any:
    # Keep litellm from fetching its tables from GitHub, and from reading any .env file it finds.
    for table in ("MODEL_COST_MAP", "ANTHROPIC_BETA_HEADERS", "BLOG_POSTS"):
        os.environ.setdefault(f"LITELLM_LOCAL_{table}", "True")
    os.environ.setdefault("LITELLM_MODE", "PRODUCTION")
    try:
        import litellm
    except ImportError as error:
        raise SetupError(
            f"Hosted judges need litellm. Run: {sys.executable} -m pip install litellm"
        ) from error
    warnings.filterwarnings("ignore", "Items? .* on TypedDict class")  # About litellm's types.
    litellm.suppress_debug_info = True
    litellm.telemetry = False
    logging.getLogger("LiteLLM").setLevel(logging.CRITICAL)
    return litellm
