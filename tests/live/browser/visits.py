"""Uses an HTML report in Chromium as a reader would: visits.py VISIT FILE.

Every visit also fails on a console message, a dialog or a request for anything else.
"""

import re
import shutil
import sys
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

from playwright.sync_api import expect, sync_playwright


def listed(page):
    return page.locator("#cases .id")


def press(page, name):
    page.get_by_role("button", name=re.compile(f"^{name}")).click()


def open_case(page):
    return page.locator("#detail h3 span").first


def address(page):
    return dict(parse_qsl(urlsplit(page.url).fragment))


def follow_link(page, fragment):
    """Opens the report anew, as from a link in a chat."""
    url = page.url.split("#")[0]
    page.goto("about:blank")
    page.goto(f"{url}#{fragment}")


def regression(page):
    expect(page.locator("h1")).to_contain_text("FAIL candidate")
    expect(page.locator(".comparison")).to_contain_text("Tokens rose by 32.6%")
    expect(page.get_by_role("img", name="candidate: 80%, 95% interval")).to_be_visible()
    expect(listed(page)).to_have_count(15)

    press(page, "Failed")
    failed = ["restart-approved", "restart-rejected", "small-talk"]
    expect(listed(page)).to_have_text(failed)
    press(page, "small-talk")
    expect(page.locator("#detail h3")).to_contain_text("small-talk")
    fields = page.locator(".finding").first.locator(".text")
    expect(fields).to_have_text(["no call", "1. list_incidents {}"])
    baseline, candidate = page.locator(".turn").all()
    expect(baseline.locator(".step.call")).to_have_count(0)
    expect(candidate.locator(".said.differs")).to_contain_text("list_incidents")
    expect(candidate.locator(".span.tool .bar")).to_be_visible()
    assert baseline.bounding_box()["y"] == candidate.bounding_box()["y"]

    page.reload()
    expect(page.locator("#detail h3")).to_contain_text("small-talk")
    page.locator("#score").select_option("confirmation")
    expect(listed(page)).to_have_text(failed[:2])
    page.locator(".problems button", has_text="approval.yaml:22").click()
    expect(listed(page)).to_have_text(["restart-rejected"])
    press(page, "Only approve at")
    page.locator("#search").fill("SEARCH_ARCHIVE")
    expect(listed(page)).to_have_text(["archive-offline"])
    expect(page.locator("#detail mark").first).to_have_text("search_archive")
    expect(page.locator(".facts").last).to_contain_text("root cause")
    page.locator("#search").fill("nothing says this")
    expect(page.locator("#count")).to_have_text("0 of 15 cases")


def keyboard(page):
    detail = page.locator("#detail")
    expect(page.locator("#cases .cells")).to_have_text(["✕✕", "✓✕", "!!", "✓✓"])
    page.keyboard.press("j")
    expect(detail.locator("h3")).to_contain_text("flaky")
    expect(detail).to_contain_text("key [masked]")
    page.keyboard.press("ArrowLeft")
    expect(detail).to_contain_text("yes, this once")
    expect(detail.locator(".finding")).to_have_count(0)
    page.keyboard.press("ArrowDown")
    expect(detail.locator(".finding.error")).to_contain_text("private refusal")
    page.keyboard.press("Tab")
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(detail.get_by_role("button", name="Sample 2", pressed=True)).to_be_focused()
    page.keyboard.type("/this once")
    expect(listed(page)).to_have_text(["flaky"])
    expect(detail.locator("mark")).to_have_text("this once")


def narrow_and_dark(page):
    page.set_viewport_size({"width": 360, "height": 740})
    press(page, "small-talk")
    expect(page.locator("#detail h3")).to_be_in_viewport()
    assert page.evaluate("document.documentElement.scrollWidth") == 360

    light, dark = "rgb(244, 245, 247)", "rgb(14, 17, 22)"
    expect(page.locator("body")).to_have_css("background-color", light)
    page.emulate_media(color_scheme="dark")
    expect(page.locator("body")).to_have_css("background-color", dark)
    press(page, "◐ Theme")
    expect(page.locator("body")).to_have_css("background-color", light)
    page.reload()
    expect(page.locator("main")).to_be_visible()
    expect(page.locator("body")).to_have_css("background-color", light)


