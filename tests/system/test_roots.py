from pathlib import Path

import pytest

from tfmend.system.root.find_roots import RootKind, find_roots

BACKEND = 'terraform {\n  backend "http" {}\n}\n'


def calls(source):
    return f'module "m" {{\n  source = "{source}"\n}}\n'


def wraps(source):
    return f'terraform {{\n  source = "{source}"\n}}\n'


def names(top, files):
    for name, text in files.items():
        (top / name).parent.mkdir(parents=True, exist_ok=True)
        (top / name).write_text(text)
    return [root.name for root in find_roots(top)]


LAYOUTS = {
    "called modules": ({"main.tf": calls("./a"), "a/x.tf": calls("../b/"), "b/x.tf": "", "c/x.tofu": ""}, [".", "c"]),
    "a call in JSON": ({"a/x.tf.json": '{"module": {"m": {"source": "../b"}}}', "b/x.tf": ""}, ["a"]),
    "a registry's module is no folder": ({"x.tf": calls("a/b/c"), "a/b/c/x.tf": ""}, [".", "a/b/c"]),
    "called, with a state": ({"a/x.tf": calls("../b"), "b/x.tf": "", "b/terraform.tfstate": ""}, ["a", "b"]),
    "called, with a backend": ({"a/x.tf": calls("../b"), "b/x.tf": BACKEND}, ["a", "b"]),
    "broken": ({"a/x.tf": 'module "m" {', "b/x.tf": calls("\\u0000")}, ["a", "b"]),
    "hidden": ({"a/.terraform/modules/m/x.tf": "", "a/.terragrunt-cache/1/2/terragrunt.hcl": "", ".b/x.tf": ""}, []),
    "only kept runs": ({"a/.tfmend/.gitignore": ""}, ["a"]),
    "a unit's source": ({"live/a/terragrunt.hcl": wraps("../../modules//m"), "modules/m/x.tf": BACKEND}, ["live/a"]),
    "from the checkout": ({".git": "", "a/terragrunt.hcl": wraps("${get_repo_root()}/m"), "m/x.tf": ""}, ["a"]),
    "shared settings": ({"terragrunt.hcl": "", "a/terragrunt.hcl": ""}, ["a"]),
    "a shared source": ({"terragrunt.hcl": wraps("m"), "a/terragrunt.hcl": "find_in_parent_folders()"}, ["a"]),
    "a unit in a unit": ({"a/terragrunt.hcl": wraps("m"), "a/b/terragrunt.hcl": wraps("m")}, ["a", "a/b"]),
    "a stack": ({"terragrunt.stack.hcl": "", ".terragrunt-stack/a/terragrunt.hcl": ""}, [".terragrunt-stack/a"]),
}


@pytest.mark.parametrize(("files", "roots"), LAYOUTS.values(), ids=LAYOUTS)
def test_layouts(tmp_path, files, roots):
    assert names(tmp_path, files) == roots


def test_links_give_each_root_once_and_never_loop(tmp_path):
    top = tmp_path / "top"
    names(tmp_path, {"top/z/x.tf": "", "beside/x.tf": "", "unrelated/x.tf": ""})
    for link, target in {"a": "z", "z/up": "..", "above": "..", "self": "self", "out": "../beside"}.items():
        (top / link).symlink_to(target)

    assert names(top, {}) == ["out", "z"]


def test_a_folder_that_cannot_be_listed_is_not_passed_over(tmp_path, monkeypatch):
    (tmp_path / "shut").mkdir()
    listing = Path.iterdir

    def iterdir(path):
        if path.name == "shut":
            raise PermissionError
        return listing(path)

    monkeypatch.setattr(Path, "iterdir", iterdir)

    assert [(root.name, root.kind) for root in find_roots(tmp_path)] == [("shut", RootKind.UNREADABLE)]
