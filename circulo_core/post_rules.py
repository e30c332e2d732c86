"""What makes a post well-formed, whoever writes it."""

from circulo.post.v1.post_pb2 import VISIBILITY_COMMUNITY, VISIBILITY_FOLLOWERS, Post
from circulo_core.errors import InvalidField
from circulo_core.validation import require


def check_post(post: Post, prefix: str = "post.") -> None:
    if not (post.text or post.media or post.custom.fields):
        raise InvalidField(prefix + "text", "is required in a post without media or custom")
    for index, media in enumerate(post.media):
        require(media, "url", "kind", prefix=f"{prefix}media[{index}].")
    if post.community_id and post.visibility == VISIBILITY_FOLLOWERS:
        raise InvalidField(prefix + "visibility", "can't be FOLLOWERS in a community")
    if not post.community_id and post.visibility == VISIBILITY_COMMUNITY:
        raise InvalidField(prefix + "visibility", "can't be COMMUNITY outside a community")
