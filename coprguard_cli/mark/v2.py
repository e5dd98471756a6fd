"""Mark version 2: the blind layers of version 1, so that both add up in one test, and `private`."""

from dataclasses import replace

from coprguard_cli.mark.v1 import V1

V2 = replace(V1, number=2, private=True)
