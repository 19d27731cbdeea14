import json


def json_lines(path):
    return [json.loads(line) for line in path.read_bytes().splitlines()]
