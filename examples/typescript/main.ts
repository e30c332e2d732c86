// Posts, reads a feed and follows a stream. Run `npm install`, `npm run generate`, then
// `npm start -- http://127.0.0.1:50080`. The same client code works in a browser.
import { createClient, type Interceptor } from "@connectrpc/connect";
import { createConnectTransport } from "@connectrpc/connect-web";

import { FeedOrder, FeedService } from "./gen/circulo/feed/v1/feed_pb.js";
import { GraphService } from "./gen/circulo/graph/v1/graph_pb.js";
import { PostService } from "./gen/circulo/post/v1/post_pb.js";

const withToken: Interceptor = (next) => (request) => {
  if (process.env.CIRCULO_TOKEN) {
    request.header.set("Authorization", `Bearer ${process.env.CIRCULO_TOKEN}`);
  }
  return next(request);
};
const baseUrl = process.argv[2] ?? "http://127.0.0.1:50080";
const transport = createConnectTransport({ baseUrl, interceptors: [withToken] });
const graph = createClient(GraphService, transport);
const posts = createClient(PostService, transport);
const feed = createClient(FeedService, transport);

const userId = "tess";
await graph.createUser({ user: { userId, displayName: "Tess" } });
await posts.createPost({ actorId: userId, post: { text: "Hello from TypeScript" } });

const page = await feed.getHomeFeed({ viewerId: userId, order: FeedOrder.CHRONOLOGICAL });
console.log(`${page.items[0].author?.displayName}: ${page.items[0].post?.text}`);

// From the page's `sinceToken`, the stream has every later post, even one made before it opened.
await posts.createPost({ actorId: userId, post: { text: "This one is live" } });
const leaving = new AbortController();
const request = { viewerId: userId, sinceToken: page.sinceToken };
for await (const { items } of feed.watchHomeFeed(request, { signal: leaving.signal })) {
  if (items.length > 0) {
    console.log(`New: ${items[0].post?.text}`);
    break;
  }
}
leaving.abort();
