"""`python -P -m edentui` is the eden command."""

from edentui.cli.main import main

main()
