"""Language tools that know nothing of agents: sentences, words and quantities."""
