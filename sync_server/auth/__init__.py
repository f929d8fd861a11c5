"""Who may come in: accounts, their credentials, and the routes that issue and check them."""