def back_and_forward(page):
    for case in ["small-talk", "who-is-on-call"]:
        press(page, case)
        expect(open_case(page)).to_have_text(case)
    page.go_back()
    expect(open_case(page)).to_have_text("small-talk")
    page.go_forward()
    expect(open_case(page)).to_have_text("who-is-on-call")

    page.locator("#search").press_sequentially("archive")
    expect(open_case(page)).to_have_text("archive-offline")
    page.go_back()
    expect(open_case(page)).to_have_text("who-is-on-call")
    expect(page.locator("#search")).to_have_value("")
    expect(listed(page)).to_have_count(15)


def address_follows_the_screen(page):
    follow_link(page, "case=who-is-on-call")
    expect(open_case(page)).to_have_text("who-is-on-call")
    press(page, "Failed")
    expect(open_case(page)).to_have_text("restart-approved")
    assert address(page) == {"filter": "failed", "case": "restart-approved", "sample": "1"}
    page.locator("#search").fill("hello")
    expect(open_case(page)).to_have_text("small-talk")
    assert address(page) == {"filter": "failed", "search": "hello", "case": "small-talk", "sample": "1"}

    page.reload()
    expect(listed(page)).to_have_text(["small-talk"])
    expect(page.locator("#search")).to_have_value("hello")
    expect(page.get_by_role("button", name="Failed 1", pressed=True)).to_be_visible()

    follow_link(page, "case=renamed&filter=constructor&sort=no&sample=x")
    expect(page.locator("#detail")).to_have_text("This report has no case named renamed.")
    expect(page.locator("#cases [aria-current=true]")).to_have_count(0)
    expect(listed(page)).to_have_count(15)


def search_in_answers(page):
    page.locator("#search").fill("refund")
    expect(listed(page)).to_have_text(["expected", "answered", "asked", "refund-named"])
    expect(page.locator("#cases .match b")).to_have_text(["expected", "answer", "user"])
    expect(page.locator("#filters button")).to_have_text(["All 4", "Failed 1", "Passed 3"])
    page.locator("#in").select_option(label="In answers")
    expect(listed(page)).to_have_text(["answered"])
    expect(page.locator("#cases .match")).to_contain_text("Your Refund is on its way")
    expect(page.locator("#cases .match mark")).to_have_text("Refund")
    expect(page.locator("#filters button")).to_have_text(["All 1", "Failed 0", "Passed 1"])
    expect(page.locator("#blind-spot")).to_be_hidden()


def sorting(page):
    expect(page.locator("#cases .costs")).to_have_count(0)
    page.locator("#sort").select_option(label="Most tokens first")
    expect(listed(page).first).to_have_text("row/23")
    expect(page.locator("#cases .costs").first).to_contain_text("9,000 tokens")
    expect(open_case(page)).to_have_text("row/23")
    page.locator("#sort").select_option(label="Slowest first")
    expect(open_case(page)).to_have_text("row/17")
    expect(page.get_by_role("button", name="Sample 2", pressed=True)).to_be_visible()


def hops_and_root_causes(page):
    passed = page.locator("#cases .case", has_text="archive-offline")
    expect(passed.locator(".why")).to_have_text("search_archive failed")
    page.locator(".causes button", has_text="search_archive").click()
    expect(listed(page)).to_have_text(["archive-offline"])
    expect(page.locator("#detail .span.failed")).to_contain_text("search_archive")

    hop = page.locator(".slowest button").last
    hop.click()
    expect(listed(page)).to_have_count(15)
    expect(page.locator("#detail .span", has_text=hop.inner_text()).first).to_be_visible()
    assert address(page)["case"] == open_case(page).inner_text()


