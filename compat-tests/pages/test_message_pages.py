"""Browsing, searching, tailing and producing, in Chromium."""

import json
import re

import pytest
from playwright.sync_api import expect

from support.batches import batch, now_ms
from support.groups import Group

pytestmark = pytest.mark.klamm_only("Kafka has no console")

OFFSET, KEY, VALUE = 1, 4, 5


@pytest.fixture
def topic(site):
    """One partition, led by another broker than the one that serves the page."""
    return site.create_topic([[1, 2, 3]])


def shown(tab, offsets):
    expect(tab.column("Messages", OFFSET)).to_have_text([str(offset) for offset in offsets])


def test_browsing_and_searching(site, tab, topic):
    start = now_ms() // 1000 * 1000 - 600_000
    values = [json.dumps({"n": n, "user": {"name": f"u{n % 40}"}}).encode() for n in range(120)]
    site.on(1).append(topic, batch(*values, timestamps=[start + 1000 * n for n in range(120)]))
    site.on(1).append(topic, batch(b"\x00\xffbinary", key=b"Last-Key"))
    tab.open("topic", name=topic)
    shown(tab, range(120, 70, -1))
    tab.press("Load more")
    shown(tab, range(120, 20, -1))
    tab.press("120")
    expect(tab.region("Value")).to_contain_text("00 ff 62 69 6e 61 72 79")

    tab.choose("Start from", "An offset")
    tab.fill("Offset", 117)
    tab.press("Search")
    shown(tab, range(117, 121))
    tab.open("topic", name=topic, time=start + 118_000, **{"from": "time"})
    shown(tab, range(118, 121))

    tab.choose("Start from", "Oldest")
    tab.fill("Where", "user.name = 'u7' AND n > 10")
    tab.press("Search")
    shown(tab, [47, 87])
    expect(tab.main).to_contain_text("Searched 121 of 121")
    tab.page.reload()
    shown(tab, [47, 87])
    tab.expected_statuses = {400}
    tab.fill("Where", "user.name = u7")
    tab.press("Search")
    expect(tab.main.get_by_role("alert")).to_contain_text(re.compile("single quotes.*Column: 13"))
    tab.fill("Where", "")
    tab.fill("Key", "last-key")
    tab.press("Search")
    shown(tab, [120])
    tab.fill("Text", "nowhere")
    tab.press("Search")
    expect(tab.main).to_contain_text("No message matches")


def test_a_search_can_be_cancelled(tab, topic):
    # Held back, since a real scan could end before the button is pressed.
    tab.page.route("**/api/v1/scan", lambda _: None)
    tab.open("topic", name=topic, text="needle")
    expect(tab.main.get_by_role("progressbar")).to_be_visible()
    with tab.page.expect_event("requestfailed", lambda request: request.url.endswith("/scan")):
        tab.press("Cancel")
    expect(tab.main).to_contain_text("The scan stopped before the end.")


def test_a_tail_shows_what_is_produced_and_json_keeps_its_digits(site, tab, topic):
    site.on(1).append(topic, batch(b"before the tail"))
    tab.open("topic", name=topic)
    with tab.page.expect_response(lambda reply: '"live"' in (reply.request.post_data or "")):
        tab.press("Live tail")
    value = '{"id":12345678901234567890123,"9":1.10,"1":[],"s":"a\\",{b"}'
    tab.press("Produce")
    tab.fill("Key", "k1")
    tab.dialog.get_by_role("textbox", name="Value", exact=True).fill(value)
    tab.press("Add header")
    tab.fill("Name of header", "trace")
    tab.fill("Value of header", "t-1")
    tab.confirm("Produce")
    shown(tab, [1])
    stored = site.on(1).read_all(topic)[1]
    assert (stored.key, stored.value.decode()) == (b"k1", value)
    assert stored.headers == [("trace", b"t-1")]

    site.on(1).append(topic, batch(b"x" * 70_000 + b"the very end"))
    shown(tab, [2, 1])
    with tab.page.expect_event("requestfailed", lambda request: request.url.endswith("/scan")):
        tab.press("Stop tail")
    tab.press("2")
    expect(tab.region("Value")).to_contain_text("Truncated")
    tab.press("Load in full")
    expect(tab.region("Value")).to_contain_text("the very end")

    tab.choose("Start from", "Newest")
    tab.fill("Header", "trace=t-1")
    tab.press("Search")
    shown(tab, [1])
    tab.press("1")
    tab.follow("Link to this message")
    tab.page.reload()
    assert tab.region("Value").locator("pre").text_content().splitlines() == [
        "{",
        '  "id": 12345678901234567890123,',
        '  "9": 1.10,',
        '  "1": [],',
        '  "s": "a\\",{b"',
        "}",
    ]


def test_markup_stays_text(site, tab, topic):
    markup = "<img src=x onerror=alert(1)></td><script>alert(2)</script>&amp;\"'"
    group = Group(site.api, f"../{markup}?a=b&id=c#%2F ü")
    group.commit(topic, 0)
    site.on(1).append(topic, batch(json.dumps({markup: markup}).encode()))

    def check(element, text):
        expect(element).to_contain_text(text)
        expect(tab.page.locator("body :is(script, img:not(.logo))")).to_have_count(0)

    tab.open("topic", name=topic)
    tab.press("0")
    check(tab.region("Value"), f"{json.dumps(markup)}: {json.dumps(markup)}")
    tab.press("Produce")
    tab.dialog.get_by_role("textbox", name="Value", exact=True).fill(f"value {markup}")
    tab.press("Add header")
    for label in ["Key", "Name of header", "Value of header"]:
        tab.fill(label, f"{label} {markup}")
    tab.confirm("Produce")
    check(tab.column("Messages", KEY).first, f"Key {markup}")
    check(tab.column("Messages", VALUE).first, f"value {markup}")
    tab.press("1")
    check(tab.region("Key"), f"Key {markup}")
    check(tab.region("Value"), f"value {markup}")
    check(tab.rows("Messages").nth(1), f"Name of header {markup}Value of header {markup}")

    tab.main.get_by_role("link", name="Groups").click()
    check(tab.column("Groups", 1), group.name)
    tab.open("groups", filter=markup)
    check(tab.column("Groups", 1), group.name)
    tab.follow(group.name)
    check(tab.page.get_by_role("heading", level=1), group.name)
    expect(tab.figure("Lag")).to_have_text("2")
    tab.press("Delete")
    check(tab.dialog, group.name)
