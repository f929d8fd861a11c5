from gears_local.cli.main import main

main()
