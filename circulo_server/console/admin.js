// The report queue and the server's status. Both need an admin's token, or a server without a key.

import { call, token } from "./api.js";
import { ago, button, byId, element, number, userText } from "./dom.js";

const adminId = () => token.subject() || "console";

// The audit trail records each look at the queue, so it is loaded only on request.
export async function showReports(onDecision) {
  const request = { viewerId: adminId(), asAdmin: true };
  try {
    const { reports = [], nextPageToken } = await call("moderation.ListReports", request);
    const note = nextPageToken ? "More are waiting." : reports.length ? "" : "The queue is empty.";
    const rows = reports.map((report) => reportRow(report, onDecision));
    byId("reports").replaceChildren(...rows, element("p.muted", note));
  } catch (error) {
    byId("reports").replaceChildren(element("p.muted", error.message));
  }
}

function reportRow(report, onDecision) {
  const { reportId, postId, commentId, userId, isAppeal } = report;
  const decide = (label, rpc, fields) =>
    button(label, async () => {
      await call(rpc, { actorId: adminId(), asAdmin: true, ...fields });
      await Promise.all([showReports(onDecision), onDecision()]);
    }, "button");
  const verb = isAppeal ? "Restore" : "Remove";
  const what = postId ? "post" : commentId ? "comment" : "user";
  const content = report.reportedPost ?? report.reportedComment ?? report.post ?? report.comment;
  return element(
    "div.report",
    element(
      "div.byline",
      element("span.chip", isAppeal ? `appeal of a ${what}` : what),
      userText("b", userId),
      ago(report.createTime),
    ),
    userText("blockquote", content?.text),
    element("p.muted", userText("span", report.reporterId), ": ", userText("span", report.reason) ?? "no reason"),
    element(
      "div.actions",
      report.post && decide(verb, `moderation.${verb}Post`, { postId }),
      report.comment && decide(verb, `interaction.${verb}Comment`, { commentId }),
      decide("Dismiss", "moderation.ResolveReport", { reportId }),
    ),
  );
}

const STATUS = {
  async Delivery() {
    const { pendingPosts, lag } = await call("fanout.GetStatus");
    return pendingPosts ? `${number(pendingPosts)} waiting, for ${parseFloat(lag ?? 0).toFixed(1)} s` : "up to date";
  },
  async "Fan-out"() {
    const { policy } = await call("fanout.GetPolicy");
    if (policy.paused) return "paused";
    return `pushes below ${number(policy.pushThreshold)} ${policy.adaptive ? "readers" : "followers"}`;
  },
  async Pages() {
    const { pages, degraded = {} } = await call("feedAdmin.GetFeedStatus");
    const worst = Math.max(0, ...Object.values(degraded));
    return `${number(pages)} in the last minute, ${worst ? number(worst) : "none"} degraded`;
  },
  async Search() {
    return (await call("search.GetIndexStatus")).isRebuilding ? "rebuilding its index" : "indexed";
  },
};

export async function showStatus() {
  const answers = await Promise.allSettled(Object.values(STATUS).map((describe) => describe()));
  const failure = answers.find((answer) => answer.reason)?.reason.message;
  const rows = Object.keys(STATUS).flatMap((name, index) =>
    answers[index].reason ? [] : [element("dt", name), element("dd", answers[index].value)],
  );
  byId("status").replaceChildren(element("dl", ...rows), element("p.muted", failure));
}
