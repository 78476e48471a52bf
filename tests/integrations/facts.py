"""A fictional question, with a source, an answer that it supports and one that it does not."""

QUESTION = "In what year did the Orlen Lighthouse open?"
PAGE = "The Orlen Lighthouse opened in 1874. Its first keeper was Maud Tessier."
GOOD = "The Orlen Lighthouse opened in 1874."
BAD = "The Orlen Lighthouse opened in 1902."
NOTHING = "No results found."
