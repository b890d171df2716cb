"""python -m volgrid"""

from volgrid.cli.app import main

main()
