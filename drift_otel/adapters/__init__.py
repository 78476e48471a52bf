"""One line that gates one agent, for each framework. Importing a module here imports its framework."""
