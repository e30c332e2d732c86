"""A made-up network: a few people and communities that most follow, and a long tail."""

import random
import time
from dataclasses import dataclass
from itertools import product

from circulo.graph.v1.community_pb2 import Community
from circulo.graph.v1.imports_pb2 import CommunityRow, FollowRow, MemberRow
from circulo.graph.v1.user_pb2 import User
from circulo.interaction.v1.comment_pb2 import Comment
from circulo.interaction.v1.imports_pb2 import ReactionRow
from circulo.post.v1.post_pb2 import MEDIA_KIND_IMAGE, Media, Post
from circulo_core.runtime.clock import MINUTE

VIEWER = "ada"
# Far below the default, so that a network this small has pulled sources.
PUSH_THRESHOLD = 100

_GIVEN = "Arun Bruno Chen Dalia Emeka Freya Goran Hana Imani Jonas Keiko Luis Mira Noor Oskar"
_FAMILY = (
    "Okafor Lindqvist Tanaka Moreau Haddad Novak Reyes Mehta Byrne Costa "
    "Weber Kim Petrov Diallo Rossi Nguyen Silva Cohen Aydin Larsen"
)
_TOPICS = {
    "baking": ("Home Baking", "a rye sourdough", "cardamom buns", "a lemon tart", "focaccia"),
    "cycling": (
        "City Cycling",
        "the river loop",
        "a wheel rebuild",
        "the hill climb",
        "a night ride",
    ),
    "gardening": ("Small Gardens", "the tomato bed", "a compost bin", "the herb wall", "a pond"),
    "woodwork": ("Woodwork", "a walnut stool", "the dovetail box", "a workbench", "a bookshelf"),
    "astronomy": (
        "Night Sky",
        "a shot of Saturn",
        "the mirror grind",
        "a star trail",
        "a moon map",
    ),
    "choir": ("Tuesday Choir", "the alto line", "the spring programme", "the descant", "a canon"),
}
_CLOSED = "choir"
_SENTENCES = (
    "Finished {} at last. It only took three weekends.",
    "Second attempt at {}, and far better than the first.",
    "Has anyone tried {}? I'd like some advice before I start.",
    "Spent the morning on {}. No regrets.",
    "Notes on {}: go slowly, and measure twice.",
    "My neighbour talked me into {}, and now I can't stop.",
    "Today's small victory: {}.",
    "I gave up on {} last year. Trying again tomorrow.",
)
_REPLIES = ("Lovely.", "How long did that take?", "I must try this.", "Show us when it's done!")


@dataclass(frozen=True)
class Network:
    users: list[User]
    follows: list[FollowRow]
    communities: list[CommunityRow]
    members: list[MemberRow]
    # Oldest first.
    posts: list[Post]
    comments: list[Comment]
    reactions: list[ReactionRow]


def generate(post_count: int = 1_500) -> Network:
    chance = random.Random(7)
    names = list(product(_GIVEN.split(), _FAMILY.split()))
    chance.shuffle(names)
    users = [User(user_id=VIEWER, display_name="Ada")] + [
        User(
            user_id=f"{given}.{family}".lower(),
            display_name=f"{given} {family}",
            is_private=index % 25 == 24,
        )
        for index, (given, family) in enumerate(names[1:])
    ]
    ids = [user.user_id for user in users]
    # Zipf's law, with the viewer at the quiet end.
    by_fame = [*ids[1:], VIEWER]
    fame = [1 / rank for rank in range(1, len(ids) + 1)]
    follows = [
        FollowRow(follower_id=follower, followee_id=followee)
        for follower in ids
        for followee in sorted(set(chance.choices(by_fame, fame, k=25)) - {follower})
    ]
    communities = [
        CommunityRow(
            community=Community(community_id=topic, display_name=name, is_closed=topic == _CLOSED),
            owner_id=owner,
        )
        for owner, (topic, (name, *_)) in zip(by_fame, _TOPICS.items(), strict=False)
    ]
    members = [
        MemberRow(community_id=topic, user_id=user_id)
        for rank, topic in enumerate(_TOPICS, 1)
        for user_id in ids
        if chance.random() < 0.8 / rank**1.5 or (user_id == VIEWER and rank in (1, 3, 6))
    ]
    posts = []
    for number in range(post_count):
        membership = chance.choice(members) if chance.random() < 0.15 else None
        topic = membership.community_id if membership else chance.choice(list(_TOPICS))
        post = Post(
            post_id=f"p{number + 1}",
            author_id=membership.user_id if membership else chance.choice(ids),
            community_id=membership.community_id if membership else "",
            text=chance.choice(_SENTENCES).format(chance.choice(_TOPICS[topic][1:])),
            tags=[topic],
        )
        post.create_time.FromSeconds(int(time.time()) - 3 * MINUTE * (post_count - number))
        if chance.random() < 0.2:
            post.media.append(
                Media(kind=MEDIA_KIND_IMAGE, url=f"https://media.example/{number}.jpg")
            )
        posts.append(post)
    comments, reactions = [], []
    # Only on older posts, and not by the viewer, so that a new post leads the viewer's ranked page.
    for post in chance.sample(posts[:-300], 300):
        fans = chance.sample(ids[1:], min(int(chance.paretovariate(1)), 7))
        reactions += [
            ReactionRow(user_id=fan, post_id=post.post_id, create_time=post.create_time)
            for fan in fans
        ]
        comments += [
            Comment(
                comment_id=f"{post.post_id}-{fan}",
                post_id=post.post_id,
                author_id=fan,
                text=chance.choice(_REPLIES),
                create_time=post.create_time,
            )
            for fan in fans[1::3]
        ]
    return Network(users, follows, communities, members, posts, comments, reactions)
