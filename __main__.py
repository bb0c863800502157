"""`python -m foreword`."""

from .app.cli.commands import main

main()
