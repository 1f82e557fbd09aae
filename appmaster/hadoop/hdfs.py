"""One folder on HDFS, through hdfs-native. Calls block, and release the interpreter's lock meanwhile."""

import re
import secrets
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import PurePosixPath
from urllib.parse import urlsplit

from appmaster.errors import AppmasterError, NotFoundError, RefusedError, UnavailableError
from appmaster.hadoop import site
from appmaster.hadoop.config import Configuration
from appmaster.hadoop.connection import is_silent
from appmaster.hadoop.errors import AuthenticationError, ConfigurationError
from appmaster.hadoop.identity import User
from appmaster.hadoop.proto import yarn_pb2 as yarn

try:
    from hdfs_native import Client, FileStatus, WriteOptions
except ImportError as error:
    raise ConfigurationError(f"hdfs-native cannot be loaded ({error}). Install appmaster[yarn].") from error

_ATTEMPTS = "dfs.client.failover.max.attempts"
# hdfs-native reports most errors as the debug print of a Rust value.
_REMOTE_ERROR = re.compile(r'RPCError\("([\w.$]+)", "(.*?)(?:\\n|"\)$)')


class HdfsFolder:
    """Names are relative to the folder. New files and folders are readable by their owner only.

    Make a new one for each task, because frozen NameNodes are detected only at construction.
    """

    def __init__(self, config: Configuration, user: User | None, location: str) -> None:
        """`location` is a URL, an absolute path, or a path in the user's home.

        Without a user, access is by the tokens in the file at HADOOP_TOKEN_FILE_LOCATION.
        """
        if user and not location.startswith("/") and "://" not in location:
            location = f"{config.get('dfs.user.home.dir.prefix')}/{user.name}/{location}"
        self.authority, self.path = site.locate(config, location)
        self._name_nodes = site.name_nodes(config, self.authority)
        self._tickets = user.tickets if user else None
        self._config, self._user = config, user
        settings = _retries(len(self._name_nodes)) | config.for_clients()
        self._client = self._connect(self._find_answering(), settings)

    def url(self, name: str = "") -> str:
        return f"hdfs://{self.authority}{self._path(name)}"

    def stat(self, name: str = "") -> FileStatus | None:
        with suppress(NotFoundError), self._errors(name):
            return self._client.get_file_info(self._path(name))
        return None

    def list(self, name: str = "") -> dict[str, FileStatus]:
        """A folder's entries by name; none if it does not exist."""
        with suppress(NotFoundError), self._errors(name):
            return {
                PurePosixPath(entry.path).name: entry for entry in self._client.list_status(self._path(name))
            }
        return {}

    def read(self, name: str, start: int = 0) -> Iterator[bytes]:
        with self._errors(name):
            file = self._client.read(self._path(name))
            if start < len(file):
                yield from file.read_range_stream(start, len(file) - start)

    def write(self, name: str, chunks: Iterable[bytes], *, replace: bool = True) -> None:
        """The file appears whole or not at all, with any folders that it needs.

        Without `replace`, an existing file keeps its modification time, which NodeManagers verify.
        """
        path = self.path / name
        partial = str(path.with_name(f".{path.name}.{secrets.token_hex(8)}.partial"))
        with self._errors(name):
            self._client.mkdirs(str(path.parent), 0o700, create_parent=True)
            file = self._client.create(partial, WriteOptions(permission=0o600))
        try:
            for chunk in chunks:
                with self._errors(name):
                    file.write(chunk)
            with self._errors(name):
                file.close()
                self._client.rename(partial, str(path), overwrite=replace)
        except BaseException as error:
            with suppress(OSError, RuntimeError):
                self._client.delete(partial)
            if replace or not isinstance(error.__cause__, FileExistsError):
                raise

    def delete(self, name: str) -> None:
        """A file, or a folder with all in it. Safe to repeat."""
        with self._errors(name):
            self._client.delete(self._path(name), recursive=True)

    def local_resource(self, name: str, *, unpack: bool) -> yarn.LocalResource:
        """For `launch_context`. Nodes keep their copy for all of this user's applications.

        Nodes choose how to unpack by the suffix of `name`: .zip, .tar, .tar.gz or .tgz.
        """
        with self._errors(name):
            status = self._client.get_file_info(self._path(name))
        port = urlsplit(f"//{self.authority}").port
        host = self.authority.rpartition(":")[0] if port else self.authority
        return yarn.LocalResource(
            # An absent port would be read as port 0.
            resource=yarn.URL(scheme="hdfs", host=host, port=port or -1, file=self._path(name)),
            size=status.length,
            timestamp=status.modification_time,
            type=yarn.ARCHIVE if unpack else yarn.FILE,
            visibility=yarn.PRIVATE,
        )

    def _connect(self, name_nodes: set[site.ServerAddress], settings: dict[str, str]) -> Client:
        keytab = self._tickets.keytab if self._tickets else None
        server = str(self._name_nodes[0])
        if ids := self._config.get_list(key := f"dfs.ha.namenodes.{self.authority}"):
            server = self.authority
            chosen = (id for id, node in zip(ids, self._name_nodes, strict=True) if node in name_nodes)
            settings = settings | {key: ",".join(chosen)}
        with self._errors(""):
            return Client(
                f"hdfs://{server}",
                # hdfs-native cannot expand variables or includes, so it gets values, not the folder.
                config=settings,
                config_dir="/dev/null",
                kerberos_principal=self._user.principal if self._user and keytab else None,
                kerberos_keytab=keytab,
            )

    def _find_answering(self) -> set[site.ServerAddress]:
        """hdfs-native would wait for ever for a silent NameNode, and never try the next."""
        answering = {node for node in self._name_nodes if not is_silent(node, 3)}
        silent = set(self._name_nodes) - answering
        if silent and not (answering and self._has_active(answering)):  # the active one may only be pausing
            answering |= {node for node in silent if not is_silent(node, 20)}
        if not answering:
            raise self._explain(self.url(), TimeoutError("no answer"))
        return answering

    def _has_active(self, name_nodes: set[site.ServerAddress]) -> bool:
        once_each = self._config.for_clients() | {_ATTEMPTS: str(len(name_nodes))}
        with suppress(UnavailableError), self._errors(""):
            self._connect(name_nodes, once_each).get_file_info("/")
            return True
        return False

    def _path(self, name: str) -> str:
        return str(self.path / name)

    @contextmanager
    def _errors(self, name: str) -> Iterator[None]:
        try:
            yield
        except FileNotFoundError as error:
            raise NotFoundError(f"{self.url(name)} does not exist.") from error
        except (OSError, RuntimeError) as error:
            raise self._explain(self.url(name), error) from error

    def _explain(self, url: str, error: Exception) -> AppmasterError:
        text = str(error)
        if remote := _REMOTE_ERROR.search(text):
            kind, text = remote.groups()
            if "InvalidToken" in kind:
                return AuthenticationError(f"HDFS does not accept our token for {url}: {text}")
            if not kind.endswith(("StandbyException", "SafeModeException", "RetriableException")):
                return RefusedError(f"HDFS refused access to {url}: {text}")
        elif isinstance(error, FileExistsError | IsADirectoryError):
            return RefusedError(f"Something else is at {url} already.")
        elif re.search("GSSAPI|SASL", text):
            if self._tickets:
                self._tickets.acquire()  # raises an error that suggests kinit, if the ticket is the cause
            return AuthenticationError(f"Cannot authenticate to HDFS for {url}: {text}")
        servers = " or ".join(map(str, self._name_nodes))
        return UnavailableError(f"Cannot reach {url} through the NameNode at {servers}: {text}")


def _retries(name_nodes: int) -> dict[str, str]:
    """Retry about as long as `Channel`. With the defaults, a wrong address takes three minutes to fail."""
    return {
        _ATTEMPTS: "35" if name_nodes > 1 else "6",
        "dfs.client.failover.sleep.base.millis": "50",
        "dfs.client.failover.sleep.max.millis": "1000",
    }
