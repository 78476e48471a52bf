"""From a report to what is done with the answer: release it, edit it, ask again, or withhold it."""
