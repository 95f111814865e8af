from recalletta.command import main

main()
