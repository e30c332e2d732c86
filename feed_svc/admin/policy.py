"""Who is served from stored feeds, and who is in which variant. Polled, so no page waits for it."""

import re
from collections.abc import Sequence
from hashlib import blake2b

from google.protobuf.field_mask_pb2 import FieldMask
from sqlalchemy import Connection

from circulo.feed.v1.admin_pb2 import FeedPolicy, Variant
from circulo.internal.feed.v1.feed_pb2 import StoredPolicy
from circulo.ranking.v1.ranking_pb2 import Model
from circulo.targets import BadTarget, grpc_target
from circulo_core.domain.ranking_models import FORMULA, check_model
from circulo_core.errors import InvalidField
from circulo_core.storage.database import Database
from feed_svc import store

MUTABLE = ("materialized_percent", "shadow_percent", "variants", "model")
_SLOTS = 1_000
_AT_FIRST = StoredPolicy(
    policy=FeedPolicy(materialized_percent=100, shadow_percent=1), slots=[""] * _SLOTS
)


class Policies:
    def __init__(self, database: Database) -> None:
        self._database = database
        # Until the policy is read, everyone pulls: that is exact, and a rollback may be in force.
        self._adopt(StoredPolicy())

    def is_materialized(self, user_id: str) -> bool:
        """Raising the percentage only adds users; nobody who was included drops out."""
        percent = self.current.materialized_percent
        return percent == 100 or _fraction(user_id, b"rollout") * 100 < percent

    def variant_of(self, user_id: str) -> Variant:
        if not self._variants:
            return self._no_variant
        return self._variants.get(
            self._slots[int(_fraction(user_id, b"variant") * _SLOTS)], self._no_variant
        )

    async def poll(self) -> bool:
        self._adopt(await self._database.read(_read))
        return False

    async def update(self, values: FeedPolicy, paths: Sequence[str]) -> None:
        _check(values)
        self._adopt(await self._database.write(_update, values, paths))

    def _adopt(self, stored: StoredPolicy) -> None:
        self.current, self._slots = stored.policy, stored.slots
        model = stored.policy.model
        self._no_variant = _with_model(Variant(), model)
        self._variants = {each.name: _with_model(each, model) for each in stored.policy.variants}


def _with_model(variant: Variant, model: Model) -> Variant:
    """A variant that chooses nothing about its ranking gets the model that everyone else has."""
    if _chooses_ranking(variant) or not model.ListFields():
        return variant
    merged = Variant(model=model)
    merged.MergeFrom(variant)
    return merged


def _chooses_ranking(variant: Variant) -> bool:
    return bool(variant.ranker_target or variant.weights.ListFields() or variant.model.ListFields())


def _fraction(user_id: str, purpose: bytes) -> float:
    return int.from_bytes(blake2b(user_id.encode(), digest_size=6, person=purpose).digest()) / 2**48


def _read(connection: Connection) -> StoredPolicy:
    return StoredPolicy.FromString(store.read_policy(connection) or _AT_FIRST.SerializeToString())


def _update(connection: Connection, values: FeedPolicy, paths: Sequence[str]) -> StoredPolicy:
    stored = _read(connection)
    FieldMask(paths=paths).MergeMessage(
        values, stored.policy, replace_message_field=True, replace_repeated_field=True
    )
    stored.slots[:] = _assigned(stored.slots, stored.policy.variants)
    store.write_policy(connection, stored.SerializeToString())
    return stored


def _assigned(before: Sequence[str], variants: Sequence[Variant]) -> list[str]:
    """A variant keeps as many of its user slots as it still needs, and then takes free slots."""
    needed = {variant.name: _slots_for(variant) for variant in variants}
    slots = []
    for name in before:
        slots.append(name if needed.get(name, 0) > 0 else "")
        needed[name] = needed.get(name, 0) - 1
    wanting = (name for name, count in needed.items() for _ in range(count))
    return [name or next(wanting, "") for name in slots]


def _slots_for(variant: Variant) -> int:
    return round(variant.percent * _SLOTS / 100)


def _check(policy: FeedPolicy) -> None:
    for name in MUTABLE[:2]:
        if getattr(policy, name) > 100:
            raise InvalidField(f"policy.{name}", "must be from 0 to 100")
    check_model(policy.model, "policy.model")
    names = [variant.name for variant in policy.variants]
    for index, variant in enumerate(policy.variants):
        where = f"policy.variants[{index}]."
        if not re.fullmatch(r"[a-z0-9_-]+", variant.name) or names.count(variant.name) > 1:
            raise InvalidField(where + "name", "must be unique, and of a-z, 0-9, - and _")
        if not 0.1 <= variant.percent <= 100:
            raise InvalidField(where + "percent", "must be from 0.1 to 100")
        if variant.chronological and _chooses_ranking(variant):
            raise InvalidField(where + "chronological", "goes with no weights, model or ranker")
        check_model(variant.model, where + "model")
        if variant.weights.ListFields() and variant.model not in (Model(), Model(name=FORMULA)):
            raise InvalidField(
                where + "weights", "are the formula's, so they go with no other model"
            )
        try:
            if variant.ranker_target:
                grpc_target(variant.ranker_target)
        except BadTarget:
            raise InvalidField(where + "ranker_target", "must be HOST:PORT") from None
    if sum(map(_slots_for, policy.variants)) > _SLOTS:
        raise InvalidField("policy.variants", "add up to over 100 percent")
