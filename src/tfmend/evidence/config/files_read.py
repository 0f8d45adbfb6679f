"""Which files an expression reads.

In the module at modules/app, `templatefile("${path.module}/${var.role}.tpl", {})` reads a file that matches the
pattern `modules/app/*.tpl`. A pattern starts at the root module, and its star also matches a slash.
"""

import posixpath
import re
from collections.abc import Iterator

from tfmend.evidence.config.expressions import calls_in, sources_in, words_of
from tfmend.evidence.config.modules import Config
from tfmend.evidence.config.tokens import interpolations
from tfmend.lazy import pattern

ANY_FILE = "*"
"""The pattern of a path that only the engine can work out, as in `file(var.path)`."""
_READS_A_FILE = pattern(r"templatefile|file(?:base64)?(?:md5|sha1|sha256|sha512)?")


def files_read_by(source: str, module_folder: str) -> Iterator[str]:
    for function, arguments in calls_in(source) if "file" in source else ():
        if _READS_A_FILE.fullmatch(function):
            yield _pattern(words_of(arguments), module_folder)


def files_read_in(config: Config) -> set[str]:
    """The patterns of all the files that a configuration reads."""
    return {
        found
        for module in set(config.modules.values())
        for labels in module.blocks
        if any(re.search(_READS_A_FILE.pattern + r"\s*\(", text) for text in module.texts(labels))
        for source in sources_in(module.body(labels))
        for found in files_read_by(source, module.folder)
    }


def source_files_of(config: Config) -> set[str]:
    """The patterns of the configuration's own files."""
    endings = ("*.tf", "*.tf.json", "*.tofu", "*.tofu.json")
    folders = {module.folder for module in config.modules.values()}
    return {posixpath.normpath(f"{folder}/{ending}") for folder in folders for ending in endings}


def _pattern(arguments: list[str], module_folder: str) -> str:
    if not (arguments and arguments[0].startswith('"') and arguments[1:2] in ([], [","])):
        return ANY_FILE
    path, folders = arguments[0][1:-1], {"path.module": module_folder, "path.root": ".", "path.cwd": "."}
    for code in list(interpolations(path)):
        path = path.replace(f"${{{code}}}", folders.get(code.strip(), "*"))
    could_be_anywhere = path.startswith("*") or "{" in path
    return ANY_FILE if could_be_anywhere else posixpath.normpath(path)
