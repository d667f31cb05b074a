"""Reading a scenario: its parameters, its settings, and the code and data that they depend on."""
