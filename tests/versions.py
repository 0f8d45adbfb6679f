"""Made-up state histories: change `objects`, then `save` a version."""

import json
import os

from tests.story import new_id
from tfmend.read.address import parse_address

START, DAY = 1_735_689_600, 86_400  # 2025-01-01


def block(name, triggers="", lifecycle=""):
    rule = f"replace_triggered_by = [{triggers}]" * bool(triggers)
    return f'resource "cloud_vm" "{name}" {{\n  size = var.x\n  lifecycle {{\n    {rule}\n    {lifecycle}\n  }}\n}}\n'


class Versions:
    """Version N is written on day N."""

    def __init__(self, folder):
        self.folder, self.count, self.serial, self.lineage = folder, 0, 0, "one"
        self.objects, self.dependencies, self.destroyed_first = {}, {}, set()
        (folder / "states").mkdir(parents=True)

    def configure(self, *blocks):
        (self.folder / "main.tf").write_text("".join(blocks))
        return self

    def put(self, name, after=None, **values):
        self.objects[name] = self.objects.get(name, {"id": new_id(), "size": "small", "stamp": "one"}) | values
        if after is not None:
            self.dependencies[name] = [f"cloud_vm.{each}" for each in after]
        return self

    def save(self, step=1, deposed=(), tainted=()):
        self.count, self.serial = self.count + 1, self.serial + step
        resources = {}
        for name, values in self.objects.items():
            address = parse_address(f"cloud_vm.{name}")
            item = {"index_key": address.key, "schema_version": 0, "attributes": values}
            item |= {"sensitive_attributes": [], "dependencies": self.dependencies.get(name, [])}
            item |= {"create_before_destroy": name not in self.destroyed_first}
            item |= {"deposed": "0a1b2c3d"} if name in deposed else {"status": "tainted"} if name in tainted else {}
            resources.setdefault(address.name, []).append(item)
        state = {"version": 4, "terraform_version": "1.9.8", "serial": self.serial, "lineage": self.lineage}
        state["resources"] = [
            {"mode": "managed", "type": "cloud_vm", "name": name, "instances": each} for name, each in resources.items()
        ]
        self.path(self.count).write_text(json.dumps(state, indent=2))
        os.utime(self.path(self.count), (START + self.count * DAY,) * 2)
        return self

    def path(self, number):
        return self.folder / "states" / f"{number}.tfstate"
