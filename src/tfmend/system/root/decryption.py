"""Reading a state file that OpenTofu has encrypted, such as the errored.tfstate of a root with `encryption`.

No command of the engine takes such a file as an argument, not even `state push`. But `state pull` decrypts a local
state. So tfmend makes a temporary root module that has only the encryption settings, with the file as its state.
"""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from tfmend.errors import TfmendError
from tfmend.read.config.modules import SOURCE_FILE, Module
from tfmend.read.config.scanner import outline
from tfmend.read.engines import TOFU
from tfmend.read.state import State, read_state
from tfmend.recover.planning.choices import VAR_FILE
from tfmend.system.engine import Engine
from tfmend.system.root.config import has_config, root_module_in

_decrypted: dict[bytes, bytes] = {}
"""The plain text of each file that was decrypted. Deriving the key is slow, and the result must stay off the disk."""


def decrypted_state(path: Path, engine: Engine) -> State | None:
    """The state in an encrypted file. None if the file does not lie in a root module, whose settings would open it."""
    root, data = path.parent.absolute(), path.read_bytes()
    if not has_config(root):
        return None
    try:
        _decrypted[data] = _decrypted.get(data) or _pull(root, data, engine)
    except TfmendError:
        problem = "it is an encrypted state that a run could not save, and OpenTofu could not decrypt it"
        step = "Give the passphrase as that run had it. If the backend has this state already, move the file away."
        raise TfmendError(str(path), problem, step) from None
    return read_state(str(path), _decrypted[data])


def _pull(root: Path, data: bytes, engine: Engine) -> bytes:
    with TemporaryDirectory(prefix="tfmend-") as name:
        folder = Path(name)
        for entry in root.iterdir():  # the settings may read .tfvars files or key files
            if not (SOURCE_FILE.fullmatch(entry.name) or entry.name.startswith((".terraform", "terraform.tfstate"))):
                (folder / entry.name).symlink_to(entry)
        (folder / "main.tf").write_text("\n".join(_settings(root_module_in(root))), encoding="utf-8")
        (folder / "terraform.tfstate").write_bytes(data)
        variables = [
            VAR_FILE + str(root / flag.removeprefix(VAR_FILE)) if flag.startswith(VAR_FILE) else flag
            for flag in engine.variables
        ]
        program = engine.program if not engine.is_terragrunt and engine.name() == TOFU else TOFU
        elsewhere = replace(engine, program=program, folder=folder, variables=variables)
        return elsewhere.with_env({"TF_WORKSPACE": "default", "TF_DATA_DIR": ".terraform"}).capture("state", "pull")


def _settings(module: Module) -> Iterator[str]:
    """The source of the module's `encryption` blocks, and of the variables and locals that those may use."""
    for labels, blocks in module.blocks.items():
        for block in (block for _, block in blocks if block.json_body is None):
            if labels == ("terraform",):
                inner = (nested for nested in outline(block.text[1:-1]) if nested.labels == ("encryption",))
                yield from (f"terraform {{\nencryption {nested.text}\n}}" for nested in inner)
            elif labels[0] in ("variable", "locals"):
                yield f"{' '.join(labels)} {block.text}"
