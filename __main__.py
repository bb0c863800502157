"""`python -m foreword`."""

from .app.cli import main

main()