def nothing_is_cut(page):
    press(page, "restart-approved")
    expect(page.locator(".span .name", has_text="execute_tool restart_service").first).to_be_visible()
    texts = ".span .name, .problem-list .message, .problem-list code, .scores tbody :is(th, td.number), .why"
    cut = """all => all.filter(text => {
        const [box, panel] = [text, text.closest(".panel")].map(part => part.getBoundingClientRect());
        const isHidden = text.textContent && box.width === 0;
        return isHidden || text.scrollWidth > text.clientWidth + 1 || box.right > panel.right;
    }).map(text => text.textContent)"""
    for width in [1440, 1024, 390]:
        page.set_viewport_size({"width": width, "height": 800})
        assert page.locator(texts).evaluate_all(cut) == [], width
        assert page.evaluate("document.documentElement.scrollWidth") == width
        assert page.locator(".track").first.bounding_box()["width"] > 100, width


def interrupted(page):
    expect(page).to_have_title("No verdict r · agentops-eval")
    expect(page.locator(".tile dt").nth(1)).to_have_text("Passed so far")
    expect(page.locator(".tile .value").nth(0)).to_have_text("3 of 40")
    expect(page.locator(".tile .value").nth(1)).to_have_text("3 of 3")
    expect(page.locator("#overview")).not_to_contain_text("7.5%")
    print(page.locator(".resume code").inner_text())


def next_case_from_the_foot(page):
    for width in [1440, 390]:
        page.set_viewport_size({"width": width, "height": 600})
        follow_link(page, "case=restart-approved")
        expect(open_case(page)).to_be_in_viewport()
        page.locator("footer").scroll_into_view_if_needed()
        expect(open_case(page)).not_to_be_in_viewport()
        page.keyboard.press("j")
        expect(open_case(page)).to_have_text("restart-rejected")
        expect(open_case(page)).to_be_in_viewport()


def right_to_left(page):
    left_edge = """(element, word) => {
        const texts = document.createTreeWalker(element, NodeFilter.SHOW_TEXT);
        while (texts.nextNode() && !texts.currentNode.data.includes(word));
        const [range, start] = [new Range(), texts.currentNode.data.indexOf(word)];
        range.setStart(texts.currentNode, start);
        range.setEnd(texts.currentNode, start + word.length);
        return range.getBoundingClientRect().left;
    }"""

    def from_the_left(selector, *words):
        return sorted(words, key=lambda word: page.locator(selector).first.evaluate(left_edge, word))

    in_reading_order = ["iPhone", "נשלח", "DHL", "מחר"]
    assert from_the_left(".step.answer", *in_reading_order) == in_reading_order[::-1]
    assert from_the_left(".step.user", "Is", "שלום", "polite") == ["Is", "שלום", "polite"]
    # The label stays on the left, and the quoted text reads from the right.
    assert from_the_left(".field .text", "contains", "החזר", "PayPal", "אושר") == ["contains", "אושר", "PayPal", "החזר"]


def improvement(page):
    press(page, "Better")
    expect(listed(page)).to_have_text(["shaky"])
    baseline, candidate = page.locator(".sample[aria-pressed=true]").all()
    expect(baseline).to_have_text("✕ 2")
    expect(candidate).to_have_text("✓ 2")
    expect(page.locator(".finding")).to_contain_text("in the baseline")
    expect(page.locator(".finding .text")).to_have_text(['contains "yes"', "no"])


def beyond_pass_and_fail(page):
    expect(page.locator(".about")).to_contain_text("auto, which stopped at 3 because no case varied")
    expect(page.locator(".tile").nth(1)).to_have_text("Samples passed6 of 93 failed · 1 retry")
    filters = ["All 4", "Failed 1", "Passed 2", "Warned 1", "Known failures 1", "Retried 1"]
    expect(page.locator("#filters button")).to_have_text(filters)
    # Expected values read as the scenario wrote them.
    expect(page.locator("#detail")).to_contain_text('{"z":1,"a":2}')
    expect(page.locator("#detail")).to_contain_text('say "שָׁלוֹם"')

    expect(page.locator(".panel.tags tbody tr")).to_have_text(["safety✕ 0%100%", "billing100%"])
    press(page, "billing")
    expect(listed(page)).to_have_text(["a-retried", "warned"])
    expect(page.locator("#detail h3")).to_contain_text("tags: billing")
    press(page, "Retried")
    expect(page.locator(".sample-scores")).to_contain_text("2 attempts")

    page.locator(".warnings button").click()
    expect(listed(page)).to_have_text(["warned"])
    expect(page.locator(".finding .badge")).to_have_text("warning")
    expect(page.locator(".finding .text")).to_have_text(['contains "please"', "yes"])

    expect(page.locator(".known")).to_contain_text("known: not built yetfailed 3 of 3")
    page.locator(".known button").click()
    expect(listed(page)).to_have_text(["known"])
    expect(page.locator("#detail .notice")).to_have_text("This case is outside the gate: not built yet")


