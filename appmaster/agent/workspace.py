"""What an attempt finds when it starts: its folders, files, environment and the values of references."""

import hashlib
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from msgspec import DecodeError, json

from appmaster.agent import thread_pools
from appmaster.agent.apptainer import IMAGE_PATH, Apptainer
from appmaster.agent.spare_folders import SpareFolders
from appmaster.core.effects import Launch
from appmaster.core.types import Ports
from appmaster.engines import programs
from appmaster.errors import RefusedError
from appmaster.host import data_folders, gpus, workdirs
from appmaster.host.file_pieces import matching_paths
from appmaster.host.files import remove_tree, write_atomically
from appmaster.link.address import Address
from appmaster.link.agent_config import AgentConfig
from appmaster.spec.gpus import VISIBLE_DEVICES
from appmaster.spec.matrix import variable_of
from appmaster.spec.model import INPUTS_FOLDER, Argv, Runnable
from appmaster.spec.resources import reference_values
from appmaster.spec.shell import interpreter_of
from appmaster.spec.text import Secret, Text, conceal, expand
from appmaster.spec.variables import expand_value

_IDENTITY = "APP_ID RUNNABLE INDEX COUNT ATTEMPT RUN_ID HOST LOG_LEVEL DATA_DIR SERIAL MASTER_FILE"


class HostSettings:
    """What all attempts on this agent share, with every path absolute."""

    def __init__(self, config: AgentConfig) -> None:
        self.host = config.host
        self.app_id = config.app_id
        self.app_name = config.app_name
        self.work = os.path.realpath(config.work)
        self.job_work = os.path.realpath(config.scratch or config.work)
        self.data = os.path.abspath(config.data)
        self.bundles = os.path.abspath(config.bundles)
        self.prefixes = {name: os.path.abspath(path) for name, path in config.prefixes.items()}
        given = {**(os.environ if config.inherit else {}), **config.environment}
        # If the application was submitted from inside an instance, drop that instance's variables.
        outer = {programs.MARK, *(f"APPMASTER_{name}" for name in _IDENTITY.split())}
        self.environment = {
            name: value
            for name, value in given.items()
            if value is not None
            and name not in outer
            and not name.startswith(("APPMASTER_PORT_", "APPMASTER_MATRIX_"))
        }
        self.environment["APPMASTER_MASTER_FILE"] = os.path.abspath(config.master_file)
        if config.home:
            self.environment["HOME"] = os.path.abspath(config.home)
        # Python buffers output to a pipe, and loses the buffer when it is killed.
        self.environment["PYTHONUNBUFFERED"] = "1"
        self.runs_in_image = config.runs_in_image


