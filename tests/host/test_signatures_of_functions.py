import pytest

INPUT = [{"name": "day", "type": "string", "required": True}, {"name": "tone", "type": "string"}]


@pytest.mark.parametrize(
    ("method", "source"),
    [
        ("run", "def run(day, tone): return [day, tone]"),
        ("run", "def run(day, /, *, tone=None): return [day, tone]"),
        ("run", "def run(**given): return [given['day'], given.get('tone')]"),
        ("run", "def run(inputs): return [inputs['day'], inputs.get('tone')]"),
        ("run", "def run(inputs=None, context=None): return [inputs['day'], context.get('tone')]"),
        ("run", "async def run(day: 'Unimported', tone: str = None): return [day, tone]"),
        ("run", "class Digest:\n    def run(self, inputs: dict): return [inputs['day'], None]"),
        ("Digest.run", "class Digest:\n    async def run(self, day, tone=None): return [day, tone]"),
        ("Digest.run", "class Digest:\n    @staticmethod\n    def run(day, tone=None): return [day, tone]"),
        ("digest.run", "class Digest:\n    def run(self, day, tone): return [day, tone]\ndigest = Digest()"),
    ],
)
def test_each_style_of_function_gets_its_arguments(load, method, source):
    outcome = load(source, method, input=INPUT)(day="Monday")
    assert (outcome.code, outcome.data) == ("ok", ["Monday", None])


def test_values_arrive_as_their_hints_say_and_leave_as_json(load):
    call = load(
        """
        import datetime, decimal, pydantic
        from skill_registry import skill

        class Line(pydantic.BaseModel):
            count: int = pydantic.Field(gt=0)

        @skill
        def run(day: datetime.date, line: Line, context):
            return {"status": "ok", "next": day + datetime.timedelta(line.count), "user": context["user"]}
        """,
        parameters={"day": {"type": "string"}, "line": {"type": "object"}},
    )
    outcome = call({"user": "张三"}, day="2024-02-28", line={"count": 1})
    assert (outcome.code, outcome.data) == ("ok", {"status": "ok", "next": "2024-02-29", "user": "张三"})
    refusal = call({}, day="2024-02-28", line={"count": 0})
    assert (refusal.code, refusal.message) == ("refused", "line.count: Input should be greater than 0")


def test_a_script_imports_its_neighbours_even_one_named_app(load):
    source = "import app\nfrom . import rates\ndef run(): return app.NAME + rates.NAME"
    assert load(source, files={"app.py": b"NAME = 'a'", "rates.py": b"NAME = 'b'"})().data == "ab"


@pytest.mark.parametrize(
    ("source", "reason"),
    [
        ("import absent_package", "No module named 'absent_package'"),
        ("def other(): pass", "no function or method `run`"),
        ("class A:\n    def run(self): pass\nclass B:\n    def run(self): pass", "write `A.run` or `B.run`"),
    ],
)
def test_a_script_that_cannot_load_says_why(load, source, reason):
    outcome = load(source)()
    assert outcome.code == "import_failed"
    assert reason in outcome.detail
