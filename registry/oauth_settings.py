"""A server's `oauth` table."""

from pydantic import BaseModel, ConfigDict


class OAuthSettings(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, frozen=True)

    client_id: str | None = None
    client_secret: str | None = None
