// Calls Circulo's public API by the Connect protocol, with nothing but fetch.

const SERVICES = {
  feed: "feed.v1.FeedService",
  feedAdmin: "feed.v1.FeedAdminService",
  fanout: "fanout.v1.FanoutService",
  graph: "graph.v1.GraphService",
  graphAdmin: "graph.v1.GraphAdminService",
  interaction: "interaction.v1.InteractionService",
  moderation: "post.v1.ModerationService",
  post: "post.v1.PostService",
  search: "search.v1.SearchService",
};
// A stream's envelope is a byte of flags, the message's length in four bytes, and the message.
const PREFIX_BYTES = 5;
const END_OF_STREAM = 2;
const ADVICE = {
  SCOPE_REQUIRED: "This token's scope doesn't reach that far. An admin token does.",
  WRONG_USER: "A user token shows only its own person. A service or admin token shows anyone.",
};

export class ApiError extends Error {
  constructor({ code, message, details }) {
    super(ADVICE[details?.[0].debug?.reason] ?? message);
    this.code = code;
  }
}

export const token = {
  get: () => sessionStorage.getItem("token"),
  set: (value) => sessionStorage.setItem("token", value),
  // Unverified, and only a hint for what to show first.
  subject() {
    try {
      const claims = atob(this.get().split(".")[1].replaceAll("-", "+").replaceAll("_", "/"));
      const bytes = Uint8Array.from(claims, (character) => character.charCodeAt(0));
      return JSON.parse(new TextDecoder().decode(bytes)).sub ?? "";
    } catch {
      return "";
    }
  },
};

async function post(name, contentType, body, signal) {
  const [service, rpc] = name.split(".");
  const headers = { "Content-Type": contentType };
  if (token.get()) headers.Authorization = `Bearer ${token.get()}`;
  const url = `circulo.${SERVICES[service]}/${rpc}`;
  const response = await fetch(url, { method: "POST", headers, body, signal }).catch(() => {
    throw new ApiError({ code: "unavailable", message: "The server doesn't answer." });
  });
  if (response.ok) return response;
  const fallback = { code: "unavailable", message: `The server answered ${response.status}.` };
  throw new ApiError(await response.json().catch(() => fallback));
}

// `call("feed.GetHomeFeed", { viewerId: "ada" })`
export async function call(name, request = {}) {
  return (await post(name, "application/json", JSON.stringify(request))).json();
}

export async function* stream(name, request, signal) {
  const message = new TextEncoder().encode(JSON.stringify(request));
  const prefix = new DataView(new ArrayBuffer(PREFIX_BYTES));
  prefix.setUint32(1, message.length);
  const response = await post(name, "application/connect+json", new Blob([prefix, message]), signal);
  const reader = response.body.getReader();
  let bytes = new Uint8Array();

  async function take(count) {
    while (bytes.length < count) {
      const { value, done } = await reader.read();
      if (done) throw new ApiError({ code: "unavailable", message: "the connection was lost" });
      bytes = new Uint8Array(await new Blob([bytes, value]).arrayBuffer());
    }
    const taken = bytes.slice(0, count);
    bytes = bytes.subarray(count);
    return taken;
  }

  try {
    for (;;) {
      const header = new DataView((await take(PREFIX_BYTES)).buffer);
      const received = JSON.parse(new TextDecoder().decode(await take(header.getUint32(1))));
      if (received.error) throw new ApiError(received.error);
      if (header.getUint8(0) & END_OF_STREAM) return;
      yield received;
    }
  } finally {
    reader.cancel().catch(() => {});
  }
}
