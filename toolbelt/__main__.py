from toolbelt.cli import main

main()
