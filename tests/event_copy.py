"""A consumer of the event stream, which keeps a copy of all that an export has."""

import grpc

from circulo.bulk.v1.standing_pb2 import STANDING_DELETED
from circulo.events.v1.events_pb2 import EventKind

# By resource: its list in an export, then the fields of its row and of its event that identify it.
TABLES = {
    "comment": ("comments", ["comment_id"], ["comment_id"]),
    "reaction": (
        "reactions",
        ["user_id", "post_id", "comment_id"],
        ["actor_id", "post_id", "comment_id"],
    ),
    "post": ("posts", ["post_id"], ["post_id"]),
    "report": ("reports", ["report_id"], ["report_id"]),
    "follow": ("follows", ["follower_id", "followee_id"], ["actor_id", "user_id"]),
    "block": ("blocks", ["actor_id", "user_id"], ["actor_id", "user_id"]),
    "mute": ("mutes", ["actor_id", "user_id"], ["actor_id", "user_id"]),
    "member": ("members", ["community_id", "user_id"], ["community_id", "user_id"]),
    "community": ("communities", ["community_id"], ["community_id"]),
    "user": ("users", ["user_id"], ["user_id"]),
}


def present_token(net):
    with net.WatchEvents() as stream:
        return stream.first.resume_token


def exported(net):
    """Each table's rows by key, and the keys of the rows that the export says are deleted."""
    tables, deleted = {name: {} for name in TABLES}, []
    for rpc in (net.ExportInteractions, net.ExportPosts, net.ExportGraph):
        stream = rpc()
        for part in [stream.first, *stream.call]:
            for name, (field, key_fields, _) in TABLES.items():
                for row in getattr(part, field, ()):
                    key = tuple(getattr(row, each) for each in key_fields)
                    if getattr(row, "standing", 0) == STANDING_DELETED:
                        deleted.append((name, key[0]))
                    else:
                        tables[name][key] = row
    for report in tables["report"].values():
        for only_in_exports in ("reported_post", "reported_comment", "is_current"):
            report.ClearField(only_in_exports)
    return tables, deleted


class EventCopy:
    def __init__(self, net):
        self.net = net
        self.export()

    def export(self):
        self.token, self.event_ids = present_token(self.net), set()
        self.tables, deleted = exported(self.net)
        for name, id_ in deleted:
            self.cascade(name, id_)

    def follow(self, most_messages=1_000_000):
        """Connects, and applies events until there are no more. Needs a short QUIET_SECONDS."""
        end = present_token(self.net)
        try:
            with self.net.WatchEvents(resume_token=self.token, with_resources=True) as stream:
                while self.token != end and (most_messages := most_messages - 1) >= 0:
                    message = next(stream)
                    if any(event.kind == EventKind.EVENT_KIND_IMPORTED for event in message.events):
                        return self.export()
                    for event in message.events:
                        self.apply(event)
                    self.token = message.resume_token
        except grpc.RpcError as error:
            if error.code().name != "OUT_OF_RANGE":
                raise
            self.export()

    def check(self):
        self.net.announce_erasures()
        self.follow()
        assert self.tables == exported(self.net)[0]

    def apply(self, event):
        assert event.event_id not in self.event_ids
        self.event_ids.add(event.event_id)
        name, verb = EventKind.Name(event.kind).lower().split("_")[2:]
        name = name.removesuffix("ship")
        key = tuple(getattr(event, field) for field in TABLES[name][2])
        if verb == "erased":
            return self.forget_user(event.user_id)
        if event.HasField(name):
            self.tables[name][key] = getattr(event, name)
        elif name == "reaction" and event.comment_id:
            # Under a deleted post, the event of a comment's reaction no longer names the post.
            self.drop(name, user_id=event.actor_id, comment_id=event.comment_id)
        else:
            self.tables[name].pop(key, None)
            self.cascade(name, key[0])

    def cascade(self, name, id_):
        if name == "user":
            for table in ("follow", "block", "mute"):
                for field in TABLES[table][1]:
                    self.drop(table, **{field: id_})
            for table in ("member", "reaction"):
                self.drop(table, user_id=id_)
            for table in ("post", "comment"):
                self.drop(table, author_id=id_)
        elif name == "community":
            for table in ("member", "post"):
                self.drop(table, community_id=id_)
        elif name == "post":
            for table in ("comment", "reaction"):
                self.drop(table, post_id=id_)
        elif name == "comment":
            self.drop("reaction", comment_id=id_)

    def drop(self, name, **equal):
        for key, row in list(self.tables[name].items()):
            if all(getattr(row, field) == value for field, value in equal.items()):
                del self.tables[name][key]
                self.cascade(name, key[0])

    def forget_user(self, user_id):
        for row in [*self.tables["post"].values(), *self.tables["comment"].values()]:
            row.mentioned_user_ids[:] = [id_ for id_ in row.mentioned_user_ids if id_ != user_id]
        for report in self.tables["report"].values():
            if user_id in (report.user_id, report.reporter_id):
                report.reason = ""
