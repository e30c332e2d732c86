"""`circulo policy`."""

import json
from typing import Any

from google.protobuf.field_mask_pb2 import FieldMask

from circulo.fanout.v1.fanout_pb2 import GetPolicyRequest, Policy, UpdatePolicyRequest
from circulo.fanout.v1.fanout_pb2_grpc import FanoutServiceStub
from circulo_cli.client import TIMEOUT, connect
from circulo_core.settings import ClientSettings


def show_policy(settings: ClientSettings, changes: dict[str, Any], as_json: bool) -> None:
    with connect(settings, "fanout") as channel:
        fanout = FanoutServiceStub(channel)
        if changes:
            mask = FieldMask(paths=changes)
            request = UpdatePolicyRequest(policy=Policy(**changes), update_mask=mask)
            policy = fanout.UpdatePolicy(request, timeout=TIMEOUT).policy
        else:
            policy = fanout.GetPolicy(GetPolicyRequest(), timeout=TIMEOUT).policy
    if as_json:
        print(json.dumps({f.name: getattr(policy, f.name) for f in Policy.DESCRIPTOR.fields}))
        return
    print(
        f"Push threshold: {policy.push_threshold:,} (smaller audiences are pushed, others pulled)"
    )
    print(f"Fan-out: {'paused' if policy.paused else 'running'}")
