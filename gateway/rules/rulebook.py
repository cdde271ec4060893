"""The running config's pins and rules: which routes have any, and what they do to a call."""

import time
from collections.abc import Sequence
from weakref import WeakKeyDictionary

from msgspec import json

from gateway import limits
from gateway.relay.call import Call
from gateway.relay.caller import Caller
from gateway.relay.redaction import redact
from gateway.relay.route import Rule
from gateway.relay.ruling import Postponed
from gateway.relay.scope import Scope
from gateway.rules import asking, refusals
from gateway.rules.approvals import Approvals
from gateway.rules.clause import Clause
from gateway.rules.lock import LockRule, require_offered
from gateway.rules.pinned_secrets import PinnedSecrets
from gateway.rules.plan import Plan, Unreadable, Verdict
from gateway.rules.rates import Rates
from gateway.servers.server import Server
from gateway.servers.servers import Servers
from registry.secrets.store import SecretStore
from registry.store.approvals import Approval
from registry.tools.offer import Offer
from registry.users import User
from transports.protocol.failure import Failure

_LOCKED = (LockRule(),)


class Rulebook:
    def __init__(self, servers: Servers, approvals: Approvals, rates: Rates) -> None:
        self.approvals = approvals
        self.rates = rates
        self._servers = servers
        self._generation = -1
        self._clauses: list[Clause] = []
        # By tool and profile, and a plan also by principal.
        self._is_ruled: WeakKeyDictionary[Server, dict[tuple[str, str | None], bool]] = WeakKeyDictionary()
        self._plans: WeakKeyDictionary[Offer, dict[tuple[str, str | None, User | str], Plan]] = WeakKeyDictionary()
        self._secrets = PinnedSecrets(SecretStore(servers.settings.secrets))

    @property
    def clauses(self) -> list[Clause]:
        self._follow_reload()
        return self._clauses

    def rules_for(self, caller: Caller, server: Server, name: str) -> Sequence[Rule]:
        """By the config alone, so that no list, however old, can leave a route without its rules."""
        if server.policy.has_overrides or self._servers.has_rules(server):
            self._follow_reload()
            known = self._is_ruled.setdefault(server, {})
            key = name, caller.profile
            if key not in known:
                policy = server.policy.for_profile(caller.profile)
                known[key] = policy.may_pin(name) or any(each.may_cover(policy, name) for each in self._clauses)
            if known[key]:
                return (self,)
        return _LOCKED if server.policy.lock else ()

    def check(self, call: Call, listed: Offer | Failure) -> None:
        assert call.route
        plan = self.plan(require_offered(call, listed, "the rules"), call.route.name, call.session.caller)
        if not plan.is_ready:
            raise Postponed(self.read_secrets(plan, call.server))
        try:
            verdict = plan.judge(call.params.get("arguments"))
        except Unreadable as error:
            raise refusals.unreadable(plan.tool.offered_ref, error) from None
        if verdict.denials:
            call.amend_ruling(rule=verdict.denials[0].clause.label, approver=None, shown=verdict.shown)
            raise refusals.denied(plan.tool.offered_ref, verdict.denials[0])
        before = call.ruling
        rates = () if before.is_counted else verdict.rates
        now = time.monotonic()
        # Before asking, so that no approval is spent on a call that cannot be sent.
        if used_up := self.rates.longest_wait(rates, plan.principal, now):
            call.amend_ruling(rule=used_up[0].label, approver=None, shown=verdict.shown)
            raise refusals.rate_limited(plan.tool.offered_ref, *used_up)
        rule = None
        if verdict.asks:
            self._require_approval(call, plan, verdict)
            rule = verdict.asks[0].clause.label
        self.rates.count(rates, plan.principal, now)
        call.set_ruling(before.passed(rule, verdict.sent, verdict.shown, plan.masks))

    def plan(self, offer: Offer, name: str, caller: Caller) -> Plan:
        self._follow_reload()
        key = name, caller.profile, caller.user or caller.principal
        try:
            return self._plans[offer][key]
        except KeyError:
            tool = offer.tools.get(name) or offer.app_only[name]
        plan = Plan(tool, [each for each in self._clauses if each.covers(offer, name)], caller)
        return self._plans.setdefault(offer, {}).setdefault(key, plan)

    async def read_secrets(self, plan: Plan, server: Server) -> None:
        """Raises Failure."""
        values = await self._secrets.read(plan.secrets)
        if isinstance(values, Failure):
            why = values.message.removesuffix(".")
            raise Failure("unavailable", f"`{plan.tool.offered_ref}` has a pin, and {why}. The call was not sent.")
        for value in values.values():
            server.hide(value)
        plan.set_secrets(values)

    def digest(self, scope: Scope, server: Server, plan: Plan, verdict: Verdict) -> str:
        """An approval holds for nothing else: in another folder or account, the same words are another call."""
        assert verdict.sent
        resolved, caller = scope.resolved[server], scope.caller
        arguments = json.encode(json.decode(verdict.sent), order="sorted")
        asker = caller.account or caller.principal
        call = (asker, caller.profile, resolved.key, resolved.folder, plan.tool.ref, arguments)
        return self._servers.definer.digest(*call, verdict.approvers)

    def _require_approval(self, call: Call, plan: Plan, verdict: Verdict) -> None:
        assert verdict.shown
        ask = verdict.asks[0]
        call.amend_ruling(rule=ask.clause.label, shown=verdict.shown)
        require_showable(verdict)
        scope = call.session.scope
        digest = self.digest(scope, call.server, plan, verdict)
        if call.ruling.approved == digest:
            return
        resolved = scope.resolved[call.server]
        shown = {"arguments": verdict.shown}
        redact(shown, resolved.mask)
        draft = Approval(
            digest=digest,
            principal=scope.caller.principal,
            client=call.client.label,
            profile=scope.caller.profile,
            folder=resolved.folder,
            ref=plan.tool.ref,
            rule=ask.clause.label,
            reason=refusals.why(ask) or None,
            arguments=bytes(shown["arguments"]).decode(),
            approvers=verdict.approvers,
        )
        raise Postponed(asking.obtain(self.approvals, call, draft, client_may_decide=not ask.clause.approvers))

    def _follow_reload(self) -> None:
        if self._generation == self._servers.generation:
            return
        self._generation = self._servers.generation
        self._clauses = [Clause(index, each) for index, each in enumerate(self._servers.config.settings.rules)]
        self.rates.keep_only(self._clauses)
        self._is_ruled.clear()
        self._plans.clear()
        self._secrets = PinnedSecrets(SecretStore(self._servers.settings.secrets))


def require_showable(verdict: Verdict) -> None:
    if verdict.shown and len(verdict.shown) > limits.APPROVAL_BYTES:
        size = f"{limits.APPROVAL_BYTES // 2**10} KiB"
        text = f"This call needs approval, and arguments of over {size} cannot be shown for that. It was not sent."
        raise Failure("too_large", text)
