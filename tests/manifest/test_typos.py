import pytest

from skill_registry_server.manifest.typos import is_typo


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("Use when teh customer asks.", "Use when the customer asks."),
        ("Trak a parcel untill it arives", "Track a parcel until it arrives."),
        ("Find an order.\n", "find  an order."),
        ("Read the noets of an order.", "Read the notes of an order."),
        ("Apply a dicount to the nuit price.", "Apply a discount to the unit price."),
        ("Dont guess it unless neccesary.", "Don't guess it unless necessary."),
        ("Find the the order.", "Find the order."),
        ("Use when acustomer asks.", "Use when a customer asks."),
        ("发漂号", "发票号"),
        ("客户想核对发漂的金额或台头时使用。", "客户想核对发票的金额或抬头时使用。"),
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
        ("The amount to refund, in USD.", "The amount to refund, in EUR."),
        ("The max price of an item.", "The min price of an item."),
        ("Use to open a support ticket.", "Use to close a support ticket."),
        ("Include cancelled orders.", "Exclude cancelled orders."),
        ("Lists the valid coupons.", "Lists the invalid coupons."),
        ("Orders whose price is > the limit.", "Orders whose price is < the limit."),
        ("查询最近三天的订单。", "查询最近七天的订单。"),
        ("客户想查询订单时使用。", "客户想查询历史订单时使用。"),
        ("客户想查询某个订单时使用。", "客户想删除某个订单时使用。"),
        ("订单已经付款时使用。", "订单已经付款时不使用。"),
    ],
)
def test_a_few_characters_that_turn_the_meaning_are_no_typo(old, new):
    assert not is_typo(old, new)
