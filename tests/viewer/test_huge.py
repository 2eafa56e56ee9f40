"""A page past the limit on its ops, in which the later blocks of a repeat stay closed."""

import pytest

import opscope
from benchmarks.transformer_hlo import transformer_hlo
from tests.helpers.support import BERT


@pytest.fixture(autouse=True)
def every_page_is_huge(monkeypatch):
    monkeypatch.setenv("OPSCOPE_MAX_PAGE_OPS", "10")


def test_an_op_in_a_later_block_is_found_and_its_block_leads_to_the_first(show):
    page = show(opscope.draw(BERT))
    assert "only the first block of a repeat opens" in page.text("#details")
    page.jump("op:Softmax scope:layer.7")
    assert page.text("#details h2").startswith("Softmax") and "layer.7" in page.text("#details")
    assert "layer.7" in page.selected().text_content()
    page.tab.locator("#query").blur()
    page.selected().dblclick()
    assert "layer.0" in page.text("#details h2")


def test_its_counts_and_sums_are_those_of_the_whole_page(show, monkeypatch):
    def figures(model, **options):
        page = show(opscope.draw(model, **options))
        page.tab.locator("#outline-rows li .figure").first.wait_for()
        return page.all("#outline-rows li:nth-child(-n+3) .figure").all_text_contents()

    cases = [(BERT, {}), (BERT, {"heat": "flops"}), (transformer_hlo(400), {})]
    elided = [figures(model, **options) for model, options in cases]
    monkeypatch.delenv("OPSCOPE_MAX_PAGE_OPS")
    assert elided == [figures(model, **options) for model, options in cases]
