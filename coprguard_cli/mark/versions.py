"""The versions of the mark that this release knows."""

from coprguard_cli.mark.v1 import V1

VERSIONS = {version.number: version for version in (V1,)}
CURRENT = V1
"""The version that `protect` writes."""
