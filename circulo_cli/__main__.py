from circulo_cli.main import main

main()
