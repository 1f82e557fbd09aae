"""Which appmaster this is."""

VERSION = "0.2.0"
# Of all that is not protobuf on the wire: the link to agents, and the spec in `Update`. Both sides must
# have the same. Raise it with every change that the other side would misread.
PROTOCOL = 3
