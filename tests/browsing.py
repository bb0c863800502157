"""What a person does on the playground, and what they then see."""

from playwright.sync_api import expect

expect.set_options(timeout=60_000)
PHONE = {"size": (360, 740), "is_mobile": True, "has_touch": True}


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def fill(page, **values):
    """By id, with each hyphen of one written as a double underscore."""
    for name, value in values.items():
        page.locator(f"#{name.replace('__', '-')}").fill(value)


def paste(page, field, text):
    page.evaluate("text => navigator.clipboard.writeText(text)", text)
    page.locator(f"#{field}").press("Control+V")


def unfold(page):
    for summary in page.locator("#request details:not([open]) summary").element_handles():
        summary.click()


def chips(page, field):
    return page.locator(f".field:has(#{field}) li button:first-child")


def error_beside(page, field):
    return page.locator(f".field:has(#{field})").get_by_role("alert")


def finished(page):
    expect(page.get_by_role("status")).not_to_have_text("Writing…")
    assert page.inner_text("#status").startswith("Constraints met"), page.locator("#error").all_inner_texts()


def sent(page, action):
    """The request that `action` makes first, once its text is written."""
    with page.expect_request(lambda request: request.url.endswith(("/generate", "/completions"))) as made:
        action()
    finished(page)
    return made.value


def generate(page):
    return sent(page, page.locator("#generate").click).post_data_json


def copied(page):
    button(page, "Copy as curl").click()
    expect(page.locator("#curl")).to_be_visible()
    expect(page.get_by_role("status")).to_contain_text("Copied")
    return page.evaluate("navigator.clipboard.readText()")
