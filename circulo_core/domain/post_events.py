"""Rules that all consumers of the post log must apply alike."""

from circulo.internal.post.v1 import post_pb2
from circulo.internal.post.v1.post_pb2 import PostEvent


def adds_post(event: PostEvent) -> bool:
    return event.kind in (post_pb2.POST_EVENT_KIND_CREATED, post_pb2.POST_EVENT_KIND_BACKDATED)
