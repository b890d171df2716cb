"""python -m volgrid"""

from volgrid.cli import main

main()
