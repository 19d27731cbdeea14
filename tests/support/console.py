"""The console without a browser, for what HTTP alone can show."""

import html
import re

from tests.support.world import Client


class Console(Client):
    def __init__(self, url):
        super().__init__(url)
        self.follow_redirects = True

    @property
    def csrf(self):
        return re.search(r'name="csrf" value="(\w+)"', self.get("/console/sign-in").text)[1]

    def send_form(self, path, files=None, **fields):
        return self.post(f"/console{path}", data={"csrf": self.csrf, **fields}, files=files)

    @property
    def is_signed_in(self):
        return self.get("/console").url.path == "/console"

    def crawl(self, *starts):
        """Every page that links lead to, once for each set of query parameters."""
        waiting, seen = ["/console", *starts], set()
        for path in waiting:
            if (shape := re.sub(r"=[^&]*", "", path)) not in seen:
                seen.add(shape)
                response = self.get(path)
                yield path, response
                links = re.findall(r'<a [^>]*href="(/console[^"#]*)', response.text)
                waiting += map(html.unescape, links)


def text_of(response):
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", response.text)).split())
