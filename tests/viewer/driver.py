"""The page as a user sees and handles it."""

import re

_TWO_FRAMES = "new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))"
SETTLED = f"""(async () => {{
    do await {_TWO_FRAMES};
    while (document.querySelector("[aria-busy]"));
}})()"""
"""An expression for a promise that the graph, the minimap and the outline are up to date."""

READABLE_TEXTS = """[...document.querySelectorAll(".surface text")].filter((text) => {
    const [box, stage] = [text, text.closest(".stage")].map((e) => e.getBoundingClientRect());
    const [x, y] = [box.x + box.width / 2 - stage.x, box.y + box.height / 2 - stage.y];
    const size = parseFloat(getComputedStyle(text.firstElementChild ?? text).fontSize);
    const isInView = 0 < x && x < stage.width && 0 < y && y < stage.height;
    return isInView && !text.closest(".button") && size * text.getScreenCTM().a >= 9;
}).map((text) => text.textContent)"""
"""An expression for the texts in view on the graph that are 9 pixels high or more."""


class Page:
    def __init__(self, tab):
        self.tab, self.mouse = tab, tab.mouse
        tab.wait_for_selector(".surface > g", state="attached")

    def all(self, selector):
        self.tab.evaluate(SETTLED)
        return self.tab.locator(selector)

    def text(self, selector):
        return self.all(selector).inner_text()

    def press(self, *keys):
        for key in keys:
            self.tab.keyboard.press(key)

    def at_the_top(self):
        """From the overview to the first ops, at reading size."""
        self.press("0", "Home")
        return self

    def click(self, card):
        self.mouse.click(*centre(card))

    def search(self, query):
        self.tab.fill("#query", query)

    def jump(self, query):
        """To the first hit, with the keys free again."""
        self.search(query)
        self.press("Enter", "Escape")

    def step_to(self, number):
        """Along the timeline, one dump at a time."""
        for _ in range(self.all("#timeline .row").count()):
            if (now := int(self.text("#changes h2").split()[0])) != number:
                self.press(">" if now < number else "<")

    def follow(self, text, within="#details"):
        self.all(f"{within} button").filter(has_text=text).first.click()

    def card(self, text, kind="g[data-box]", pane=0):
        """Its outline, which has no more extent than the card."""
        cards = self.all(".surface").nth(pane).locator(kind).filter(has_text=text)
        return cards.first.locator("> :first-child")

    def selected(self, pane=0):
        return self.all(".surface").nth(pane).locator("[data-selected]")

    def selected_ops(self, pane=0):
        return self.selected(pane).evaluate_all("(all) => all.map((card) => card.dataset.op)")

    def selection_centre(self, pane=0):
        return centre(self.selected(pane).first.locator("> :first-child"))

    def is_in_view(self, locator, pane=0):
        x, y = centre(locator)
        stage = self.all(".stage").nth(pane).bounding_box()
        return 0 < x - stage["x"] < stage["width"] and 0 < y - stage["y"] < stage["height"]

    def readable(self):
        self.all("body")
        return self.tab.evaluate(READABLE_TEXTS)

    def landmark(self, text):
        return self.all(".landmark").filter(has_text=re.compile(f"^{re.escape(text)}$")).first

    def outline(self):
        """Each row's name, and then its numbers."""
        return self.all("#outline li").evaluate_all(
            """(rows) => rows.map((row) => [
                row.querySelector(".name").firstChild.textContent,
                ...[...row.querySelectorAll(".figure")].map((figure) => figure.textContent),
            ])"""
        )

    def outline_row(self, name):
        return self.all("#outline li").filter(has_text=re.compile(f"^{re.escape(name)} ")).first

    def section(self, heading):
        """The entries under one heading of the side panel."""
        return self.all(f"#details section:has(> h3:text-is('{heading}')) > ul > li")

    def crumbs(self, pane=0):
        return self.all(".crumbs").nth(pane).locator("button").all_inner_texts()

    def inside(self, expression, argument=None):
        """Evaluates with `viewer`, its first `pane` and `argument` at hand."""
        return self.tab.evaluate(
            f"""async (argument) => {{
                const {{ viewer }} = modules["main.js"];
                const [pane] = viewer.panes;
                return {expression};
            }}""",
            argument,
        )

    @property
    def title(self):
        return self.text("#details h2")

    @property
    def camera(self):
        return self.inside("[pane.camera.x, pane.camera.y, pane.camera.scale]")

    @property
    def fragment(self):
        """From the address bar, once that has caught up."""
        wanted = self.inside("viewer.address.fragment")
        while (found := self.tab.evaluate("location.hash")) != wanted:
            self.tab.evaluate(_TWO_FRAMES)
        return found

    def save(self, choice):
        self.press("s")
        with self.tab.expect_download() as download:
            self.all("#save-choices button").nth(choice).click()
        return download.value.suggested_filename, download.value.path().read_bytes()


def centre(locator):
    box = locator.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
