"""Machines that often take steps which chance seldom arranges."""

from hypothesis.stateful import rule

from feed_svc.caches import log_window
from tests.model.machine import FeedMachine, orders
from tests.model.social_machine import SocialMachine
from tests.model.writing_machine import picks, tags


class LateFollowMachine(FeedMachine):
    """Often follows someone just after their post was delivered, which chance seldom arranges."""

    @rule(actor=picks, user=picks)
    def follow_after_a_post(self, actor, user):
        self.follow("Unfollow", actor, user)
        self.deliver_and_read(user)
        self.deliver_and_read(user)
        self.follow("Follow", actor, user)
        self.check_everyone()


class BurstMachine(FeedMachine):
    """Often makes more posts between two reads than the feed service's window on the log holds."""

    @rule(author=picks)
    def post_between_reads(self, author):
        if len(self.post_ids) < log_window.WINDOW_EVENTS:
            self.check_everyone()
            self.publish([author] * (2 * log_window.WINDOW_EVENTS + 2), None, False, (), None, True)
            self.check_everyone()


class AdaptiveMachine(FeedMachine):
    """The threshold counts readers, whose leases come and go."""

    is_adaptive = True


class RetaggingMachine(FeedMachine):
    """Often edits the tags of a post that a filtered page has just passed over."""

    @rule(author=picks, order=orders, tags=tags)
    def retag_between_filtered_pages(self, author, order, tags):
        self.publish([author], None, False, (), None, settle=False)
        self.check_home(author, order, 20, ("RED",))
        self.edit_or_delete(0, None, False, tags, delete=False)
        self.check_home(author, order, 20, ("RED",))


class ImportingMachine(FeedMachine):
    """Often imports posts in bulk between two reads of the same feeds."""

    @rule(author=picks, second=picks)
    def import_between_reads(self, author, second):
        for is_before in (True, False):
            self.check_everyone()
            self.check_other_surfaces(author, author, 20, ())
            if is_before:
                self.import_posts([(author, None, 1 + second % 3)] * 3)


class TakingBackMachine(SocialMachine):
    """Often takes a reaction back just after its owner's page has shown it."""

    @rule(actor=picks, post=picks)
    def take_a_reaction_back(self, actor, post):
        for kind in ("like", None):
            self.react([actor], post, False, kind)
            self.check_numbers()
