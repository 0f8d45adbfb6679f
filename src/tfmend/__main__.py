from tfmend.cli.main import main

main()
