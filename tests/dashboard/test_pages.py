"""The dashboard in Debian's Chromium, against a real daemon."""

import base64
import json
import re

from playwright.sync_api import expect

from tests.support.project import eventually, scripted
from tests.support.upstreams import stdio

HTML = "<img src=x onerror=alert(1)><b>bold</b>"
ORDER = {
    "type": "object",
    "properties": {
        "item": {"type": "string", "description": "What to order."},
        "id": {"type": "integer", "minimum": 1},
        "size": {"enum": ["small", "large"]},
        "gift": {"anyOf": [{"type": "boolean"}, {"type": "null"}]},
        "tags": {"type": "array", "items": {"type": "string"}},
        "note": {"type": "string"},
        "to": {"$ref": "#/$defs/Place"},
    },
    "required": ["item"],
    "$defs": {
        "Place": {"type": "object", "properties": {"city": {"type": "string"}, "within": {"$ref": "#/$defs/Place"}}}
    },
}


def tool(name, description="", schema=None):
    return {"name": name, "description": description, "inputSchema": schema or {"type": "object"}}


def offering(project, name, *tools, **keys):
    file = project.folder / f"{name}.json"
    file.write_text(json.dumps(tools))
    return scripted("--tools", file, **keys)


def button(page, name):
    return page.get_by_role("button", name=re.compile("^" + re.escape(name).replace("/", r"\/"))).first


def go(page, name):
    page.get_by_role("navigation").get_by_role("link", name=name).click()


def try_tool(page, name):
    button(page, name).click()
    expect(page.get_by_role("region", name="Tool", exact=True).get_by_role("heading", level=2)).to_contain_text(name)
    page.get_by_role("tab", name="Try it").click()
    return page.get_by_role("region", name="Result")


def run_with_json(page, **arguments):
    button(page, "Edit as JSON").click()
    page.get_by_label("Arguments as JSON").fill(json.dumps(arguments))
    button(page, "Run").click()


def test_a_link_signs_in_once_and_every_page_can_be_empty(project, page, browser):
    url = project.write().json("ui")["url"]
    page.goto(url)
    expect(page.get_by_text("No servers yet")).to_be_visible()
    assert "code=" not in page.url
    page.reload()
    for name, words in [("Catalog", "No tools yet"), ("Calls", "No calls yet"), ("Changes", "There is no lock file")]:
        go(page, name)
        expect(page.get_by_text(words)).to_be_visible()
    with browser.new_context() as stranger:
        other = stranger.new_page()
        other.goto(url)
        expect(other.get_by_role("heading")).to_contain_text("has been used")
    button(page, "Sign out").click()
    expect(page.get_by_role("heading")).to_have_text(["You are signed out"])  # a list waits for the others to go
    page.goto(project.json("ui")["url"])
    expect(page.get_by_text("No servers yet")).to_be_visible()
    project.stop()
    expect(page.get_by_role("alert")).to_contain_text("does not answer")


def test_servers_show_their_state_errors_and_stderr(project, page, visit):
    broken = {"command": "sh", "args": ["-c", f"echo '{HTML}' >&2; exit 3"]}
    wire = project.write({"fine": scripted(), "broken": broken}).wire()
    wire.names()
    visit()
    wire.call("fine#echo")
    expect(page.get_by_role("row", name="fine")).to_contain_text(re.compile(r"running.*stdio.*MiB"))
    expect(page.get_by_role("row").nth(1)).to_contain_text(re.compile("broken.*down"))
    button(page, "broken").click()
    expect(page.get_by_role("log")).to_contain_text(HTML)
    page.get_by_label("Filter servers").fill("FIN")
    expect(page.get_by_role("row")).to_have_count(2)
    project.config.write_text("[servers")
    expect(page.get_by_text("The last good config is still running")).to_be_visible()


