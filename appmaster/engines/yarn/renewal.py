"""The tokens and tickets that a master hands to its containers. With a keytab they never run out."""

import asyncio
import logging
import math
import os
import time
from collections import deque
from contextlib import suppress
from pathlib import Path

from appmaster.engines.yarn import layout
from appmaster.engines.yarn.settings import YarnSettings
from appmaster.errors import AppmasterError
from appmaster.hadoop.config import Configuration
from appmaster.hadoop.credentials import HDFS_TOKEN, MASTER_TOKEN, RESOURCE_MANAGER_TOKEN, Credentials
from appmaster.hadoop.delegation import Issuer, half_life, max_date
from appmaster.hadoop.identity import Identity, User, log_in, uses_kerberos
from appmaster.hadoop.proto.security_pb2 import Token

log = logging.getLogger(__name__)
_RETRY_SECONDS = 10.0


class CredentialRenewer:
    """Every token that was handed out stays valid until its maximum lifetime.

    A NodeManager uploads logs with the tokens of the application's first container on that node, and deletes
    the logs even if the upload fails. The submitter's tokens are handed out for as long as they are young,
    because the ResourceManager renews those whatever happens to the master.
    """

    def __init__(self, settings: YarnSettings, config: Configuration) -> None:
        self._settings, self._config = settings, config
        given = Credentials.of_container()
        self.master_token = given.token(MASTER_TOKEN)
        self.tokens = given.without(MASTER_TOKEN, RESOURCE_MANAGER_TOKEN).tokens
        self.agent_files: dict[str, bytes] = {}
        self.agent_sasl: dict[str, str] | None = None
        if settings.state.sasl:
            from appmaster.engines.yarn.tickets import sasl_options

            self.agent_files[layout.TICKET] = Path(layout.TICKET).read_bytes()
            self.agent_sasl = sasl_options(cache=layout.TICKET)
        self.renewed_files: dict[str, bytes] = {}  # for containers that run already
        self.can_renew = bool(settings.principal)
        self.identity: Identity = User(settings.user)
        if uses_kerberos(config):
            self.identity = given.token(RESOURCE_MANAGER_TOKEN)
            self.agent_files[layout.MANAGER_TOKEN] = self.identity.SerializeToString()
        self._manager_token_due = 0.0
        self._manager_tokens: deque[Token] = deque(maxlen=2)  # earlier ones have lapsed
        hdfs_tokens = (token for token in self.tokens.values() if token.kind == HDFS_TOKEN)
        self._replace_at = min(map(half_life, hdfs_tokens), default=0.0)
        self._issued: list[tuple[str, Token]] = []  # by this master, each with its file system
        self._next_round = 0.0

    async def renew(self) -> None:
        """After a failure the old credentials stay, and they have about half their time left."""
        settings = self._settings
        self._next_round = math.inf
        try:
            user = await asyncio.to_thread(log_in, self._config, settings.principal, layout.KEYTAB)
        except AppmasterError as error:
            self._retry_soon(error)
            return
        self.identity = user
        # One service that is down must not let the credentials of another lapse.
        for step in (
            self._replace_tokens,
            self._renew_tokens,
            self._replace_manager_token,
            self._replace_tickets,
        ):
            try:
                await step(user)
            except AppmasterError as error:
                self._retry_soon(error)
        token_file = os.path.basename(os.environ["HADOOP_TOKEN_FILE_LOCATION"])
        self.renewed_files = {token_file: Credentials(self.tokens).encode(), **self.agent_files}

    async def keep_renewing(self) -> None:
        while True:
            await asyncio.sleep(max(self._next_round - time.time(), 1))
            await self.renew()

    async def cancel_manager_tokens(self) -> None:
        """At the application's end. YARN cancels only the tokens that it was submitted with."""
        with suppress(AppmasterError):  # they lapse by themselves, typically within a day
            for token in self._manager_tokens:
                assert isinstance(self.identity, User)
                await Issuer.resource_manager(self._config, self.identity).cancel(token)

    async def _replace_tokens(self, user: User) -> None:
        if time.time() >= self._replace_at:
            tokens: dict[str, Token] = {}
            issued = []
            for authority in self._settings.file_systems:
                aliases = await Issuer.hdfs(self._config, user, authority).get(renewer=user.name)
                issued.append((authority, next(iter(aliases.values()))))
                tokens |= aliases
            self.tokens, self._replace_at = tokens, min(map(half_life, tokens.values()))
            self._issued += issued
        self._come_back_by(self._replace_at)

    async def _renew_tokens(self, user: User) -> None:
        for authority, token in list(self._issued):
            try:
                lapse = await Issuer.hdfs(self._config, user, authority).renew(token)
            except AppmasterError as error:
                if "InvalidToken" in str(error):  # cancelled, or lapsed during an outage
                    self._issued.remove((authority, token))
                    if any(token.identifier == each.identifier for each in self.tokens.values()):
                        self._replace_at = 0
                self._retry_soon(error)
                continue
            if lapse < max_date(token):
                self._come_back_by((time.time() + lapse) / 2)
            else:
                self._issued.remove((authority, token))  # no renewal can add to it

    async def _replace_manager_token(self, user: User) -> None:
        """Agents use only the latest, so a new one is simpler than keeping the old one valid."""
        if time.time() >= self._manager_token_due:
            issuer = Issuer.resource_manager(self._config, user)
            token, *_ = (await issuer.get(renewer=user.name)).values()
            self._manager_tokens.append(token)
            self._manager_token_due = (time.time() + await issuer.renew(token)) / 2
            self.agent_files[layout.MANAGER_TOKEN] = token.SerializeToString()
        self._come_back_by(self._manager_token_due)

    async def _replace_tickets(self, user: User) -> None:
        if layout.TICKET in self.agent_files:
            from appmaster.engines.yarn.tickets import zookeeper_tickets

            ticket, lapse = await asyncio.to_thread(zookeeper_tickets, user, self._settings.state.hosts)
            self.agent_files[layout.TICKET] = ticket
            self._come_back_by((time.time() + lapse) / 2)

    def _retry_soon(self, error: AppmasterError) -> None:
        log.warning("cannot renew the containers' credentials: %s", error)
        self._come_back_by(time.time() + _RETRY_SECONDS)

    def _come_back_by(self, moment: float) -> None:
        self._next_round = min(self._next_round, moment)
