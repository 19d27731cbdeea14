import re
from collections import Counter


def count(inputs):
    words = re.findall(r"\w+", inputs["text"].lower())
    if not words:
        return {"code": "no_words", "message": "The text has no words in it."}
    keywords = [word for word, _ in Counter(words).most_common(inputs["top"])]
    return {"status": "success", "data": {"keywords": keywords}}
