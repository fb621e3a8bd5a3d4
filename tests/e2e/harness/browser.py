"""Opens a page in Chromium, with no network. A probe is a script that fills the object `seen`."""

import html
import json
import re
import subprocess

ANSWER = """<script>
onload = () => {
  const result = JSON.stringify({...seen, title: document.title});
  document.body.replaceChildren(Object.assign(document.createElement('output'), {textContent: result}));
};
</script>"""
OFFLINE = ("--disable-background-networking", "--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND")


def in_browser(page, probe, tmp_path):
    (tmp_path / "page.html").write_text(page + probe + ANSWER)
    options = ["--headless", "--no-sandbox", "--disable-gpu", f"--user-data-dir={tmp_path / 'profile'}", *OFFLINE]
    command = ["chromium", *options, "--dump-dom", (tmp_path / "page.html").as_uri()]
    document = subprocess.run(command, capture_output=True, text=True, timeout=120, check=True).stdout
    return json.loads(html.unescape(re.search("<output>(.*)</output>", document, re.DOTALL)[1]))
