"""A change calls only the service that owns the changed settings, so the other may be down."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from google.protobuf.field_mask_pb2 import FieldMask

from circulo.client import Client
from circulo.fanout.v1.fanout_pb2 import Policy
from circulo.feed.v1.admin_pb2 import (
    FeedPolicy,
    Variant,
)
from circulo.ranking.v1.ranking_pb2 import Model
from circulo_cli.client import connect
from circulo_cli.output import plain
from circulo_cli.terminal import one_line, warn
from circulo_core.domain.ranking_models import BUILT_IN, parse_model
from circulo_core.errors import InvalidField, UsageError
from circulo_core.runtime.settings import ClientSettings

_MODEL_BYTES = 2**20


def show_policy(settings: ClientSettings, changes: dict[str, Any], as_json: bool) -> None:
    policies: list[Policy | FeedPolicy] = []
    failures = []
    for fetch, kind in ((_feed_policy, FeedPolicy), (_fanout_policy, Policy)):
        own = {
            name: value for name, value in changes.items() if name in kind.DESCRIPTOR.fields_by_name
        }
        try:
            if own or not changes:
                with connect(settings) as client:
                    policies.append(fetch(client, own))
        except UsageError as error:
            # Feed is updated first, because only its values can be refused as invalid.
            if changes:
                done = "feed's settings were changed, but not fan-out's: " if policies else ""
                raise UsageError(f"{done}{error}") from None
            failures.append(error)
    if failures and not policies:
        raise failures[-1]
    if as_json:
        print(
            json.dumps(
                {name: value for each in policies for name, value in values_of(each).items()}
            )
        )
    else:
        print(*(line for each in policies for line in describe(each)), sep="\n")
    for failure in failures:
        warn(f"circulo: {failure}")


def _fanout_policy(client: Client, changes: dict[str, Any]) -> Policy:
    if not changes:
        return client.get_policy().policy
    return client.update_policy(
        policy=Policy(**changes), update_mask=FieldMask(paths=changes)
    ).policy


def _feed_policy(client: Client, changes: dict[str, Any]) -> FeedPolicy:
    if not changes:
        return client.get_feed_policy().policy
    mask = FieldMask(paths=changes)
    return client.update_feed_policy(policy=FeedPolicy(**changes), update_mask=mask).policy


def values_of(policy: Policy | FeedPolicy) -> dict[str, Any]:
    # Protobuf's JSON would make a string of the threshold.
    return plain(policy) | (
        {"push_threshold": policy.push_threshold} if isinstance(policy, Policy) else {}
    )


def describe(policy: Policy | FeedPolicy) -> list[str]:
    if isinstance(policy, Policy):
        rule = (
            "adaptive: sources with fewer readers are pushed, unless they are very busy"
            if policy.adaptive
            else "smaller audiences are pushed, others pulled"
        )
        return [
            f"Push threshold: {policy.push_threshold:,} ({rule})",
            f"Fan-out: {'paused' if policy.paused else 'running'}",
        ]
    return [
        f"Served from stored feeds: {policy.materialized_percent:g}% of users",
        f"Shadow reads: {policy.shadow_percent:g}% of their pages",
        f"Model: {one_line(policy.model.name) or _unnamed(policy.model)}",
        *(f"Variant: {one_line(_spelled(variant))}" for variant in policy.variants),
    ]


def read_model(given: str) -> Model:
    """Takes a built-in model's name, or the path of a file that `circulo ranking train` wrote."""
    if given in BUILT_IN:
        return Model(name=given)
    try:
        with Path(given).expanduser().open("rb") as file:
            # A file named like a built-in model must not be taken for it.
            name = Path(given).name
            return parse_model(f"./{name}" if name in BUILT_IN else name, file.read(_MODEL_BYTES))
    except OSError as error:
        cause = f"{error.strerror}; give a file, `default` or `formula`"
        raise UsageError(f"can't read the model {given}: {cause}") from None
    except InvalidField as error:
        raise UsageError(f"the model {given} {error.problem}") from None


def parse_variants(specs: Sequence[str]) -> list[Variant]:
    variants = []
    for spec in specs:
        (name, _, percent), *options = (part.strip().partition("=") for part in spec.split(","))
        try:
            variant = Variant(name=name, percent=float(percent.removesuffix("%")))
            for option, _, value in options:
                if option == "ranker" and value:
                    variant.ranker_target = value
                elif option == "model" and value:
                    variant.model.CopyFrom(read_model(value))
                elif option == "chronological" and not value:
                    variant.chronological = True
                else:
                    setattr(variant.weights, option, float(value))
        except (ValueError, AttributeError):
            raise UsageError(
                f"--variant {spec!r} isn't NAME=PERCENT, followed by `,chronological`, "
                "`,model=FILE`, `,ranker=HOST:PORT` or weights such as `,recency=0.8`"
            ) from None
        variants.append(variant)
    return variants


def _spelled(variant: Variant) -> str:
    parts = [f"{variant.name}={variant.percent:g}"]
    parts += (f"{field.name}={value:g}" for field, value in variant.weights.ListFields())
    if variant.model.ListFields():
        parts.append(f"model={variant.model.name or _unnamed(variant.model)}")
    parts += [f"ranker={variant.ranker_target}"] * bool(variant.ranker_target)
    return ",".join(parts + ["chronological"] * variant.chronological)


def _unnamed(model: Model) -> str:
    return "unnamed" if model.weights else "the default, unless the ranking service sets weights"
