from runbell.cli.main import main

main()
