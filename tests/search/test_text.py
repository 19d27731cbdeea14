import pytest

from skill_registry_server.search.engine.text import MAX_SENTENCES, chinese_share, sentences, terms


@pytest.mark.parametrize(
    "spelling",
    ["cancel order", "Cancelling the ORDERS", "cancelOrder", "\ufeffcancel\r\norder", "ｃａｎｃｅｌ órder"],
)
def test_spellings_of_the_same_words_give_the_same_terms(spelling):
    assert terms(spelling) == (["cancel", "order"], ["cancel order"])


def test_an_identifier_is_a_term_as_well_as_its_words():
    assert terms("get-order s3").words == ["get", "order", "get_order", "s3"]


def test_chinese_is_cut_into_pairs_and_single_characters_are_only_hints():
    assert terms("查订单") == (["查订", "订单"], ["查", "订", "单"])


def test_words_that_say_nothing_are_dropped():
    assert terms("Could you please? 你好，请问").words == []


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Refund 3.5 euros.", []),
        ("Please! Check the stock.", []),
        ("Check the stock. Order two.", ["Check the stock.", "Order two."]),
        ("Check the stock, then order two", ["Check the stock", "then order two"]),
        ("查库存，然后下单", ["查库存", "然后下单"]),
    ],
)
def test_a_request_is_split_only_where_it_may_ask_for_several_things(text, expected):
    assert sentences(text) == expected


def test_the_last_sentence_takes_the_excess():
    found = sentences("Check stock. " * 50 + "Refund it.")
    assert len(found) == MAX_SENTENCES
    assert found[-1].endswith("Refund it.")


def test_two_chinese_characters_count_as_one_word():
    assert [chinese_share(text) for text in ("?", "the weather in 北京?", "查库存")] == [0, 0.25, 1]
