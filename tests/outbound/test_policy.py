"""The policy is a pure function: nothing here resolves a name or opens a socket."""

import pytest

from skill_registry_server.outbound.policy import SETTING, AddressPolicy, host_matches

NEVER = ["169.254.169.254", "::ffff:169.254.169.254", "64:ff9b::a9fe:a9fe", "fe80::1", "224.0.0.1", "ff02::1"]
NEVER += ["0.0.0.0", "0.1.2.3", "::", "255.255.255.255", "fd00:ec2::254"]


@pytest.mark.parametrize("address", NEVER)
def test_some_addresses_are_never_allowed(address):
    for allow_list in ([], ["0.0.0.0/0", "::/0", "*"]):
        assert AddressPolicy(allow_list, loopback=True).why_blocked("host", address)


@pytest.mark.parametrize("address", ["10.0.0.5", "192.168.1.1", "fd12::1", "203.0.113.9"])
def test_private_and_public_addresses_work_by_default(address):
    assert AddressPolicy(loopback=False).why_blocked("host", address) is None


@pytest.mark.parametrize("address", ["127.0.0.1", "127.9.9.9", "::1", "::ffff:127.0.0.1"])
def test_loopback_works_only_while_the_registry_listens_on_it(address):
    assert AddressPolicy(loopback=True).why_blocked("host", address) is None
    assert SETTING in AddressPolicy(loopback=False).why_blocked("host", address)


def test_an_allow_list_replaces_the_default():
    policy = AddressPolicy(["10.1.0.0/16", "*.shop.internal", "127.0.0.1"], loopback=False)
    assert policy.why_blocked("any", "10.1.2.3") is None
    assert policy.why_blocked("Orders.Shop.Internal", "10.9.9.9") is None
    assert policy.why_blocked("localhost", "127.0.0.1") is None
    assert SETTING in policy.why_blocked("shop.internal.example", "10.2.0.1")


def test_host_patterns():
    assert host_matches("https://a.pay.example/x", ["*.pay.example"])
    assert host_matches("https://pay.example", ["pay.example:443"])
    assert host_matches("http://[::1]:8000/", ["[::1]:8000"])
    assert not host_matches("https://pay.example:8443", ["pay.example:443"])
    assert not host_matches("https://evil.example/?.pay.example", ["*.pay.example"])
    assert not host_matches("https://a.pay.example.evil.example", ["*.pay.example"])
