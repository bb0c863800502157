"""The exceptions that users may catch. Each carries its HTTP status and its `code`."""

__all__ = [
    "Conflict",
    "ContextOverflow",
    "Forbidden",
    "ForewordError",
    "InternalError",
    "InvalidFile",
    "InvalidRequest",
    "Loading",
    "NoSpace",
    "NotFound",
    "Overloaded",
    "Timeout",
    "TooComplex",
    "TooLarge",
    "Unauthorized",
    "Unavailable",
    "Unsatisfiable",
]


class ForewordError(Exception):
    """`param` names the field at fault, such as `constraints.include[1]`."""

    code = "internal"
    status = 500

    def __init__(self, message: str, param: str | None = None) -> None:
        super().__init__(message)
        self.message = message
        self.param = param

    def __str__(self) -> str:
        return f"{self.param}: {self.message}" if self.param else self.message

    def body(self) -> dict[str, dict[str, str | None]]:
        return {"error": {"code": self.code, "message": self.message, "param": self.param}}


class InvalidRequest(ForewordError, ValueError):
    code, status = "invalid_request", 400


class InvalidFile(InvalidRequest):
    """A file is unreadable, damaged, from a newer release, or made for another tokenizer."""


class ContextOverflow(InvalidRequest):
    """The prompt and the completion do not fit in the model's context."""

    OPENAI_CODE = "context_length_exceeded"  # which it has under /v1

    @classmethod
    def of(cls, context: int, fault: str, param: str) -> "ContextOverflow":
        """LiteLLM knows it by these first words."""
        return cls(f"this model's maximum context length is {context} tokens, and {fault}", param)


class Unsatisfiable(ForewordError):
    """It is proven that no completion meets the constraint."""

    code, status = "unsatisfiable", 400


class TooComplex(ForewordError):
    """The constraint passes a documented limit."""

    code, status = "too_complex", 400


class Unauthorized(ForewordError):
    code, status = "unauthorized", 401


class Forbidden(ForewordError):
    code, status = "forbidden", 403


class NotFound(ForewordError):
    code, status = "not_found", 404


class Conflict(ForewordError):
    code, status = "conflict", 409


class TooLarge(ForewordError):
    code, status = "too_large", 413


class Overloaded(ForewordError):
    code, status = "overloaded", 429


class Timeout(ForewordError):
    code, status = "timeout", 504


class Loading(ForewordError):
    code, status = "loading", 503


class Unavailable(ForewordError):
    """The job queue cannot be reached."""

    code, status = "unavailable", 503


class NoSpace(ForewordError):
    """The disk is full. What was stored before is whole."""

    code, status = "no_space", 507


class InternalError(ForewordError):
    """A fault in Foreword itself, such as a reply that failed the last check."""


def cause_of(error: Exception) -> str:
    """Another library's error in one line, for a message of ours."""
    return next(iter(str(error).strip().splitlines()), type(error).__name__)


def forget_frames(error: BaseException) -> None:
    """A traceback keeps all that its frames held, in cycles that only a slow, full collection would free."""
    error.__traceback__ = error.__context__ = error.__cause__ = None
