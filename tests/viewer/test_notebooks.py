"""The page in a real JupyterLab: as a cell's output, and as a file in a tab."""

from xml.etree import ElementTree

import pytest

import opscope
from tests.helpers.support import BERT, Svg, corpus, need
from tests.viewer.driver import READABLE_TEXTS
from tests.viewer.jupyter import PATIENCE, jupyter_lab


def write_notebook(path, *cells):
    nbformat = need("nbformat")
    kernel = {"name": "python3", "display_name": "Python 3"}
    nbformat.write(nbformat.v4.new_notebook(cells=cells, metadata={"kernelspec": kernel}), path)


def executed(result):
    v4 = need("nbformat").v4
    output = v4.new_output("execute_result", result._repr_mimebundle_(), execution_count=1)
    return v4.new_code_cell("result", outputs=[output], execution_count=1)


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    folder = tmp_path_factory.mktemp("jupyter")
    (folder / "files").mkdir()
    return folder


@pytest.fixture(scope="module")
def server(home):
    with jupyter_lab(home) as address:
        yield address


@pytest.fixture
def lab(browser, server):
    """Opens a file in a workspace of its own, and returns the browser's tab."""
    url, token = server
    with browser.new_context(viewport={"width": 1400, "height": 1000}) as context:
        context.set_default_timeout(PATIENCE * 1000)

        def open_file(name):
            tab = context.new_page()
            tab.goto(f"{url}lab/workspaces/{name.partition('.')[0]}/tree/{name}?token={token}")
            tab.wait_for_selector(f".lm-TabBar-tab.jp-mod-current:has-text('{name}')")
            tab.wait_for_selector("#jupyterlab-splash", state="detached")
            return tab

        yield open_file


def frame_of(tab, selector):
    inside = tab.frame_locator(selector)
    inside.locator(".surface > g").first.wait_for(state="attached")
    return inside


def saved(tab, frame, choice):
    frame.locator("#save").click()
    with tab.expect_download() as download:
        frame.locator("#save-choices button").nth(choice).click()
    frame.locator("dialog[open]").wait_for(state="detached")
    return download.value.path().read_text("utf-8")


def find_and_trace(tab, frame):
    frame.locator("#query").fill("op:Softmax scope:layer.6")
    tab.keyboard.press("Enter")
    tab.keyboard.press("u")
    frame.locator("#trace", has_text="Upstream of Softmax").wait_for()


def test_a_cells_output_has_dialogs_that_close_and_saves_a_copy_that_opens(lab, home, show):
    cell = need("nbformat").v4.new_code_cell(f"import opscope\nopscope.draw({str(BERT)!r})")
    write_notebook(home / "files/run.ipynb", cell)
    tab = lab("run.ipynb")
    tab.evaluate("jupyterapp.shell.currentWidget.sessionContext.ready")
    tab.evaluate("jupyterapp.commands.execute('notebook:run-all-cells').then(() => {})")
    frame = frame_of(tab, ".jp-OutputArea iframe")
    assert not tab.locator(".opscope-still").is_visible()
    find_and_trace(tab, frame)
    for button in ("#help", "#save"):
        frame.locator(button).click()
        frame.locator("dialog[open] .close").click()
        frame.locator("dialog[open]").wait_for(state="detached")
    assert show(saved(tab, frame, 4)).selected_ops() == ["Softmax"]


def test_an_untrusted_notebook_shows_the_picture_or_the_text(lab, home):
    results = opscope.passes(corpus("passes/paddle-conv")), opscope.draw(BERT)
    write_notebook(home / "files/theirs.ipynb", *map(executed, results))
    tab = lab("theirs.ipynb")
    tab.locator(".jp-OutputArea pre", has_text="fc_fuse_pass").wait_for()
    picture = tab.locator(".jp-OutputArea img")
    picture.wait_for()
    assert picture.evaluate("(image) => image.decode().then(() => image.naturalWidth)") > 500
    assert tab.locator(".jp-OutputArea iframe").count() == 0


