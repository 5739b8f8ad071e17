from cellcal.cli.main import main

main()
