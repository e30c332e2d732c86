// One person's home feed, kept current. Looking marks nothing as seen.

import { call, stream } from "./api.js";
import { asksForToken, byId, words } from "./dom.js";
import { PostCard } from "./posts.js";

// The limit of BatchGetFeedItems. A refresh reaches the posts that were added last.
const MOST_REFRESHED = 200;
const LASTING_ERRORS = ["not_found", "permission_denied", "unauthenticated"];

export class Feed {
  #cards = new Map();
  #onReport;
  #order;
  #pageToken = "";
  #sinceToken = "";
  #watching;
  #isClosed = false;

  constructor(viewerId, order, onReport) {
    this.viewerId = viewerId;
    this.#order = order;
    this.#onReport = onReport;
    byId("feed").replaceChildren();
    byId("more").hidden = byId("live").hidden = byId("feed-note").hidden = true;
  }

  close() {
    this.#isClosed = true;
    this.pause();
  }

  async showMore() {
    const request = { viewerId: this.viewerId, order: this.#order, pageToken: this.#pageToken };
    const page = await call("feed.GetHomeFeed", request);
    if (this.#isClosed) return;
    this.#pageToken = page.nextPageToken;
    this.#sinceToken ||= page.sinceToken;
    byId("feed").append(...this.#newCards(page.items));
    byId("more").hidden = !page.nextPageToken;
    const failed = (page.degradations ?? []).map((name) => words(name, "DEGRADATION_")).join(", ");
    const note = failed ? `Served without: ${failed}.` : this.#cards.size ? "" : "The feed is empty.";
    Object.assign(byId("feed-note"), { textContent: note, hidden: !note });
  }

  // Brings in edits and counts, and takes out what the viewer may no longer see.
  async refresh() {
    const postIds = [...this.#cards.keys()].slice(-MOST_REFRESHED);
    const answer = await call("feed.BatchGetFeedItems", { viewerId: this.viewerId, postIds });
    for (const item of answer.items ?? []) this.#cards.get(item.post.postId)?.update(item);
    for (const postId of answer.missingPostIds ?? []) {
      this.#cards.get(postId)?.element.remove();
      this.#cards.delete(postId);
    }
  }

  pause() {
    this.#watching?.abort();
  }

  async watch() {
    this.pause();
    const { signal } = (this.#watching = new AbortController());
    while (this.#sinceToken && !signal.aborted && !this.#isClosed) {
      try {
        const request = { viewerId: this.viewerId, sinceToken: this.#sinceToken };
        for await (const { items, sinceToken } of stream("feed.WatchHomeFeed", request, signal)) {
          if (signal.aborted) return;
          this.#sinceToken = sinceToken;
          byId("feed").prepend(...this.#newCards(items));
          if (items) byId("feed-note").hidden = true;
          if (byId("live").textContent === "reconnecting") byId("problem").hidden = true;
          showConnection("live");
        }
      } catch (error) {
        if (signal.aborted) return;
        asksForToken(error);
        if (LASTING_ERRORS.includes(error.code)) return showConnection("stopped");
        showConnection("reconnecting");
      }
      await new Promise((resolve) => setTimeout(resolve, 1_000));
    }
  }

  #newCards(items = []) {
    const onChange = (isReport) => (isReport ? this.#onReport() : this.refresh());
    return items
      .filter((item) => !this.#cards.has(item.post.postId))
      .map((item) => {
        const card = new PostCard(this.viewerId, item, onChange);
        this.#cards.set(item.post.postId, card);
        return card.element;
      });
  }
}

function showConnection(state) {
  Object.assign(byId("live"), { textContent: state, className: `chip ${state}`, hidden: false });
}
