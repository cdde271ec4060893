"""A browser whose user consents at once. As a program it also notes each address that it gets, in $HOME/opened."""

import os
import sys
import urllib.request
from pathlib import Path


def visit(url):
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url) as page:
        return page.read()


def with_browser(project):
    project.env["BROWSER"] = f"{sys.executable} -IS {__file__} %s"
    return project


def opened(project):
    notes = project.home / "opened"
    return notes.read_text().split() if notes.exists() else []


def log_in(project, server, *options, code=0):
    return with_browser(project).run("login", server, *options, code=code)


if __name__ == "__main__":
    with Path(os.environ["HOME"], "opened").open("a") as notes:
        print(sys.argv[1], file=notes)
    visit(sys.argv[1])