class Workspace:
    def __init__(self, settings: HostSettings, runnable: Runnable, launch: Launch, ports: Ports) -> None:
        self._settings = settings
        self._runnable = runnable
        self.launch = launch
        self._ports = ports
        name = f"{launch.instance}.{launch.workspace}" if launch.workspace else str(launch.instance)
        work = settings.job_work if runnable.kind == "job" else settings.work
        self.folder = runnable.workdir or f"{work}/{name}"
        self.is_scratch = work != settings.work and not runnable.workdir
        self._data = f"{data_folders.folder_of(runnable, settings.app_id) or settings.data}/{launch.instance}"
        self.gpus = gpus.ids_at(launch.gpus, settings.environment)
        self.image = "" if settings.runs_in_image else runnable.image  # for Apptainer
        self._scripts: set[Path] = set()
        self.values = {
            "self.app_name": settings.app_name,
            "self.app_id": settings.app_id,
            "self.index": str(launch.instance.number),
            "self.count": str(launch.count),
            "self.attempt": str(launch.attempt),
            "self.data_dir": self._data,
            "self.host": settings.host,
            **reference_values(runnable.resources),
            **{f"self.matrix.{key}": value for key, value in launch.matrix.items()},
            **{f"self.port.{name}": str(port) for name, port in ports.items()},
        }

    def make_folders(self, spares: SpareFolders) -> None:
        if self._runnable.data:
            if self.launch.has_data and not os.path.isdir(self._data):
                raise RefusedError(data_folders.gone(self._data, str(self.launch.instance)))
            owner = data_folders.Owner(self._settings.app_name, self._settings.app_id)
            data_folders.claim(self._runnable, owner, take_over=False)
        for folder in [self._data] if self._runnable.workdir else [self._data, self.folder]:
            if self._runnable.kind == "job":
                spares.make(folder)
            else:
                os.makedirs(folder, exist_ok=True)

    def holds_data(self) -> bool:
        with suppress(OSError), os.scandir(self._data) as entries:
            return any(entries)
        return False

    @property
    def has_files(self) -> bool:
        """Whether the runnable has files to install, or an earlier version installed some."""
        runnable = self._runnable
        return not runnable.workdir and bool(
            runnable.bundle or runnable.templates or workdirs.was_given_files(self.folder)
        )

    def copy_files(self) -> None:
        """Blocks."""
        templates = {template.target for template in self._runnable.templates}
        workdirs.provide(Path(self.folder), Path(self._settings.bundles), self._runnable.bundle, templates)

    def remove_leftovers(self) -> None:
        """Or an earlier attempt's outputs would be stored as this one's. Blocks."""
        folder, runnable = Path(self.folder), self._runnable
        paths = [path for each in runnable.outputs for path in output_paths(folder, runnable, each)]
        workdirs.remove(folder, paths)
        self.remove_inputs()

    def remove_inputs(self) -> None:
        """With any that were being fetched. Blocks."""
        for pattern in (INPUTS_FOLDER, f".{INPUTS_FOLDER}-*") if self._runnable.inputs else ():
            for path in Path(self.folder).glob(pattern):
                remove_tree(path)

    @property
    def needs_tidying(self) -> bool:
        """Whether such working directories pile up: one for each index of a job, or for each replacement."""
        runnable = self._runnable
        piles_up = (runnable.kind == "job" and not self.is_scratch) or runnable.rollout.start_first
        return bool(runnable.inputs or (runnable.bundle and piles_up))

    def tidy(self) -> None:
        """Blocks."""
        with suppress(OSError):
            self.remove_inputs()
            if self._runnable.kind == "job" or self._runnable.rollout.start_first:
                workdirs.tidy(Path(self.folder), Path(self._settings.bundles))

    def remove_empty_folders(self, spares: SpareFolders) -> None:
        """Only those that appmaster has named, and that a next attempt would make again."""
        if not self._runnable.data:
            spares.remove_if_empty(self._data)
        if not self._runnable.workdir and spares.remove_if_empty(self.folder):
            workdirs.note_removed(self.folder)

    def remove_scripts(self) -> None:
        for script in self._scripts:
            with suppress(OSError):
                script.unlink()

    def write_templates(self) -> None:
        for template in self._runnable.templates:
            path = Path(self.folder, template.target)
            path.parent.mkdir(parents=True, exist_ok=True)
            text = os.fsencode(expand(template.text, self.values))
            write_atomically(path, text, 0o700 if template.executable else 0o600)
            workdirs.drop_byte_code(path)

    def argv(self, command: Argv) -> list[str]:
        words = [expand(word, self.values) for word in command]
        if len(words) == 1 and is_script(command):
            return [*interpreter_of(words[0]), str(self._write_script(os.fsencode(words[0])))]
        return words

    def _write_script(self, text: bytes) -> Path:
        """Write to the working directory, where imports resolve, unless that is the user's `workdir`."""
        folder = Path(self._settings.work if self._runnable.workdir else self.folder)
        script = folder / f".script-{self.launch.serial}-{hashlib.sha256(text).hexdigest()[:8]}"
        if not script.exists():
            folder.mkdir(parents=True, exist_ok=True)
            write_atomically(script, text, 0o700)
            self._scripts.add(script)
        return script

    def environment(self) -> dict[str, str]:
        launch = self.launch
        ours = {
            f"APPMASTER_PORT_{name.upper().replace('-', '_')}": str(port)
            for name, port in self._ports.items()
        }
        ours |= {
            "APPMASTER_APP_ID": self._settings.app_id,
            "APPMASTER_RUNNABLE": launch.instance.runnable,
            "APPMASTER_INDEX": str(launch.instance.number),
            "APPMASTER_COUNT": str(launch.count),
            "APPMASTER_ATTEMPT": str(launch.attempt),
            "APPMASTER_SERIAL": str(launch.serial),
            "APPMASTER_RUN_ID": launch.run_id,
            "APPMASTER_HOST": self._settings.host,
            "APPMASTER_LOG_LEVEL": launch.log_level,
            "APPMASTER_DATA_DIR": self._data,
        }
        if self._runnable.gpus_hidden or "gpus" in self._runnable.resources:
            ours |= gpus.variables(self.gpus, self._settings.environment)
        environment = {**self._settings.environment, "PWD": self.folder, **ours}
        if self.image:
            environment["PATH"] = IMAGE_PATH
        environment |= {variable_of(key): value for key, value in launch.matrix.items()}
        cpus = self._runnable.resources.get("cpus")
        environment |= thread_pools.variables(cpus, environment.keys() | self._runnable.env if cpus else ())
        for name, text in self._runnable.env.items():
            environment[name] = expand_value(text, self.values, environment)
        if prefix := self._settings.prefixes.get(self._runnable.environment, self._runnable.environment):
            environment["PATH"] = f"{prefix}/bin:{environment.get('PATH', os.defpath)}"
        return environment

    def in_image(self, apptainer: Apptainer, argv: list[str]) -> tuple[list[str], dict[str, str]]:
        """The command and the environment that run `argv` in the runnable's image."""
        environment, settings = self.environment(), self._settings
        chosen = {name for name, value in environment.items() if value != settings.environment.get(name)}
        chosen |= self._runnable.env.keys() | (environment.keys() & {VISIBLE_DEVICES})
        master_file = Path(environment["APPMASTER_MASTER_FILE"])
        folders = [self.folder, self._data, str(master_file.parent)]
        with suppress(OSError, DecodeError):
            folders.append(os.path.dirname(json.decode(master_file.read_bytes(), type=Address).key_file))
        folders += [settings.work] if self._runnable.workdir else []  # for scripts
        folders.append(settings.prefixes.get(self._runnable.environment, self._runnable.environment))
        return apptainer.wrap(self.image, argv, environment, chosen, folders, gpus=bool(self.gpus))

    def hide_secrets(self, output: str) -> str:
        """Output as a status may quote it: programs print their arguments and settings when they fail."""
        parts = (part for text in _texts(self._runnable) for part in text)
        return conceal(output, (part for part in parts if isinstance(part, Secret)))


def output_paths(workdir: Path, runnable: Runnable, pattern: str) -> Iterator[str]:
    return matching_paths(workdir, pattern, hidden=INPUTS_FOLDER if runnable.inputs else "")


def _texts(runnable: Runnable) -> Iterator[Text]:
    yield from (*runnable.command, *runnable.env.values(), *runnable.stop.command)
    yield from (template.text for template in runnable.templates)
    yield from (word for action in runnable.commands.values() for word in action.run)
    if runnable.ready:
        yield from (runnable.ready.path, *runnable.ready.command)


def is_script(command: Argv) -> bool:
    return len(command) == 1 and isinstance(start := command[0][0], str) and start.startswith("#!")
