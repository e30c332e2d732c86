// Draws a post with its comments, and acts on it as the viewer.

import { call } from "./api.js";
import { ago, button, element, number, onSubmit, userText, words } from "./dom.js";
import { explanation } from "./explain.js";

export class PostCard {
  #viewerId;
  #postId;
  #onChange;
  #drawn = {};
  #body = element("div");
  #actions = element("div.actions");
  #detail = element("div");

  // `onChange(isReport)` is called after the viewer has written something.
  constructor(viewerId, item, onChange) {
    this.#viewerId = viewerId;
    this.#postId = item.post.postId;
    this.#onChange = onChange;
    this.element = element("article.card", this.#body, this.#actions, this.#detail);
    this.update(item);
  }

  // Only the parts that changed are drawn again, so that a video plays on and the focus stays.
  update({ post, author, community, reactionCount, commentCount, viewerReaction }) {
    if (this.#hasChanged("body", post, author?.displayName, community?.displayName)) {
      this.#body.replaceChildren(
        byline(author, post, community && (community.displayName || community.communityId)),
        element("div.content", userText("p.text", post.text), ...(post.media ?? []).map(media)),
        element("p.tags", ...(post.tags ?? []).map((tag) => userText("span", `#${tag}`))),
      );
    }
    if (this.#hasChanged("actions", reactionCount, commentCount, viewerReaction)) {
      const like = button(`Like · ${number(reactionCount)}`, () => this.#react(viewerReaction));
      like.setAttribute("aria-pressed", Boolean(viewerReaction));
      this.#actions.replaceChildren(
        like,
        button(`Comments · ${number(commentCount)}`, () => this.#toggle("thread", () => this.#thread())),
        button("Why?", () => this.#toggle("why", () => explanation(this.#viewerId, this.#postId))),
        button("Report", () => this.#toggle("report", () => this.#reportForm())),
        userText("code", this.#postId),
      );
    }
  }

  #hasChanged(part, ...values) {
    const before = this.#drawn[part];
    this.#drawn[part] = JSON.stringify(values);
    return before !== this.#drawn[part];
  }

  async #toggle(name, build) {
    const isOpening = this.#drawn.detail !== name;
    this.#detail.replaceChildren(isOpening ? await build() : "");
    this.#drawn.detail = isOpening && name;
  }

  async #react(isUndoing) {
    const rpc = isUndoing ? "interaction.DeleteReaction" : "interaction.SetReaction";
    await call(rpc, { actorId: this.#viewerId, postId: this.#postId });
    await this.#onChange();
  }

  #reportForm() {
    return textForm("What is wrong with it?", "Send report", async (reason) => {
      await call("moderation.CreateReport", { actorId: this.#viewerId, postId: this.#postId, reason });
      await this.#toggle("report");
      await this.#onChange(true);
    });
  }

  async #thread(parentCommentId = "") {
    const list = element("div");
    const show = async (pageToken = "") => {
      const request = { viewerId: this.#viewerId, postId: this.#postId, parentCommentId, pageToken };
      const { items = [], nextPageToken } = await call("interaction.ListComments", request);
      if (pageToken) list.lastChild.remove();
      else list.replaceChildren();
      list.append(...items.map((item) => this.#comment(item)));
      if (nextPageToken) list.append(button("More comments", () => show(nextPageToken)));
    };
    await show();
    const [prompt, label] = parentCommentId ? ["Write a reply", "Send reply"] : ["Write a comment", "Send comment"];
    const form = textForm(prompt, label, async (text) => {
      const comment = { postId: this.#postId, parentCommentId, text };
      await call("interaction.CreateComment", { actorId: this.#viewerId, comment });
      await Promise.all([show(), this.#onChange()]);
    });
    return element("div.thread", list, form);
  }

  #comment({ comment, author, replyCount, isPlaceholder }) {
    const replies = button(replyCount ? `Replies · ${number(replyCount)}` : "Reply", async () =>
      replies.replaceWith(await this.#thread(comment.commentId)),
    );
    return isPlaceholder
      ? element("div.comment", element("p.muted", "A comment that is deleted or hidden"), replies)
      : element("div.comment", byline(author, comment), userText("p.text", comment.text), replies);
  }
}

// An avatar is an initial, because loading `avatar_url` would tell its site who is looking.
function byline(author, { authorId, createTime }, communityName) {
  const name = author?.displayName || authorId;
  const avatar = element("span.avatar", [...name][0].toUpperCase());
  avatar.style.setProperty("--hue", [...authorId].reduce((sum, c) => (sum * 31 + c.codePointAt(0)) % 360, 0));
  const link = Object.assign(userText("a", name), { href: `#${encodeURIComponent(authorId)}` });
  link.title = `View as ${authorId}`;
  return element("div.byline", avatar, link, userText("span.chip", communityName), ago(createTime));
}

function media({ kind, url, altText }) {
  const what = words(kind, "MEDIA_KIND_");
  if (!/^https?:\/\//i.test(url)) return userText("p.muted", `${what}, not on the web: ${url}`);
  const load = button(`Load ${what} from ${url}`, () => {
    const shown = element(what === "video" ? "video" : "img");
    load.replaceWith(Object.assign(shown, { src: url, alt: altText ?? url, controls: true }));
  }, "button.media");
  return load;
}

function textForm(prompt, label, send) {
  const input = Object.assign(element("input"), { placeholder: prompt, required: true, dir: "auto" });
  input.setAttribute("aria-label", prompt);
  return onSubmit(element("form.row", input, element("button", label)), async () => {
    await send(input.value);
    input.value = "";
  });
}
