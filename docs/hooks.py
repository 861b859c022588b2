"""MkDocs hooks: put the commands' help into the site, and give it a page for each linked file outside ``docs/``."""

import os
import re
import subprocess
import sys
from pathlib import Path

from mkdocs.structure.files import File

DOCS = Path(__file__).resolve().parent
ROOT = DOCS.parent
COMMANDS_MARK = "<!-- the commands' help -->"
CODE_OR_LINK = re.compile(r"^```.*?^```$|\]\((?!\w+:)(?P<target>[^)#\s]+)", re.MULTILINE | re.DOTALL)


def on_files(files, config):
    """Point the pages' links into the site, and add the files that they lead to."""
    linked = []
    for page in files.documentation_pages():
        text = relink(page.content_string, DOCS / page.src_uri, linked)
        if COMMANDS_MARK in text:
            text = text.replace(COMMANDS_MARK, commands_help())
        page.content_string = text
    while linked:
        path = linked.pop()
        if site_path(path) not in files.src_uris:
            text = "---\nsearch: {exclude: true}\n---\n" + relink(as_markdown(path), path, linked)
            files.append(File.generated(config, site_path(path), content=text))
    return files


def site_path(path):
    """Where a file or folder of the repository lies among the site's sources."""
    if path.is_relative_to(DOCS):
        return path.relative_to(DOCS).as_posix()
    # MkDocs hides names that begin with a dot, and takes README.md for an index.
    parts = [part.lstrip(".") for part in path.relative_to(ROOT).parts]
    return f"repository/{'/'.join(parts)}.md"


def relink(text, source, linked):
    """Return the Markdown of ``source`` with links that work in the site. Paths outside docs/ go into ``linked``."""
    folder = source if source.is_dir() else source.parent

    def replace(match):
        if not match["target"]:
            return match[0]
        path = (folder / match["target"]).resolve()
        if not path.exists() or not path.is_relative_to(ROOT):
            return match[0]  # MkDocs reports it
        if not path.is_relative_to(DOCS):
            linked.append(path)
        return "](" + Path(os.path.relpath(site_path(path), Path(site_path(source)).parent)).as_posix()

    return CODE_OR_LINK.sub(replace, text)


def as_markdown(path):
    """A page that shows a file's text, or lists a folder."""
    title = f"# `{path.relative_to(ROOT).as_posix()}`\n\n"
    if path.is_dir():
        names = sorted(child.name for child in path.iterdir() if not child.name.startswith((".", "__pycache__")))
        return title + "".join(f"- [`{name}`]({name})\n" for name in names)
    try:
        text = path.read_text(encoding="utf-8")
    except UnicodeDecodeError:
        return title + "This binary file is in the repository.\n"
    if path.suffix == ".md":
        return text
    return f"{title}````{path.suffix.lstrip('.') or 'text'}\n{text}\n````\n"


def commands_help():
    """The help of each command as Markdown, without the summary that Typer puts first."""
    command = [sys.executable, "-m", "typer", "aces_gym.cli", "utils", "docs", "--name", "aces-gym"]
    text = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
    return text[text.index("\n## ") :]