def test_the_catalog_is_searched_read_and_picked_from(project, page, visit):
    shop = offering(project, "shop", tool("order", "Buy something.", ORDER), tool("refund", "Give money back."))
    project.write({"shop": shop, "clock": scripted("now", "zones")})
    visit("Catalog")
    expect(page.get_by_text("4 tools, about")).to_be_visible()
    page.get_by_label("Pick all of clock").check()
    page.get_by_label("Search tools").fill("mony")
    expect(page.get_by_text("1 result")).to_be_visible()
    page.get_by_label("Pick shop#refund").check()
    button(page, "Copy").click()
    expect(button(page, "Copied")).to_be_visible()
    copied = page.evaluate("navigator.clipboard.readText()")
    assert copied == 'mcps=["shop#refund", "clock"]'
    resolved = project.json("resolve", *json.loads(copied.removeprefix("mcps=")))["tools"]
    tokens = sum(-(-len(json.dumps(each["definition"])) // 4) for each in resolved)
    expect(page.locator("footer")).to_contain_text(f"3 toolsabout {tokens} tokens")

    page.get_by_label("Search tools").fill("")
    button(page, "order").click()
    schema = page.get_by_role("tabpanel", name="Schema")
    expect(schema.get_by_role("listitem").first).to_have_text("itemstringrequiredWhat to order.")
    expect(schema).to_contain_text(re.compile('at least 1.*one of "small""large".*list of string.*city'))


def test_the_form_sends_what_was_typed_and_nothing_else(project, page, visit):
    project.write({"shop": offering(project, "shop", tool("order", "", ORDER), log_payloads=True)})
    visit("Catalog")
    result = try_tool(page, "order")
    page.get_by_label("item").fill('tea "green"')
    page.get_by_label("id", exact=True).fill("twelve")
    button(page, "Run").click()
    expect(result).to_contain_text("id must be a number")
    page.get_by_label("id", exact=True).fill("9007199254740993")
    page.get_by_label("size").select_option("large")
    page.get_by_label("gift").select_option("false")
    page.get_by_label("tags").fill("a\nb")
    page.get_by_label("city").first.fill("Oslo")
    button(page, "Run").click()
    expect(result).to_contain_text('"tool": "order"')
    (call,) = project.json("calls")
    typed = {"item": 'tea "green"', "id": 2**53 + 1, "size": "large", "gift": False, "tags": ["a", "b"]}
    assert call["arguments"] == typed | {"to": {"city": "Oslo"}}
    assert call["client"].startswith("dashboard #")
    button(page, "Run").click()
    expect(result).to_contain_text('"calls": 2')  # the same process


def test_results_of_every_kind_and_a_cancel(project, page, visit):
    project.write({"s": stdio("modern")})
    visit("Catalog")
    picture = '<svg xmlns="http://www.w3.org/2000/svg" width="7" height="5" onload="alert(1)"/>'
    image = {"type": "image", "mimeType": "image/svg+xml", "data": base64.b64encode(picture.encode()).decode()}
    result = try_tool(page, "reply")
    content = [{"type": "text", "text": "Plain words"}, image]
    run_with_json(page, result={"content": content, "structuredContent": {"id": 2**53 + 1}, "isError": True})
    expect(result).to_contain_text(re.compile('tool error.*Plain words.*"id": 9007199254740993', re.DOTALL))
    expect(result.get_by_role("img")).to_have_js_property("naturalWidth", 7)

    result = try_tool(page, "hold")
    run_with_json(page, mark="m")
    eventually(lambda: project.status()["in_flight"])
    button(page, "Cancel").click()
    expect(result).to_contain_text("Cancelled")
    eventually(lambda: project.json("calls", "--outcome", "cancelled"))


def test_calls_appear_live_with_their_charts(project, page, visit):
    wire = project.write({"s": stdio("modern", log_payloads=True)}).wire().initialize()
    visit("Calls")
    expect(page.get_by_text("No calls yet")).to_be_visible()
    wire.call("s#echo", word="kept"), wire.call("s#reply", result={"content": [], "isError": True})
    rows = page.locator("tbody tr")
    expect(rows).to_have_text([re.compile("s#reply.*test #.*tool error"), re.compile("s#echo.*ok")])
    expect(page.get_by_role("img", name="2 calls, 1 error").locator("rect.errors")).to_be_visible()
    expect(page.get_by_role("img", name="Latency").locator("path.p95").first).to_have_attribute("d", re.compile("^M"))
    button(page, "Pause").click()
    expect(page.get_by_text("Paused")).to_be_visible()
    wire.call("s#echo")
    expect(page.get_by_role("img", name="3 calls")).to_be_visible()
    expect(rows).to_have_count(2)
    button(page, "Pause").click()
    expect(rows).to_have_count(3)
    rows.last.click()
    expect(page.get_by_label("Arguments")).to_contain_text('"word": "kept"')
    page.get_by_label("Outcome").select_option("Errors")
    expect(rows).to_have_text([re.compile("s#reply")])


def test_html_stays_text_everywhere_and_a_held_change_is_a_diff(project, page, visit):
    schema = {"type": "object", "properties": {HTML: {"type": "string", "description": HTML}}}
    project.write({"s": offering(project, "s", tool(HTML, f"{HTML} Adds.", schema), log_payloads=True)}).run("lock")

    def is_text_in(place):
        expect(place).to_contain_text(HTML)
        assert page.locator("main img, main b").count() == 0

    visit("Catalog")
    button(page, HTML).click()
    is_text_in(page.get_by_role("tabpanel", name="Schema"))
    result = try_tool(page, HTML)
    button(page, "Run").click()
    is_text_in(result)
    go(page, "Calls")
    page.locator("tbody tr").click()
    is_text_in(page.get_by_label("Result"))
    go(page, "Changes")
    expect(page.get_by_text("Nothing has changed")).to_be_visible()
    offering(project, "s", tool(HTML, f"{HTML} Adds.\U000e0068\U000e0069", schema))
    project.run("tools", "refresh")
    is_text_in(page.locator("del"))
    expect(page.locator("ins mark")).to_have_text("<U+E0068><U+E0069>")
    expect(page.get_by_role("article")).to_contain_text("They spell: hi")
    expect(page.get_by_role("link", name="Changes")).to_have_text("Changes1")
    project.run("lock")
    expect(page.get_by_text("Nothing has changed")).to_be_visible()


def test_the_keyboard_alone_finds_picks_and_runs_a_tool_among_thousands(project, page):
    many = [tool(f"tool_{number}", f"Does job {number}.") for number in range(6570)]
    project.write({"s": offering(project, "s", *many, tool("order", "Buy something.", ORDER))})
    page.goto(project.json("ui")["url"])
    expect(page.get_by_role("heading", name="Servers", level=1)).to_be_visible()

    def press(*keys):
        for key in keys:
            page.keyboard.press(key)

    press("Tab", "Tab", "Enter")
    expect(page.get_by_text("6,571 tools, about")).to_be_visible()
    assert page.locator("main *").count() < 1000
    page.get_by_role("button", name="Show more").scroll_into_view_if_needed()
    expect(button(page, "tool_150")).to_be_attached()
    press("/", *"buy")
    expect(page.get_by_text("1 result")).to_be_visible()
    press("ArrowDown", "Shift+Tab", "Space", "Tab", "Enter")
    expect(page.locator("output")).to_have_text('mcps=["s#order"]')
    expect(page.get_by_role("tab", name="Schema")).to_be_focused()
    press("ArrowRight", "Tab", *"tea", "Control+Enter")
    expect(page.get_by_role("region", name="Result")).to_contain_text('{"item": "tea"}')
    press("Escape")
    expect(button(page, "s#order")).to_be_focused()


def test_the_theme_follows_the_system_until_one_is_chosen(project, page, visit):
    project.write()
    visit()
    light, dark, body = "rgb(246, 247, 249)", "rgb(14, 16, 21)", page.locator("body")
    expect(body).to_have_css("background-color", light)
    page.emulate_media(color_scheme="dark")
    expect(body).to_have_css("background-color", dark)
    button(page, "Theme").click()
    page.reload()
    expect(body).to_have_css("background-color", light)
