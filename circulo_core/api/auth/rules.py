"""Who may call an RPC, as its options in the protos say."""

from operator import attrgetter
from typing import Any, NamedTuple, Self

from google.protobuf.descriptor import MethodDescriptor

from circulo.reasons import Reason
from circulo.rules.v1 import rules_pb2 as options
from circulo_core.api.auth.caller import ANYONE, Caller
from circulo_core.errors import ApiError

# The token scopes that satisfy each `scope` option. The error message names the first.
_SCOPES = {
    options.SCOPE_USER: ("user", "service", "admin"),
    options.SCOPE_SERVICE: ("service", "admin"),
    options.SCOPE_ADMIN: ("admin",),
    options.SCOPE_MESH: ("mesh",),
    options.SCOPE_RANKING: ("service", "admin", "mesh", "ranking"),
}


class Rule(NamedTuple):
    scopes: tuple[str, ...] = ()
    # For a `user` token: the fields that must equal its `sub`, and the RPC's rate class.
    acts_as: tuple[str, ...] = ()
    rate: str = ""

    @classmethod
    def of(cls, rpc: MethodDescriptor) -> Self:
        """An RPC whose options are missing or incomplete gets the rule that refuses everyone."""
        given: Any = rpc.GetOptions().Extensions
        if (scope := given[options.scope]) != options.SCOPE_USER:
            return cls(_SCOPES.get(scope, ()))
        usual = [
            name for name in ("viewer_id", "actor_id") if name in rpc.input_type.fields_by_name
        ]
        acts_as = tuple(filter(None, [*usual, given[options.acts_as]]))
        rate = options.RateClass.Name(given[options.rate]).removeprefix("RATE_CLASS_").lower()
        return cls(_SCOPES[scope], acts_as, rate) if acts_as and given[options.rate] else cls()

    def check_scope(self, caller: Caller) -> None:
        if not self.scopes:
            raise ApiError(Reason.SCOPE_REQUIRED, "this RPC has no rule, so nobody may call it")
        if caller.scopes.isdisjoint(self.scopes):
            raise _needs(self.scopes[0], "this RPC")

    def is_rate_limited(self, caller: Caller) -> bool:
        """A `mesh` or `ranking` token passes `is_user` too, but its RPCs have no rate class."""
        return bool(self.rate) and caller.is_user

    def apply(self, caller: Caller, request: Any) -> None:
        """Checks whom the request acts as, and sets `as_admin` for an admin's token."""
        if self.acts_as and caller.is_user:
            for field in self.acts_as:
                # An empty id means an `anonymous` request, or else fails validation later.
                if attrgetter(field)(request) not in ("", caller.subject):
                    raise ApiError(Reason.WRONG_USER, f"{field} must be the token's `sub`")
            if getattr(request, "allow_missing", False):
                raise _needs("service", "allow_missing")
            if _writes_service_custom(request):
                raise _needs("service", "service_custom")
        if getattr(request, "with_resources", False) and "admin" not in caller.scopes:
            raise _needs("admin", "with_resources")
        if caller is not ANYONE and hasattr(request, "as_admin"):
            if request.as_admin and "admin" not in caller.scopes:
                raise _needs("admin", "as_admin")
            request.as_admin = "admin" in caller.scopes


def _writes_service_custom(request: Any) -> bool:
    """An update may carry the field outside its mask, as when a profile is read and sent back."""
    if hasattr(request, "update_mask"):
        return "service_custom" in request.update_mask.paths
    return hasattr(request, "community") and bool(request.community.service_custom)


def _needs(scope: str, what: str) -> ApiError:
    return ApiError(Reason.SCOPE_REQUIRED, f"{what} needs a token with the scope `{scope}`")
