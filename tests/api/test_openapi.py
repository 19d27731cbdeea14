import json
import re

from skill_registry_server.api.application import rest_api
from skill_registry_server.validation.validator import Validator


def test_every_json_body_has_an_example_that_fits_its_schema():
    document = rest_api().openapi()
    schemas = document["components"]["schemas"]
    for path, operations in document["paths"].items():
        for operation in operations.values():
            if body := operation.get("requestBody", {}).get("content", {}).get("application/json"):
                schema = schemas.get(body["schema"].get("$ref", "").rpartition("/")[2], body["schema"])
                parts = [schemas[name] for name in re.findall(r"/schemas/([\w-]+)", json.dumps(schema))]
                assert '"example' in json.dumps([body, schema, parts]), path
                validator = Validator(schema | {"components": document["components"]})
                assert all(map(validator.is_valid, schema.get("examples", ()))), path


def test_every_operation_documents_the_real_shape_of_its_errors():
    for path, operations in rest_api().openapi()["paths"].items():
        for operation in operations.values():
            assert "422" not in operation["responses"], path
            shape = "Answer" if path == "/v1/invoke" else "Problem"
            assert f"/schemas/{shape}" in json.dumps(operation["responses"]["4XX"]), path
