"""The versions of the mark that this release knows."""

from coprguard_cli.mark.v1 import V1
from coprguard_cli.mark.v2 import V2

VERSIONS = {version.number: version for version in (V1, V2)}
CURRENT = V2
"""The version that `protect` writes."""
