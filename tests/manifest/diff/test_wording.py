import pytest

from app.manifest.diff.wording import is_typo


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("Use when teh customer asks.", "Use when the customer asks."),
        ("Trak a parcel untill it arives", "Track a parcel until it arrives."),
        ("Find an order.\n", "find  an order."),
        ("Read the noets of an order.", "Read the notes of an order."),
        ("客户想核对发漂的金额时使用。", "客户想核对发票的金额时使用。"),
    ],
)
def test_a_few_characters_are_a_typo(old, new):
    assert is_typo(old, new)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("Use when the order is paid.", "Use when the order is not paid."),
        ("Lists the paid orders.", "Lists the unpaid orders."),
        ("It can be used for refunds.", "It can't be used for refunds."),
        ("Refunds up to 50 euros.", "Refunds up to 500 euros."),
        ("Look up an order.", "Cancel an order."),
        ("Buy", "Pay"),
        ("客户想查询某个订单时使用。", "客户想删除某个订单时使用。"),
        ("订单已经付款时使用。", "订单已经付款时不使用。"),
    ],
)
def test_a_few_characters_that_turn_the_meaning_are_no_typo(old, new):
    assert not is_typo(old, new)
