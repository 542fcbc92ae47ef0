from driftwake.cli import main

main()
