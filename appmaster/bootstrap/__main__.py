"""Starts a master or an agent: `python -m appmaster.bootstrap PROGRAM ENGINE ARGUMENT...`

PROGRAM is `appmaster.master` or `appmaster.agent`, and the arguments are the engine's. In a shipped runtime
no extension module can be imported before `main` has begun, so this file imports only the standard library.
"""

import gc
import os
import sys
from importlib.machinery import ExtensionFileLoader, ModuleSpec

_EXTENSIONS = f"{sys.prefix}/extensions"  # as in `packaging.runtime_layout`


class _ShippedExtensions:
    """Finds the extension modules of the packages in a shipped runtime's zip file."""

    @staticmethod
    def find_spec(name: str, *_: object) -> ModuleSpec | None:
        path = f"{_EXTENSIONS}/{name}.so"
        return (
            ModuleSpec(name, ExtensionFileLoader(name, path), origin=path) if os.path.exists(path) else None
        )


def main(program: str, engine: str, *arguments: str) -> None:
    gc.disable()  # imports make no garbage; `tasks.prepare_process` turns it on again
    if os.path.isdir(_EXTENSIONS):
        sys.meta_path.insert(0, _ShippedExtensions)
    from appmaster.engines import registry

    node = registry.module(engine, "node")
    settings_file = node.prepare(program, arguments)
    if program == "appmaster.master":
        from appmaster.bootstrap import master

        master.run(settings_file, registry.module(engine, "allocator").connect)
    else:
        from appmaster.bootstrap import agent

        runs_in_image = registry.images(engine) is registry.Images.NATIVE
        hooks = getattr(node, "agent_hooks", None)
        agent.run(settings_file, node.watchdog, node.open_register, hooks, runs_in_image=runs_in_image)


if __name__ == "__main__":
    main(*sys.argv[1:])
