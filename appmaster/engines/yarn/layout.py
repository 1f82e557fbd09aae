"""Where things are in a container's working directory."""

RUNTIME, BUNDLE, ENVIRONMENT, PRIVATE = "runtime", "bundle", "environment", "private"
MANIFEST, AGENT, KEY, KEYTAB, TICKET = (
    f"{PRIVATE}/{name}" for name in ("manifest.json", "agent.json", "key.pem", "keytab", "zookeeper.ticket")
)
MANAGER_TOKEN = f"{PRIVATE}/resource-manager.token"  # with which an agent asks for another master
PRIVATE_FILE = b"<file %b %b>"  # one of the credentials' secrets: a path and, in Base64, the content