@pytest.mark.parametrize(("mark", "wanted"), [(None, "encoder"), ("op:Tanh", "Tanh")])
def test_an_output_below_the_fold_opens_at_the_right_place(lab, home, mark, wanted):
    nbformat, name = need("nbformat"), f"mine_{wanted}.ipynb"
    above = [nbformat.v4.new_markdown_cell("A line.\n\n" * 12) for _ in range(30)]
    write_notebook(home / "files" / name, *above, executed(opscope.draw(BERT, mark=mark)))
    notary = nbformat.sign.NotebookNotary(data_dir=str(home / "JUPYTER_DATA_DIR"))
    notary.sign(nbformat.read(home / "files" / name, 4))
    notary.store.close()

    tab = lab(name)
    tab.locator(".jp-RenderedMarkdown p").first.wait_for()
    tab.locator(".jp-OutputArea iframe").wait_for(state="attached")
    tab.evaluate("jupyterapp.shell.currentWidget.content.scrollToItem(30)")
    body = frame_of(tab, ".jp-OutputArea iframe").locator("body")
    assert any(wanted in text for text in body.evaluate(f"() => {READABLE_TEXTS}"))


def test_the_file_in_a_tab_of_its_own(lab, home, show):
    opscope.draw(BERT, home / "files/bert.html")
    tab = lab("bert.html")
    errors = []
    tab.on("pageerror", errors.append)
    tab.context.grant_permissions(["clipboard-read", "clipboard-write"])
    tab.frame_locator(".jp-HTMLViewer iframe").get_by_text("Trust HTML").wait_for()
    tab.get_by_role("button", name="Trust HTML").click()
    frame = frame_of(tab, ".jp-HTMLViewer iframe")
    find_and_trace(tab, frame)
    assert "Softmax" in Svg.text_of(ElementTree.fromstring(saved(tab, frame, 0)))
    assert show(saved(tab, frame, 4)).selected_ops() == ["Softmax"]

    frame.locator("#copy-link").click()
    frame.locator("#notice", has_text="Link copied").wait_for()
    link = tab.evaluate("navigator.clipboard.readText()")
    name, _, fragment = link.partition("#")
    assert show((home / "files" / name).read_text(), f"#{fragment}").selected_ops() == ["Softmax"]
    assert not errors


def test_a_notebook_exported_as_html(show):
    notebook = need("nbformat").v4.new_notebook(cells=[executed(opscope.draw(BERT))])
    html, _ = need("nbconvert").HTMLExporter(template_name="basic").from_notebook_node(notebook)
    tab = show(f"<!doctype html><meta charset=utf-8>{html}", wait=False)
    find_and_trace(tab, frame_of(tab, "iframe"))
    assert not tab.locator("img").is_visible()


@pytest.mark.parametrize("name", ["dark.ipynb", "dark_tab.html"])
def test_the_page_follows_jupyterlabs_theme(lab, home, name):
    cell = need("nbformat").v4.new_code_cell(f"import opscope\nopscope.draw({str(BERT)!r})")
    write_notebook(home / "files/dark.ipynb", cell)
    opscope.draw(BERT, home / "files/dark_tab.html")
    tab = lab(name)

    def choose(theme):
        change = "(theme) => jupyterapp.commands.execute('apputils:change-theme', { theme })"
        tab.evaluate(change, f"JupyterLab {theme}")
        tab.wait_for_selector(f"body[data-jp-theme-name='JupyterLab {theme}']", state="attached")
        tab.wait_for_selector("#jupyterlab-splash", state="detached")

    choose("Dark")
    if name.endswith(".html"):
        tab.get_by_role("button", name="Trust HTML").click()
    else:
        tab.evaluate("jupyterapp.shell.currentWidget.sessionContext.ready")
        tab.evaluate("jupyterapp.commands.execute('notebook:run-all-cells').then(() => {})")
    frame = frame_of(tab, ".jp-OutputArea iframe, .jp-HTMLViewer iframe")
    frame.locator("html[style*='color-scheme: dark']").wait_for(timeout=15_000)
    choose("Light")
    frame.locator("html[style*='color-scheme: light']").wait_for(timeout=15_000)
