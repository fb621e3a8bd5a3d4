"""Asks rtdump what holds the memory."""

import json


def memory(rtdump, core, *arguments, **options):
    result = rtdump.run("memory", "--json", *arguments, core, **options)
    assert result.returncode in (0, 1), result.stderr
    return json.loads(result.stdout)


def warnings(usage):
    return [finding for finding in usage["findings"] if finding["severity"] == "warning"]
