"""What a client says of itself: once in `initialize`, or in each modern request. A server is told the same."""

from dataclasses import dataclass, field, replace
from functools import cached_property

from msgspec import Raw, json

from mcpgw.version import VERSION
from transports.protocol import revisions
from transports.protocol.messages import Fields, Json

GATEWAY = {"name": "mcpgw", "version": VERSION}
# What a server may ask of its client. Servers list other tools to clients with other features.
FEATURES = ("elicitation.form", "elicitation.url", "roots", "sampling", "sampling.tools")
# The feature of a host that shows the pages of MCP Apps.
APPS = "apps"
_APPS_EXTENSION = "io.modelcontextprotocol/ui"
_PAGE_TYPE = "text/html;profile=mcp-app"


@dataclass(frozen=True)
class ClientInfo:
    """Two are equal if a server would treat them alike, whatever their names."""

    revision: str
    capabilities: Json
    implementation: Json = field(default_factory=lambda: GATEWAY, compare=False)
    # The gateway follows tasks for its clients, so they are not among the capabilities that a server is told.
    has_tasks: bool = field(default=False, compare=False)
    modern: bool = field(init=False, compare=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "modern", self.revision in revisions.MODERN)

    @classmethod
    def with_features(cls, features: str) -> "ClientInfo":
        """The gateway itself, as a client that has just these features."""
        capabilities: Json = {}
        for feature in filter(None, features.split(",")):
            if feature == APPS:
                capabilities["extensions"] = {_APPS_EXTENSION: {"mimeTypes": [_PAGE_TYPE]}}
                continue
            name, _, part = feature.partition(".")
            capability = capabilities.setdefault(name, {})
            if part:
                capability[part] = {}
        if capabilities.get("elicitation") == {"form": {}}:
            # The same, in words that older servers accept.
            capabilities["elicitation"] = {}
        return cls(revisions.LATEST_MODERN, capabilities)

    @cached_property
    def meta(self) -> Fields:
        """The `_meta` of a modern request."""
        values = {
            revisions.META_REVISION: revisions.LATEST_MODERN,
            revisions.META_CAPABILITIES: self.capabilities,
            revisions.META_CLIENT: self.implementation,
        }
        return {key: Raw(json.encode(value)) for key, value in values.items()}

    @cached_property
    def features(self) -> str:
        """In a fixed order and joined by commas, so that it can be a key."""
        declared = set()
        for name, capability in self.capabilities.items():
            if isinstance(capability, dict):
                declared.add(name)
                declared.update(f"{name}.{part}" for part in capability)
        if "elicitation" in declared and "elicitation.url" not in declared:
            # An empty table means forms, as it did before there were modes.
            declared.add("elicitation.form")
        features = [feature for feature in FEATURES if feature in declared]
        if f"extensions.{_APPS_EXTENSION}" in declared:
            features.append(APPS)
        return ",".join(features)

    @cached_property
    def without_roots(self) -> "ClientInfo":
        capabilities = {name: value for name, value in self.capabilities.items() if name != "roots"}
        return replace(self, capabilities=capabilities)

    def supports(self, feature: str) -> bool:
        return feature in self.features.split(",")


FULL_CLIENT = ClientInfo.with_features(",".join(FEATURES))
FULL_HOST = ClientInfo.with_features(",".join((*FEATURES, APPS)))
