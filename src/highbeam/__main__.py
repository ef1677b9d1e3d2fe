from highbeam.cli import main

main()
