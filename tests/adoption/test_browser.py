"""The console, and pages of other origins, in headless Chromium."""

import shutil
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import pytest
from playwright.async_api import async_playwright, expect

from tests.client import wait_for
from tests.engines import missing
from tests.tokens import SECRET, token

expect.set_options(timeout=60_000)

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
# Tries each way that a page has of reaching another origin, and returns what it could read.
ATTEMPTS = """async ([url, bearer]) => {
  const path = `${url}/circulo.graph.v1.GraphService/CreateUser`, read = [];
  const body = (userId) => JSON.stringify({ user: { userId } });
  const headers = { "Content-Type": "application/json", Authorization: `Bearer ${bearer}` };
  for (const [name, options] of Object.entries({
    json: { headers },
    text: { headers: { "Content-Type": "text/plain" } },
    opaque: { headers, mode: "no-cors" },
    untyped: { body: new Blob([body("untyped")]), mode: "no-cors" },
  })) {
    const answer = await fetch(path, { method: "POST", body: body(name), ...options })
      .then((response) => response.json()).catch(() => ({}));
    if (answer.user) read.push(answer.user.userId);
  }
  await fetch(`${url}/`).then((page) => page.text()).then(() => read.push("console"), () => {});
  return read;
}"""


@pytest.fixture
def engine():
    return "sqlite"


@pytest.fixture
def transport():
    return "http"


@pytest.fixture
async def page():
    path = shutil.which("chromium") or missing("Chromium")
    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(executable_path=path, args=QUIET)
        page = await browser.new_page()
        page.set_default_timeout(60_000)
        yield page
        await browser.close()


@contextmanager
def other_site():
    """Yields its URL, and the paths that it has been asked for."""
    asked = []

    class Blank(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            self.send_response(200)
            self.send_header("Content-Type", "text/html")
            self.end_headers()

    with ThreadingHTTPServer(("127.0.0.1", 0), Blank) as server:
        Thread(target=server.serve_forever).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}", asked
        finally:
            server.shutdown()


def markup(name):
    return f"""{name}"'><img src=x onerror=alert(1)><i>&amp;</i>"""


def button(within, name):
    return within.get_by_role("button", name=name)


@pytest.mark.usefixtures("patient")
async def test_the_console_shows_and_does_everything_and_markup_stays_text(serve, page):
    net, faults = serve(run_jobs=True, console=True), []
    page.on("dialog", lambda dialog: faults.append(dialog.message))
    page.on("pageerror", faults.append)
    page.on("console", lambda line: "Policy" in line.text and faults.append(line.text))
    reader, author, group, post_id = map(markup, ("a reader", "author", "group", "post"))
    with other_site() as (site, asked):
        net.users(reader, author, display_name=markup("name"), avatar_url=f"{site}/avatar")
        net.community(group, author, reader, display_name=markup("community"))
        media = [
            {"kind": 1, "url": f"{site}/{markup('url')}", "alt_text": markup("alt")},
            {"kind": 2, "url": "javascript:alert(1)"},
        ]
        content = {"text": markup("text"), "tags": [markup("tag")], "media": media}
        net.post(author, post_id, community_id=group, **content)
        net.comment(author, post_id, markup("k"), text=markup("comment"))
        net.post(author, "elsewhere")

        await page.goto(net.http_url)
        card = page.locator("article", has_text=markup("text"))
        for name in ("name", "community", "tag", "post", "url"):
            await expect(card).to_contain_text(markup(name))
        await expect(page.get_by_label("View as")).to_have_value(reader)
        assert asked == []
        async with page.expect_response(lambda response: response.url.startswith(site)):
            await button(card, "Load image").click()
        await expect(card.locator("img")).to_have_attribute("alt", markup("alt"))
        assert len(asked) == 1

    await button(card, "Like").click()
    await expect(button(card, "Like · 1")).to_have_attribute("aria-pressed", "true")
    await button(card, "Comments").click()
    await expect(card).to_contain_text(markup("comment"))
    await card.get_by_label("Write a comment").fill(markup("answer"))
    await button(card, "Send comment").click()
    await expect(card.locator(".comment").last).to_contain_text(markup("answer"))
    assert net.thread(reader, post_id)[1].comment.author_id == reader
    await button(card, "Why?").click()
    await expect(card.locator(".bar").first).to_be_visible()
    await page.get_by_label("Post id").fill("elsewhere")
    await button(page, "Explain").click()
    await expect(page.locator("#answer")).to_contain_text("neither follows")

    await page.get_by_label("New post").fill(markup("written"))
    await page.get_by_label("Where to post").select_option(group)
    await page.get_by_role("button", name="Post", exact=True).click()
    await expect(page.locator("article").first).to_contain_text(markup("written"))
    net.post(author, "live", community_id=group)
    await expect(page.locator("article").first).to_contain_text("text of live")

    await button(card, "Report").click()
    await card.get_by_label("What is wrong").fill(markup("reason"))
    await button(card, "Send report").click()
    for name in ("text", "reason", "author", "a reader"):
        await expect(page.locator("#reports")).to_contain_text(markup(name))
    await expect(page.locator("#status")).to_contain_text("none degraded")
    await page.set_viewport_size({"width": 360, "height": 700})
    assert await page.evaluate("document.documentElement.scrollWidth") == 360
    assert await page.locator("i, img[src=x], [onerror]").count() == 0
    await button(page.locator("#reports"), "Remove").click()
    await expect(card).to_have_count(0)
    await expect(page.locator("#reports")).to_contain_text("The queue is empty")

    net.users("zed", display_name="Zoë Quill")
    wait_for(lambda: net.SearchUsers(anonymous=True, query="quill").users)
    await page.get_by_label("View as").fill("Zoë Quill")
    await page.get_by_role("button", name="Show", exact=True).click()
    await expect(page.get_by_label("View as")).to_have_value("zed")
    await page.get_by_label("View as").fill(markup("nobody"))
    await page.get_by_role("button", name="Show", exact=True).click()
    await expect(page.get_by_role("alert")).to_contain_text("<i>&amp;</i>")
    assert faults == []
    with pytest.raises(Exception, match="TrustedHTML"):
        await page.evaluate("document.body.innerHTML = '<i>'")


async def test_the_console_asks_for_a_token_and_shows_a_user_only_their_part(serve, page):
    net = serve(jwt_secret=SECRET, console=True)
    net.token = token("service")
    net.users("é")
    net.post("é", "p")
    await page.goto(net.http_url)
    for given, shown in ("wrong", "well-formed"), ("Bearer " + token("user", "é"), "text of p"):
        await page.get_by_label("Token", exact=True).fill(given)
        await button(page, "Use token").click()
        await expect(page.locator("body")).to_contain_text(shown)
    await expect(page.locator("#reports")).to_contain_text("An admin token")
    await expect(page.get_by_role("dialog")).to_be_hidden()


async def test_a_page_of_another_origin_can_read_and_write_only_if_it_is_listed(serve, page):
    with other_site() as (listed, _), other_site() as (unlisted, _):
        for secret in ("", SECRET):
            net = serve("graph", jwt_secret=secret, http_origins=listed, console=True)
            net.token = token("admin")
            for site, read, stored in (unlisted, [], []), (listed, ["json", "console"], ["json"]):
                await page.goto(site)
                assert await page.evaluate(ATTEMPTS, [net.http_url, net.token]) == read
                first = net.ListUserIds().first
                assert (first.user_ids if first else []) == stored
