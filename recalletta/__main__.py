from recalletta.cli import main

main()
