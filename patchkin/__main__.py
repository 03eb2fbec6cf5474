from patchkin.cli import main

main()