def replayed(page):
    expect(page.locator(".comparison")).to_contain_text("Sampling stopped after 4 samples, because")
    expect(page.locator(".tile", has_text="Replayed")).to_have_text("Replayed3 of 4saved 45 tokens")
    page.locator("#cases .id", has_text="row/4").click()
    expect(page.locator(".finding")).to_contain_text("Run live:")
    expect(page.locator(".finding .text")).to_contain_text("another")
    press(page, "Replayed")
    expect(listed(page)).to_have_text(["row/1", "row/2", "row/3"])
    expect(page.locator(".sample-scores").last).to_contain_text("replayed")
    expect(page.locator(".step.model").last).to_contain_text("replayed")


def no_journal(page):
    expect(page.locator(".scores")).to_contain_text("88.9%")
    expect(page.locator(".finding").first).to_contain_text("ran without approval")
    expect(page.locator(".notice").last).to_contain_text("there is no conversation")


def empty(page):
    expect(page.locator("h1")).to_contain_text("No verdict r")
    expect(page.locator(".reasons")).to_contain_text("0 of 1 sample graded")
    page.keyboard.type("jl/anything")
    expect(page.locator("#count")).to_have_text("0 of 0 cases")


def large(page):
    assert page.locator("script[data-end]").count() > 10
    expect(listed(page)).to_have_count(200)
    press(page, "Show more")
    expect(listed(page)).to_have_count(400)
    follow_link(page, "case=row/95")
    expect(page.locator("#cases [aria-current=true] .id")).to_have_text("row/95")
    expect(page.locator("#cases [aria-current=true]")).to_be_in_viewport()
    page.locator("#search").fill("question 99.")
    expect(page.locator("#blind-spot")).to_contain_text("cuts or leaves out the text of 450 samples")
    expect(listed(page)).to_have_text(["row/99"])
    expect(page.locator(".step.user")).to_contain_text("question 99.")
    expect(page.locator("#detail .notice code")).to_have_text("agentops-eval show r row/99")

    answer = page.locator(".step.answer")
    folded = answer.bounding_box()["height"]
    answer.get_by_role("button", name="Show all").click()
    assert answer.bounding_box()["height"] > 5 * folded


def hostile(page):
    expect(listed(page).first).to_have_text("says/<img src=x>|*a*`@octocat,#1::%")
    for case in ["says/", "refuses"]:
        page.locator("#search").fill("</script>")
        page.locator("#cases .id", has_text=case).click()
        expect(page.locator("#detail h3")).to_contain_text(case)
        expect(page.locator("#detail")).to_contain_text("<img src=x onerror=alert(1)>")
        expect(page.locator("#detail")).to_contain_text(r"\u{1b}[31mred")
        expect(page.locator("img, a, main script")).to_have_count(0)
    expect(page).to_have_title("FAIL r · agentops-eval")


def main(visit, file):
    url, trouble = Path(file).resolve().as_uri(), []
    with sync_playwright() as playwright:
        chromium = shutil.which("chromium")
        assert chromium, "chromium is not on PATH"
        flags = ["--disable-gpu", "--disable-quic"]
        browser = playwright.chromium.launch(executable_path=chromium, args=flags)
        page = browser.new_page(viewport={"width": 1440, "height": 900})
        for event in ["console", "pageerror", "dialog"]:
            page.on(event, lambda what: trouble.append(what))
        requests = set()
        page.on("request", lambda request: requests.add(request.url.split("#")[0]))
        expect.set_options(timeout=30_000)
        page.goto(url)
        expect(page.locator("main")).to_be_visible()
        globals()[visit](page)
        assert not trouble, trouble
        assert requests == {url}, requests


main(*sys.argv[1:])
