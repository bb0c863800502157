"""What an operator decides: who may ask, and for how much."""

import re

from pydantic import Field

from ...errors import InvalidRequest
from ...utils.fields import Fields
from ...utils.settings import Settings


class Policy(Fields):
    allow_no_key: bool = False
    allow_host: list[str] = Field(default_factory=list)
    allow_origin: list[str] = Field(default_factory=list)
    max_requests: int = Field(128, ge=1)  # running or waiting
    max_body_bytes: int = Field(2 << 20, ge=1)
    timeout: float = Field(300.0, gt=0, le=86_400)  # seconds from a request's arrival to its last byte
    no_training: bool = False
    max_upload_bytes: int = Field(64 << 20, ge=1)
    queue: str | None = None

    def key(self, loopback: bool) -> str | None:
        """The key that clients must send. It is no flag, since other users of a machine can read those."""
        key = (Settings().api_key or "").strip()
        if key and not re.fullmatch(r"[!-~]+", key):
            raise InvalidRequest("must be printable ASCII without spaces", "FOREWORD_API_KEY")
        if not (key or loopback or self.allow_no_key):
            raise InvalidRequest(
                "other machines could reach this server: set FOREWORD_API_KEY, or opt out with --allow-no-key"
            )
        return key or None

    def hosts(self) -> set[str]:
        for host in self.allow_host:
            if not re.fullmatch(r"\*|[\w.-]+|[0-9a-fA-F]*:[0-9a-fA-F]*:[0-9a-fA-F:]*", host):
                raise InvalidRequest(f"{host!r} is no host name; leave out the scheme and port", "allow_host")
        return {host.lower() for host in self.allow_host}

    def origins(self) -> list[str]:
        for origin in self.allow_origin:
            if not re.fullmatch(r"[a-zA-Z][\w+.-]*://[^/\s*]+/?", origin):
                raise InvalidRequest(f"{origin!r} is no origin, such as https://example.com", "allow_origin")
        return [origin.lower().removesuffix("/") for origin in self.allow_origin]
