// Shows why a post is or isn't in a home feed, and its score as bars.

import { call } from "./api.js";
import { element, userText, words } from "./dom.js";

const REASONS = {
  EXPLAIN_REASON_NO_SUCH_POST: "it is deleted, or never existed",
  EXPLAIN_REASON_REMOVED: "a moderator or admin removed it",
  EXPLAIN_REASON_BLOCKED: "the viewer or its author has blocked the other",
  EXPLAIN_REASON_NOT_SUBSCRIBED: "the viewer neither follows its author nor is in its community",
  EXPLAIN_REASON_MUTED: "the viewer has muted its author",
};

export async function explanation(viewerId, postId) {
  const answer = await call("feed.ExplainPost", { viewerId, postId });
  if (!answer.inFeed) {
    const reason = REASONS[answer.reason] ?? words(answer.reason, "EXPLAIN_REASON_");
    const access = answer.maySee ? "They are allowed to see it elsewhere." : "They can't see it anywhere.";
    return element("div.why", element("p", element("b", "Not in the feed: "), `${reason}. ${access}`));
  }
  const terms = Object.entries(answer.terms ?? {}).sort(([, one], [, other]) => other - one);
  const largest = Math.max(...terms.map(([, value]) => Math.abs(value)));
  const facts = [
    answer.score === undefined ? "no score" : `score ${answer.score.toFixed(2)}`,
    words(answer.delivery, "DELIVERY_"),
    answer.placement && words(answer.placement, "PLACEMENT_"),
    answer.variant && `variant ${answer.variant}`,
  ];
  return element(
    "div.why",
    element("p.facts", element("b", "In the feed"), ...facts.map((fact) => fact && element("span.chip", fact))),
    element("div.bars", ...terms.flatMap(([name, value]) => (value ? bar(name, value, largest) : []))),
  );
}

function bar(name, value, largest) {
  const fill = element(value < 0 ? "span.bar.negative" : "span.bar");
  fill.style.width = `${(100 * Math.abs(value)) / largest}%`;
  const figure = (value > 0 ? "+" : "") + value.toFixed(2);
  return [userText("span", words(name)), element("span.track", fill), element("span.figure", figure)];
}
