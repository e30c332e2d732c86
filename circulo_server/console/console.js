// The console's page: who is looking, their token, and what each control does.

import { showReports, showStatus } from "./admin.js";
import { call, stream, token } from "./api.js";
import { asksForToken, attempt, byId, onSubmit } from "./dom.js";
import { explanation } from "./explain.js";
import { Feed } from "./feed.js";

const REFRESH_MILLIS = 5_000;
const MOST_SUGGESTED = 50;

let feed;
const reloadReports = () => showReports(() => feed?.refresh());

// The person is in the address, so that a link or a reload shows the same feed.
async function showPerson() {
  const viewerId = decodeURIComponent(location.hash.slice(1));
  if (!viewerId) return;
  feed?.close();
  const opened = (feed = new Feed(viewerId, byId("order").value, reloadReports));
  byId("person").value = viewerId;
  byId("compose").hidden = true;
  byId("answer").replaceChildren();
  await opened.showMore();
  opened.watch();
  const request = { viewerId, userId: viewerId, pageSize: 100 };
  const { communities = [] } = await call("graph.ListUserCommunities", request);
  if (feed !== opened) return;
  byId("community").replaceChildren(
    new Option("On their profile", ""),
    ...communities.map(({ displayName, communityId }) => new Option(`In ${displayName || communityId}`, communityId)),
  );
  byId("text").placeholder = `Post as ${viewerId}`;
  byId("compose").hidden = false;
}

function suggest(users) {
  const options = users.map(({ userId, displayName }) => new Option(displayName ?? "", userId));
  byId("people").replaceChildren(...options);
}

// Only an admin may list users, so for others the first person is the token's own, if any.
async function firstPeople() {
  try {
    for await (const { userIds } of stream("graphAdmin.ListUserIds", {})) return userIds.slice(0, MOST_SUGGESTED);
    return [];
  } catch (error) {
    if (error.code !== "permission_denied") throw error;
    return token.subject() && (await findUser(token.subject())) ? [token.subject()] : [];
  }
}

async function findUser(userId) {
  return (await call("graph.BatchGetUsers", { anonymous: true, userIds: [userId] })).users?.[0];
}

// What was typed is an id, or else a name that only one person has.
async function idFor(typed) {
  if (await findUser(typed)) return typed;
  const { users = [] } = await call("search.SearchUsers", { anonymous: true, query: typed }).catch(() => ({}));
  if (users.length > 1) throw new Error("Several people have that name. Pick one from the list.");
  return users[0]?.userId ?? typed;
}

async function start() {
  byId("change-token").hidden = !token.get();
  const userIds = await firstPeople();
  suggest(userIds.map((userId) => ({ userId })));
  if (!location.hash && userIds.length) history.replaceState(null, "", `#${encodeURIComponent(userIds[0])}`);
  await Promise.all([showPerson(), reloadReports(), showStatus()]);
}

onSubmit(byId("pick"), async () => {
  history.pushState(null, "", `#${encodeURIComponent(await idFor(byId("person").value.trim()))}`);
  await showPerson();
});
onSubmit(byId("compose"), async () => {
  const post = { text: byId("text").value, communityId: byId("community").value };
  await call("post.CreatePost", { actorId: feed.viewerId, post });
  byId("text").value = "";
});
onSubmit(byId("ask"), async () => {
  if (!feed) throw new Error("Pick a person first.");
  byId("answer").replaceChildren(await explanation(feed.viewerId, byId("asked").value.trim()));
});
onSubmit(byId("token-form"), () => {
  token.set(byId("token").value.trim().replace(/^Bearer +/i, ""));
  byId("token").value = "";
  byId("sign-in").close();
  return start();
});
byId("person").addEventListener("input", async ({ target }) => {
  const query = target.value;
  const { users } = await call("search.SearchUsers", { anonymous: true, query }).catch(() => ({}));
  if (users && target.value === query) suggest(users);
});
byId("order").addEventListener("change", () => attempt(showPerson));
byId("more").addEventListener("click", ({ target }) => attempt(() => feed.showMore(), target));
byId("reload-reports").addEventListener("click", ({ target }) => attempt(reloadReports, target));
byId("change-token").addEventListener("click", () => byId("sign-in").showModal());
addEventListener("hashchange", () => attempt(showPerson));
// A browser opens only six connections to a server, so a tab in the background gives its stream up.
document.addEventListener("visibilitychange", () => (document.hidden ? feed?.pause() : feed?.watch()));
setInterval(() => {
  if (document.hidden || byId("sign-in").open) return;
  feed?.refresh().catch(asksForToken);
  showStatus();
}, REFRESH_MILLIS);

attempt(start);
