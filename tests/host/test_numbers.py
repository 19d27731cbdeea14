from decimal import Decimal

ONE = "1.000000000000000001"
SOURCE = """
    from decimal import Decimal

    def run(plain, exact: Decimal, rough: float):
        return [plain, exact, rough]
    """


def test_a_number_is_rounded_only_for_a_parameter_typed_float(load):
    call = load(SOURCE, parameters={name: {"type": "number"} for name in ("plain", "exact", "rough")})

    def outcome(plain, exact, rough):
        arguments = f'{{"plain":{plain},"exact":{exact},"rough":{rough}}}'
        return call.loop.run(call.runner.call(arguments.encode()))

    assert outcome(ONE, ONE, ONE).data == [Decimal(ONE), ONE, 1.0]
    assert outcome("1e400", "0.1", "0.1").data == [Decimal("1e400"), "0.1", 0.1]
    assert outcome(1, 1, "1e400").message == "rough: is too large for a float"
