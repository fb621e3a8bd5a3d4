"""A job in the layout of runfo, and loopback servers that offer it as Helix and its blob storage do."""

import contextlib
import io
import json
import os
import threading
import zipfile
from collections import Counter
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, quote, unquote, urlsplit

JOB = "0f1e2d3c-0000-4000-8000-00000000abcd"


def add_work_item(job, name, dump):
    """Files are named as Helix names them."""
    folder = job / "workitems" / name
    folder.mkdir(parents=True)
    pid = dump.answers["pid"]
    os.link(dump.core, folder / (f"core.1000.{pid}" if dump.producer == "kernel" else f"coredump.{pid}.dmp"))
    (folder / "console.0a1b2c3d.log").write_bytes(dump.log.read_bytes())
    return folder


def zip_of(files):
    """`files` maps names to bytes."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, contents in files.items():
            archive.writestr(name, contents)
    return buffer.getvalue()


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def do_GET(self):
        self.route = unquote(urlsplit(self.path).path)
        self.server.requests.append((self.route, dict(self.headers)))
        self.server.visits[self.route] += 1
        with contextlib.suppress(ConnectionError):
            self.server.answer(self)

    def reply(self, status, body=b"", sent=None, **headers):
        """With `sent`, the connection breaks after that many bytes."""
        self.send_response(status)
        for name, value in {"Content_Length": len(body), **headers}.items():
            self.send_header(name.replace("_", "-"), str(value))
        self.end_headers()
        self.wfile.write(body[:sent])
        self.close_connection = sent is not None

    def reply_file(self, contents, sent=None, etag='"1"'):
        if self.headers["If-None-Match"] == etag:
            self.reply(304)
        elif self.headers["Range"] and self.headers["If-Range"] in (None, etag):
            start = int(self.headers["Range"].removeprefix("bytes=").removesuffix("-"))
            span = f"bytes {start}-{len(contents) - 1}/{len(contents)}"
            self.reply(206, contents[start:], sent, ETag=etag, Content_Range=span)
        else:
            self.reply(200, contents, sent, ETag=etag)


@contextlib.contextmanager
def serve(answer):
    """A server on a free loopback port. It has `url`, `requests` and `visits`."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.answer, server.requests, server.visits = answer, [], Counter()
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


def serve_files(files):
    def answer(request):
        request.reply(*((200, files[request.route].read_bytes()) if request.route in files else (404,)))

    return serve(answer)


class Helix:
    """`items` maps a work item's name to its files, which map names to a path or bytes.

    Links lead to the API, which redirects to a second server with a signature. With `flaky`, the first listing of the
    job is refused with 429, the first of its first work item with 503, and the first download of each dump is cut.
    """

    def __init__(self, items, *, token=None, flaky=False, payloads=None):
        self.items, self.token, self.flaky, self.payloads = items, token, flaky, payloads or {}
        self.stack = contextlib.ExitStack()

    @staticmethod
    def items_of(job):
        return {item.name: {file.name: file for file in item.iterdir()} for item in (job / "workitems").iterdir()}

    def __enter__(self):
        self.api = self.stack.enter_context(serve(self.answer_api))
        self.blobs = self.stack.enter_context(serve(self.answer_blob))
        self.url = f"{self.api.url}/api/jobs/{JOB}"
        return self

    def __exit__(self, *_):
        self.stack.close()

    def blob_url(self, name):
        return f"{self.blobs.url}/blob?name={quote(name, safe='')}&sig=SIGNATURE"

    def answer_api(self, request):
        versioned = "/2019-06-17/" in request.route or "api-version=2019-06-17" in request.path
        _, found, route = request.route.partition(f"/jobs/{JOB}/")
        first = self.flaky and self.api.visits[request.route] == 1
        _, item, action = (*route.split("/"), None, None)[:3]
        if self.token and request.headers["Authorization"] != f"token {self.token}":
            return request.reply(401, b'{"Message": "Authorization has been denied"}')
        if not found or not versioned or (item and item not in self.items):
            return request.reply(404, b'{"Message": "Not found"}')
        if action == "link":
            name = parse_qs(urlsplit(request.path).query)["name"][0]
            return request.reply(302, Location=self.blob_url(f"{item}/{name}"))
        if action == "console":
            return request.reply(302, Location=self.blob_url(f"{item}/console"))
        if first and (route == "workitems" or item == min(self.items)):
            return request.reply(503 if item else 429, b"busy")
        return request.reply(200, json.dumps(self.listing(route, item)).encode())

    def listing(self, route, item):
        if route == "details":
            return {"Name": JOB, "JobList": self.blob_url("joblist")}
        if route == "workitems":
            names = [*self.items, "HelixController Work Queueing"]
            return [{"Name": name, "Job": JOB, "State": "Finished", "ExitCode": 0} for name in names]
        link = f"{self.url}/workitems/{quote(item)}/link?api-version=2019-06-17&name="
        return [{"Name": name, "Link": link + quote(name)} for name in self.items[item] if name != "console"]

    def job_list(self):
        shared = {f"{self.blobs.url}/{name}": "" for name in self.payloads if name not in self.items}
        return [
            {
                "WorkItemId": item,
                "PayloadUri": f"{self.blobs.url}/{item}" if item in self.payloads else None,
                "CorrelationPayloadUrisWithDestinations": shared,
            }
            for item in self.items
        ]

    def answer_blob(self, request):
        if request.route != "/blob":
            return request.reply_file(self.payloads[request.route[1:]])
        name = parse_qs(urlsplit(request.path).query)["name"][0]
        if name == "joblist":
            return request.reply_file(json.dumps(self.job_list()).encode())
        item, _, file = name.partition("/")
        contents = self.items[item].get(file)
        if contents is None:
            return request.reply(404)
        contents = contents if isinstance(contents, bytes) else contents.read_bytes()
        self.blobs.visits[name] += 1
        cut = self.flaky and file.startswith("core") and self.blobs.visits[name] == 1
        return request.reply_file(contents, len(contents) // 3 if cut else None)
